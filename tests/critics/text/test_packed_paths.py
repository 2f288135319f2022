"""Packed paths against a naive reference: one path at a time through the stock model."""

import math

import huggingface_hub
import pytest
import torch
import transformers

from surefoot.critics.text import packing
from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.critics.text.settings import TextSettings

GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
MIXED = {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "qwen3": ("qwen3", GROUPED),
    "llama": ("llama", GROUPED),
    "gpt2": ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),  # learned positions, and dropout
    "gpt_neox": ("gpt_neox", {}),
    "a window in every layer": ("mistral", GROUPED | {"sliding_window": 5}),
    "a window in some layers": ("qwen3", GROUPED | MIXED | {"use_sliding_window": True}),
    "gemma3": ("gemma3_text", GROUPED | MIXED),
}


def naive_logits(model, stock, tokenizer, question):
    ends = []
    for path in question.paths():
        tokens = [token for piece in path for token in tokenizer.encode(piece, add_special_tokens=False)]
        ends.append(stock(torch.tensor([[*tokens, tokenizer.eos_token_id]])).last_hidden_state[0, -1])
    h = model.norm(torch.stack(ends))
    z = model.scalar(h)[:, 0]
    if question.kind == "boolean":
        return z
    u = model.set_project(torch.cat([h, torch.full((len(h), 1), math.log(len(h)))], dim=1))
    return z + model.set_output(torch.tanh(u + model.set_attention(u, u, u)[0]))[:, 0]


def open_both(name, **settings):
    model = TextModel.create(TextSettings(backbone=name, **settings))
    with torch.no_grad():  # or else the set attention would count for nothing
        model.set_output.weight.copy_(torch.linspace(-1, 1, 128))
    return model, transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()


def assert_same_outputs_and_gradients(model, stock, questions):
    packed = model(questions)
    packed = packed[packed.isfinite()]
    separate = torch.cat([naive_logits(model, stock, model.reader.tokenizer, q) for q in questions])
    torch.testing.assert_close(packed, separate, atol=1e-4, rtol=1e-4)

    weights = torch.linspace(-1, 2, len(packed))
    ours = torch.autograd.grad(packed @ weights, model.backbone_parameters() + model.head_parameters())
    theirs = torch.autograd.grad(separate @ weights, [*stock.parameters(), *model.head_parameters()])
    for got, expected in zip(ours, theirs, strict=True):
        assert (got - expected).norm() <= 1e-3 * expected.norm() + 1e-5


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("case", ARCHITECTURES)
def test_packed_and_separate_paths_agree(make_backbone, questions, case, checkpointing):
    architecture, options = ARCHITECTURES[case]
    model, stock = open_both(make_backbone(architecture, **options), gradient_checkpointing=checkpointing)
    assert_same_outputs_and_gradients(model, stock, questions)


def test_packed_and_separate_paths_agree_in_smollm2():
    name = "HuggingFaceTB/SmolLM2-135M"
    try:
        huggingface_hub.hf_hub_download(name, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{name} cannot be fetched from the hub: {type(error).__name__}")
    moves = (("left", "turn"), ("shoot", "fire once"))
    questions = [Question("A monster at x=12.", "choice", moves), Question("No ammo.", "boolean", moves)]
    assert_same_outputs_and_gradients(*open_both(name), questions)


def test_the_backbone_reads_each_state_once_and_no_padding(make_small, questions):
    model, read = make_small(), []
    model.backbone.embed_tokens.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    model(questions)
    (tokens,) = read
    assert tokens.shape == (1, sum(map(model.tokens, questions)))
    text = model.reader.tokenizer.decode(tokens[0])
    assert text.count("State:") == 5
    assert text.count("Question type: choice") == 3
    assert text.count("Question type: boolean") == 2
    assert text.count("Decision:<|endoftext|>") == 10


def test_attention_never_spans_two_questions(make_small, questions, monkeypatch):
    model, keys = make_small(), []

    def attention(query, key, *args, **options):
        keys.append(key.shape[2])
        return torch.nn.functional.scaled_dot_product_attention(query, key, *args, **options)

    monkeypatch.setattr(packing, "scaled_dot_product_attention", attention)
    model(questions * 4)
    assert max(keys) == max(map(model.tokens, questions))
