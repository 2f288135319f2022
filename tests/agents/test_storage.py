"""Agents survive saving, and folders that are damaged, hostile or too new are refused."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import surefoot
from surefoot import SurefootError
from surefoot.base.folders import file_digest


@pytest.fixture(scope="module")
def critic(wide_agent, gusty):
    played = surefoot.rollout(wide_agent.but(horizon=16), gusty, 40).played
    return surefoot.train(played, steps=5, device="cpu").critic


@pytest.fixture(scope="module")
def heads(wide_agent, recordings):
    return {
        "kernel": wide_agent,
        "flow": surefoot.fit(recordings, head="flow", updates=2, horizon=8, device="cpu"),
    }


@pytest.fixture(scope="module")
def saved(heads, critic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, agent in heads.items():
        replace(agent, chooser=critic).but(candidates=2).save(folder / name)
    critic.save(folder / "critic")
    return folder


def commands(agent, seed, observations):
    agent.reset(seed=seed)
    return [agent.act(observation) for observation in observations]


@given(
    head=st.sampled_from(["kernel", "flow"]),
    executor=st.sampled_from(["commit", "coherent", "hold", "ensemble"]),
    roles=st.sets(st.sampled_from(["chooser", "forecaster"])),
    playing=st.fixed_dictionaries(
        {"horizon": st.integers(1, 16), "candidates": st.integers(1, 4), "spread": st.floats(0, 2)},
        optional={"epsilon": st.floats(0, 1)},
    ),
    seed=st.integers(0, 2**63 - 1),
)
def test_a_loaded_agent_is_the_one_that_was_saved(
    heads, critic, recordings, tmp_path_factory, head, executor, roles, playing, seed
):
    agent = replace(heads[head], **dict.fromkeys(roles, critic))
    try:
        agent = agent.but(executor=executor, **playing)
    except SurefootError:  # not every executor suits every head
        agent = agent.but(**playing)
    agent.save(folder := tmp_path_factory.getbasetemp() / "round trip", overwrite=True)
    loaded, seen = surefoot.load(folder), recordings[seed % len(recordings)].observations[:5]
    assert (loaded.identity, loaded.playing, loaded.encoder) == (agent.identity, agent.playing, agent.encoder)
    assert {role for role in ("chooser", "forecaster") if getattr(loaded, role)} == roles
    np.testing.assert_equal(commands(loaded, seed, seen), commands(agent, seed, seen))


def edit(file, path, value):
    content = inner = json.loads(file.read_text())
    *parents, last = path.split(".")
    for key in parents:
        inner = inner[int(key) if key.isdigit() else key]
    inner[last] = value
    file.write_text(json.dumps(content))


def reseal(folder):
    """Whoever makes a hostile folder also writes its manifest."""
    files = {file.name: file_digest(file).hex() for file in folder.iterdir() if file.name != "manifest.json"}
    edit(folder / "manifest.json", "files", files)


@pytest.fixture
def copy_of(saved, tmp_path):
    return lambda name: shutil.copytree(saved / name, tmp_path / name)


def refusal(folder):
    with pytest.raises(SurefootError) as refused:
        (surefoot.load_critic if folder.name == "critic" else surefoot.load)(folder)
    return str(refused.value)


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("critic", "width", 10**9),
        ("critic", "layers", 10**9),
        ("critic", "width", 7),
        ("kernel", "chooser.width", 10**9),
        ("kernel", "chooser.layers", 1),
        ("kernel", "playing.candidates", 10**9),
        ("kernel", "playing.horizon", 10**9),
        ("kernel", "proposer.length", 10**9),
        ("kernel", "encoder.angles", [10**9]),
        ("kernel", "encoder.actions.plant.columns", [0, 10**9]),
        ("kernel", "encoder.actions.plant.delay", 10**12),
        ("flow", "proposer.width", 10**9),
        ("flow", "proposer.blocks", 10**9),
        ("flow", "proposer.euler_steps", 10**12),
    ],
)
def test_absurd_settings_are_refused(copy_of, name, path, value):
    edit((folder := copy_of(name)) / "config.json", path, value)
    reseal(folder)
    refusal(folder)


@pytest.mark.parametrize(
    ("name", "array", "change"),
    [
        ("kernel", "starts", lambda values: values + 10**9),
        ("kernel", "lengths", lambda values: values[:3]),
        ("kernel", "commands", lambda values: values[:5]),
        ("kernel", "tags", lambda values: values + 10**12),
        ("kernel", "points", lambda values: values * np.nan),
        ("kernel", "widths", None),
        ("flow", "input_scale.mean", lambda values: values[:1]),
        ("critic", "input_scale.mean", None),
    ],
)
def test_weights_that_do_not_fit_are_refused(copy_of, name, array, change):
    file = (folder := copy_of(name)) / ("best.safetensors" if name == "critic" else "proposer.safetensors")
    weights = load_file(file)
    values = weights.pop(array)
    save_file(weights | ({array: change(values)} if change else {}), file)
    reseal(folder)
    assert "damaged" in refusal(folder)


@pytest.mark.parametrize("name", ["kernel", "critic"])
def test_damaged_files_and_newer_versions_are_refused(copy_of, name):
    weights = max((folder := copy_of(name)).glob("*.safetensors"))
    weights.write_bytes(b"\xff" * 64)
    assert f"{weights} does not match" in refusal(folder)
    reseal(folder)
    assert f"{weights} is missing or damaged" in refusal(folder)
    weights.unlink()
    reseal(folder)
    assert f"{weights} is missing or damaged" in refusal(folder)
    (folder / "manifest.json").write_text(json.dumps({"surefoot": "agent", "version": 99, "files": []}))
    assert "Upgrade Surefoot" in refusal(folder)


def test_nothing_outside_the_folder_is_read(copy_of, saved):
    weights = (folder := copy_of("critic")) / "best.safetensors"
    weights.unlink()
    weights.symlink_to(saved / "critic" / weights.name)
    assert "leads out of its folder" in refusal(folder)
    edit(folder / "manifest.json", "files", {"../elsewhere": "0" * 64})
    assert "leads out of its folder" in refusal(folder)


@pytest.mark.parametrize("name", ["best.safetensors", "manifest.json"])
def test_a_vast_file_is_refused_unread(copy_of, name):
    with ((folder := copy_of("critic")) / name).open("rb+") as file:
        file.truncate(2**37)  # a hole, which takes no room
    assert "the limit for such a file" in refusal(folder)
