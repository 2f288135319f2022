"""Vision-language-action models, and what their loaders let pass."""

import json
import shutil
import sys
import tomllib
from importlib.metadata import requires, version
from pathlib import Path

import numpy as np
import pytest
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from packaging.requirements import Requirement
from safetensors.torch import load_file, save_file
from tiny_vlas import JOINTS, LAYERS, configure, save, small_pi

from surefoot import SurefootError
from surefoot.policies.wrapped.lerobot import LeRobotPolicy
from surefoot.policies.wrapped.lerobot_checkpoint import load

TASK, KINDS = "Lift the cup", ["pi0", "pi05", "smolvla"]


@pytest.fixture(scope="module", autouse=True)
def _small():
    with small_pi():
        yield


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "policy"


def seen(*cameras):
    frames = np.random.default_rng(0).integers(256, size=(len(cameras), 20, 30, 3), dtype=np.uint8)
    images = {f"observation.images.{name}": frame for name, frame in zip(cameras, frames, strict=True)}
    return {"observation.state": np.float32([1, 2, 3]), **images}


def chunk(policy, observation):
    return policy.chunks([observation], [observation], 1, np.array([7], np.uint64))[0, 0]


def opened(folder, task=TASK):
    return LeRobotPolicy(str(folder), task, "cpu")


def rewrite(folder, change):
    file = folder / "model.safetensors"
    save_file(change({name: values.clone() for name, values in load_file(file).items()}), file)


def without_weights(config, folder):
    config.save_pretrained(folder)
    for name in "policy_preprocessor.json", "policy_postprocessor.json":
        (folder / name).write_text('{"steps": []}')
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_checkpoint_plays_as_in_lerobot_and_prints_nothing(kind, folder, capsys):
    save(kind, folder)
    capsys.readouterr()
    ours = chunk(opened(folder), seen("top", "wrist"))
    assert capsys.readouterr().out == ""
    model = get_policy_class(kind).from_pretrained(folder)
    pre, post = make_pre_post_processors(model.config, folder)
    batch = pre(prepare_observation_for_inference(seen("top", "wrist"), torch.device("cpu"), TASK))
    torch.manual_seed(7)
    np.testing.assert_allclose(ours, post(model.predict_action_chunk(batch))[0], atol=1e-4)
    assert not np.allclose(ours, chunk(opened(folder, "Drop the cup"), seen("top", "wrist")))


def test_a_checkpoint_names_its_own_actions(folder):
    assert opened(save("pi05", folder)).recorded.names == {"action": tuple(JOINTS)}


@pytest.mark.parametrize("kind", [*KINDS, "act", "diffusion"])
def test_missing_weights_are_refused(kind, folder, trained):
    if kind in KINDS:
        save(kind, folder)
    else:
        shutil.copytree(trained(kind) / "checkpoints/last/pretrained_model", folder)
    whole = load_file(folder / "model.safetensors")
    lost = max(name for name in whole if name.endswith(".bias"))
    rewrite(folder, lambda weights: {name: weights[name] for name in weights.keys() - {lost}})
    with pytest.raises(SurefootError, match=f"1 of its weights, such as {lost}, are missing"):
        opened(folder)


@pytest.mark.parametrize("kind", ["pi0", "pi05"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-1000]), "damaged or cut short"),
        (lambda file: file.unlink(), "neither model.safetensors"),
        (lambda file: rewrite(file.parent, lambda all: {n: v[:-1] for n, v in all.items()}), "be random"),
    ],
)
def test_weights_that_cannot_be_read_are_refused(kind, folder, damage, message):
    damage(save(kind, folder) / "model.safetensors")
    with pytest.raises(SurefootError, match=message):
        opened(folder)


def test_a_cut_file_is_refused_before_the_model_is_made(folder):
    (without_weights(configure("pi0_fast"), folder) / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(SurefootError, match="damaged or cut short"):
        opened(folder)


def test_shards_that_the_loader_passes_over_are_refused(folder):
    (save("pi05", folder) / "model.safetensors").rename(shard := folder / "model-1.safetensors")
    index = {"weight_map": dict.fromkeys(load_file(shard), shard.name)}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(SurefootError, match="would be random"):
        opened(folder)


def test_weights_that_the_loader_renames_copies_or_casts_are_not_missing(folder):
    save("pi05", folder, dtype=torch.bfloat16)
    rewrite(
        folder,
        lambda weights: {
            name.removeprefix("model.").replace("time_mlp", "action_time_mlp"): values.float() * 1.001
            for name, values in weights.items()
            if "embed_tokens" not in name
        },
    )
    assert np.isfinite(chunk(opened(folder), seen("top", "wrist"))).all()


@pytest.mark.parametrize("kind", ["pi05", "smolvla"])
@pytest.mark.parametrize("filmed", [("top", "wrist"), ()])
def test_a_misnamed_camera_is_refused(kind, folder, filmed):
    policy = opened(save(kind, folder, filmed=filmed, empty_cameras=1))
    chunk(policy, seen("top", "wrist", "side"))
    misnamed = seen("top", "hand")
    nested = {"agent_pos": np.ones(3), "pixels": {name[19:]: misnamed[name] for name in list(misnamed)[1:]}}
    for observation in misnamed, nested:
        with pytest.raises(SurefootError, match=r"lacks observation.images.wrist: it has .*\.hand\."):
            chunk(policy, observation)


def test_only_the_cameras_of_its_data_are_needed(folder):
    policy = opened(save("smolvla", folder, cameras=("top", "wrist", "of_its_base")))
    assert np.array_equal(chunk(policy, seen("top", "wrist")), chunk(policy, seen("top", "wrist", "side")))
    with pytest.raises(SurefootError, match=r"lacks observation\.images\.wrist"):
        chunk(policy, seen("top"))


@pytest.mark.parametrize("kind", ["groot", "eo1", "molmoact2", "evo1", "vla_jepa", "pi05"])
@pytest.mark.parametrize("task", [None, " "])
def test_a_policy_that_reads_text_needs_its_task(kind, task, folder):
    config = configure(kind, vlm_config={}) if kind == "eo1" else configure(kind)  # or it fetches one
    with pytest.raises(SurefootError, match="follows an instruction"):
        opened(without_weights(config, folder), task)


PLUGIN = """
from dataclasses import dataclass
from lerobot.configs import PreTrainedConfig
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy

@PreTrainedConfig.register_subclass("listener")
@dataclass
class ListenerConfig(ACTConfig):
    hearing: float = 0

class ListenerPolicy(ACTPolicy):
    config_class, name = ListenerConfig, "listener"

    def predict_action_chunk(self, batch):
        return super().predict_action_chunk(batch) + self.config.hearing * len(batch["task"][0])
"""


def test_a_plugin_needs_a_task_if_its_chunks_depend_on_one(folder, trained, tmp_path, monkeypatch):
    (tmp_path / "configuration_listener.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "modeling_listener", __import__("configuration_listener"))
    shutil.copytree(trained("act") / "checkpoints/last/pretrained_model", folder)
    stated = json.loads((folder / "config.json").read_text()) | {"type": "listener"}
    (folder / "config.json").write_text(json.dumps(stated))
    opened(folder, None)
    (folder / "config.json").write_text(json.dumps(stated | {"hearing": 0.01}))
    opened(folder)
    with pytest.raises(SurefootError, match="follows an instruction"):
        opened(folder, None)


@pytest.mark.parametrize("memory", ["use_visual_memory", "use_proprioceptive_memory"])
@pytest.mark.parametrize(("frames", "stride", "steps"), [(6, 30, "150 steps"), (2, 1, "1 step")])
def test_pi05_with_memory_is_refused(folder, memory, frames, stride, steps):
    save("pi05", folder, memory_frames=frames, memory_stride=stride, **{memory: True})
    with pytest.raises(SurefootError, match=f"looks {steps} back"):
        opened(folder)


class Reached(Exception):
    pass


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_lerobot_is_given_a_device_that_it_accepts(kind, folder, trained, monkeypatch):
    """With no GPU here, this goes as far as LeRobot's own check of the name."""

    def stop(family, folder, config):
        raise Reached(config.device, config.use_amp)

    shutil.copytree(trained("act") / "checkpoints/last/pretrained_model", folder)
    config = PreTrainedConfig.from_pretrained(folder)
    config.use_amp = True
    config.save_pretrained(folder)
    monkeypatch.setattr(torch.cuda if kind == "cuda" else torch.backends.mps, "is_available", lambda: True)
    chosen = []
    monkeypatch.setattr(torch.cuda, "_exchange_device", lambda index: chosen.append(index) or -1)
    monkeypatch.setattr(get_policy_class("act"), "from_pretrained", classmethod(stop))
    with pytest.raises(Reached) as reached:
        load(folder, torch.device(kind, 1))
    assert (reached.value.args, chosen) == ((kind, kind == "cuda"), [1 if kind == "cuda" else -1])


def test_the_guides_extras_allow_the_transformers_of_lerobots_vlas():
    import surefoot

    project = tomllib.loads((Path(surefoot.__file__).parents[2] / "pyproject.toml").read_text())
    stated = [*project["project"]["optional-dependencies"]["cameras"], *requires("lerobot")]
    pins = [pin for pin in map(Requirement, stated) if pin.name == "transformers"]
    assert len(pins) == 2
    assert all(version("transformers") in pin.specifier for pin in pins)


@pytest.mark.parametrize("kind", ["dinov2", "vit"])
def test_cameras_are_embedded_with_that_transformers(kind, tmp_path):
    from transformers import AutoConfig, AutoModel

    from surefoot.episodes.vision import camera_for, embed

    AutoModel.from_config(AutoConfig.for_model(kind, **LAYERS)).save_pretrained(tmp_path)
    embedded = embed(camera_for("top", str(tmp_path)), np.array(list(seen("top", "wrist").values())[1:]))
    assert embedded.shape == (2, 256)
    assert not np.allclose(*embedded)
