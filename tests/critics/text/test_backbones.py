"""A backbone that would give wrong answers is refused, with the reason."""

import json
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from surefoot.base.errors import SurefootError
from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import Question
from surefoot.critics.text.settings import TextSettings

GROUPED = {"num_key_value_heads": 2, "head_dim": 8}


def create(name):
    return TextModel.create(TextSettings(backbone=str(name)))


@pytest.mark.parametrize(
    ("architecture", "options", "reason"),
    [
        ("bert", {}, "not a decoder"),
        ("t5", {"auto": transformers.AutoModel, "d_ff": 8, "num_decoder_layers": 1}, "not a decoder"),
        ("gemma2", GROUPED, "cannot read packed paths.*soft-capped"),
        ("falcon", {}, "cannot read packed paths"),
        ("bloom", {}, "cannot read packed paths"),  # ALiBi
        ("mamba", {}, "cannot read packed paths"),  # recurrence
        ("lfm2", GROUPED | {"layer_types": ["conv", "full_attention"]}, "cannot read packed paths"),
        ("llama4_text", GROUPED | {"intermediate_size_mlp": 8}, "place in the sequence"),
    ],
)
def test_an_unsuitable_architecture(make_backbone, architecture, options, reason):
    with pytest.raises(SurefootError, match=reason):
        create(make_backbone(architecture, **options))


def test_a_missing_model(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(SurefootError, match="Cannot open the backbone"):
            create(folder)


def test_weights_must_be_safetensors(make_backbone):
    folder = Path(make_backbone("llama"))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(SurefootError, match=r"no file named model\.safetensors"):
        create(folder)


def test_missing_weights_are_not_made_up(make_backbone):
    file = Path(make_backbone("llama"), "model.safetensors")
    save_file(
        {name: values.clone() for name, values in load_file(file).items() if name != "model.norm.weight"},
        file,
    )
    with pytest.raises(SurefootError, match=r"no weights for norm\.weight"):
        create(file.parent)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_missing_tokenizer(make_backbone, architecture):
    folder = Path(make_backbone(architecture))
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(SurefootError, match="tokenizer"):
        create(folder)


def test_a_model_with_code_of_its_own(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text("raise AssertionError('the code was run')")
    with pytest.raises(SurefootError, match="custom code"):
        create(tmp_path)


def amend(file, **entries):
    file.write_text(json.dumps(json.loads(file.read_text()) | entries))


@pytest.mark.parametrize("way", ["index", "config"])
def test_a_pickle_is_never_opened_whatever_names_it(make_backbone, monkeypatch, way):
    folder = Path(make_backbone("llama"))
    weights = {name: values.clone() for name, values in load_file(folder / "model.safetensors").items()}
    torch.save(weights, folder / "adapter_model.bin")
    (folder / "model.safetensors").unlink()
    if way == "index":
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "adapter_model.bin")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    else:
        amend(folder / "config.json", transformers_weights="adapter_model.bin")
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was opened"))
    with pytest.raises(SurefootError, match=r"no file named model\.safetensors"):
        create(folder)


def test_a_saved_model_runs_no_code_that_its_files_name(make_small, questions, tmp_path):
    model = make_small()
    model.save_into(tmp_path)
    for folder in ("backbone_config", "tokenizer"):
        (tmp_path / folder / "own.py").write_text("raise AssertionError('the code was run')")
    kernels = dict.fromkeys(("attn_implementation", "_attn_implementation", "experts_implementation"), "own")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    amend(tmp_path / "backbone_config/config.json", auto_map=classes, **kernels)
    amend(tmp_path / "tokenizer/tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Slow", "own.Fast"]})
    assert torch.equal(TextModel.restore(model.settings, tmp_path)(questions), model(questions))


def test_a_quantised_model_is_refused(make_backbone):
    folder = Path(make_backbone("llama"))
    amend(folder / "config.json", quantization_config={"quant_method": "fp8"})
    with pytest.raises(SurefootError, match="is quantised"):
        create(folder)


LONG_ROPE = {
    "rope_type": "longrope",  # switches its frequencies when any path of a batch is long
    "rope_theta": 1e4,
    "factor": 4.0,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
    "original_max_position_embeddings": 32,
}


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("gpt2", {"n_positions": 32}),
        ("llama", {"max_position_embeddings": 128, "rope_parameters": LONG_ROPE}),
    ],
)
def test_a_path_beyond_the_backbones_positions(make_backbone, architecture, options):
    model = create(make_backbone(architecture, **options))
    with pytest.raises(SurefootError, match="backbone reads at most 32"):
        model([Question("#" * 40, "choice", (("wait", "stay"),))])


def test_opening_is_silent_and_leaves_the_logging_as_it_was(make_backbone, capfd):
    name, verbosity = make_backbone("llama"), transformers.logging.get_verbosity()
    capfd.readouterr()
    create(name)
    assert capfd.readouterr() == ("", "")
    assert transformers.logging.get_verbosity() == verbosity


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SurefootError, match=r"pip install '\.\[text\]'"):
        create("small")
