import copy
import pickle
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from surefoot.base.errors import SurefootError
from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.critics.text.settings import TextSettings


def total(logits):
    return logits[logits.isfinite()].square().sum()


def test_logits_are_padded_with_minus_infinity(make_small, questions):
    logits = make_small()(questions)
    assert logits.dtype == torch.float32
    assert logits.isfinite().sum(1).tolist() == [3, 3, 1, 2, 1]
    assert logits.isneginf().sum(1).tolist() == [0, 0, 2, 1, 2]
    assert make_small()([]).shape == (0, 0)


def test_only_a_choice_looks_at_the_other_candidates(make_small, questions):
    model, moves = make_small(), questions[0].candidates

    def first(kind, candidates):
        return model([Question("At (1, 1).", kind, candidates)])[0, 0].item()

    assert first("choice", moves) == pytest.approx(first("choice", moves[:1]), abs=1e-5)  # starts at zero
    torch.nn.init.ones_(model.set_output.weight)
    assert first("choice", moves) != pytest.approx(first("choice", moves[:1]), abs=1e-2)
    assert first("boolean", moves) == pytest.approx(first("boolean", moves[:1]), abs=1e-5)


@pytest.mark.parametrize(("most_questions", "most_tokens"), [(1, 1000), (2, 1000), (5, 45)])
def test_microbatching_changes_nothing(make_small, questions, most_questions, most_tokens):
    whole = make_small()
    torch.nn.init.constant_(whole.set_output.weight, 0.1)
    split = copy.deepcopy(whole)
    logits = whole(questions)
    total(logits).backward()
    groups = split.microbatches(questions, most_questions, most_tokens)
    assert len(groups) > 1
    for group in groups:
        part = split([questions[index] for index in group])
        torch.testing.assert_close(part, logits[group, : part.shape[1]])
        total(part).backward()
    for ours, theirs in zip(split.parameters(), whole.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() <= 1e-4 * theirs.grad.norm() + 1e-6


def test_checkpointing_keeps_fewer_activations(make_small, questions):
    def kept(model):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), lambda x: x):
            model(questions)
        return sum(sizes)

    assert kept(make_small(gradient_checkpointing=True)) < kept(make_small()) / 3


@pytest.mark.parametrize("checkpointing", [False, True])
def test_bf16_is_close_to_fp32_and_trains_float32_weights(make_small, questions, checkpointing):
    model = make_small(precision="bf16", gradient_checkpointing=checkpointing)
    logits, exact = model(questions), make_small()(questions)
    assert not torch.equal(logits, exact)
    torch.testing.assert_close(logits, exact, atol=0.05, rtol=0)
    total(logits).backward()
    assert all(p.grad.dtype == torch.float32 and p.grad.isfinite().all() for p in model.parameters())


def test_the_seed_alone_sets_the_weights(make_small, questions):
    before = torch.get_rng_state()
    assert torch.equal(make_small(seed=1)(questions), make_small(seed=1)(questions))
    assert not torch.equal(make_small(seed=1)(questions), make_small(seed=2)(questions))
    assert torch.equal(torch.get_rng_state(), before)


def test_backbone_and_head_divide_the_parameters(make_small):
    model = make_small()
    parts = model.backbone_parameters() + model.head_parameters()
    assert sorted(map(id, parts)) == sorted(map(id, model.parameters()))


def test_the_small_model_learns_to_read_the_state():
    moves = (("left", "go left"), ("right", "go right"))
    questions = [Question(f"The goal is {x} cells away.", "choice", moves) for x in (-7, -3, -1, 2, 4, 8)]
    answers = torch.tensor([0, 0, 0, 1, 1, 1])
    texts = [piece for question in questions for path in question.paths() for piece in path]
    model = TextModel.create(TextSettings(backbone="small"), texts)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(questions), answers).backward()
        optimiser.step()
    assert model(questions).softmax(1)[range(6), answers].min() > 0.9


def test_an_overlong_path_is_refused_with_its_length(make_small, questions):
    question = questions[1]
    longest = max(make_small().tokens(Question(question.state, "boolean", (c,))) for c in question.candidates)
    fitting = make_small(max_length=longest)
    assert fitting.tokens(question) > longest  # the limit is on a path, and not on the packed question
    assert fitting([question]).isfinite().all()
    with pytest.raises(SurefootError, match=f"has {longest} tokens.*limit is {longest - 1}.*--max-length"):
        make_small(max_length=longest - 1)([question])


def test_a_copy_is_independent(make_small, questions):
    model = make_small(gradient_checkpointing=True)
    twin, before = copy.deepcopy(model).eval().requires_grad_(False), model(questions)
    torch.nn.init.ones_(model.backbone.layers[0].mlp.up_proj.weight)
    assert not torch.allclose(model(questions), before)
    torch.testing.assert_close(twin(questions), before)
    assert not twin(questions).requires_grad


def test_a_new_process_can_use_the_model(make_small, questions):
    model = make_small(gradient_checkpointing=True)
    worker = (
        "import pickle, sys; import surefoot.critics.text.paths; assert 'torch' not in sys.modules; "
        "import surefoot.critics.text.model; assert 'transformers' not in sys.modules; "
        "model, questions = pickle.load(sys.stdin.buffer); "
        "pickle.dump(model(questions).tolist(), sys.stdout.buffer)"
    )
    sent = pickle.dumps((model, questions))
    answer = subprocess.run([sys.executable, "-c", worker], input=sent, stdout=subprocess.PIPE, check=True)
    torch.testing.assert_close(torch.tensor(pickle.loads(answer.stdout)), model(questions))


@pytest.mark.parametrize("architecture", ["small", "gpt2", "llama"])
def test_a_saved_model_needs_only_its_folder(make_small, make_backbone, questions, tmp_path, architecture):
    if architecture == "small":
        model = make_small(seed=3)
    else:
        model = TextModel.create(TextSettings(backbone=make_backbone(architecture)), seed=3)
    model.save_into(tmp_path)
    restored = TextModel.restore(model.settings.but(backbone=str(tmp_path / "gone")), tmp_path)
    assert torch.equal(restored(questions), model(questions))


def test_the_bundle_has_the_published_names(make_small, tmp_path):
    make_small().save_into(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"best.safetensors", "backbone_config", "tokenizer"}
    names = set(load_file(tmp_path / "best.safetensors"))
    modules = {"backbone", "norm", "scalar", "set_project", "set_attention", "set_output"}
    assert {name.split(".")[0] for name in names} == modules
    assert {"backbone.embed_tokens.weight", "backbone.layers.0.self_attn.q_proj.weight"} <= names


@pytest.mark.parametrize(
    "name", ["best.safetensors", "backbone_config/config.json", "tokenizer/tokenizer.json"]
)
def test_a_damaged_bundle_is_refused(make_small, tmp_path, name):
    model = make_small()
    model.save_into(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:100])
    with pytest.raises(SurefootError, match=r"damaged|Cannot open"):
        TextModel.restore(model.settings, tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(SurefootError, match=r"missing|Cannot open"):
        TextModel.restore(model.settings, tmp_path)
