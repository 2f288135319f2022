"""Whatever is added to a folder of recordings, those in it stay readable."""

import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Recorder, Schema, SurefootError

POSE = {"x": 1.0, "y": 2.0}


def record(folder, observation, action=(0.5,), **settings):
    recorder = Recorder(folder, **settings)
    recorder.step(observation, action)
    recorder.finish(True)


def add(folder, observed, acted=("u",), fps=None):
    """A store as it is, with no question asked. Each column holds the code of its name's letter."""
    Recorder(folder)
    seen, sent = (np.float32([[ord(name) for name in names]]) for names in (observed, acted))
    schema = Schema(observation_names=tuple(observed), action_names=tuple(acted), fps=fps)
    count = len(list(folder.glob("episodes-*")))
    episodes = Episodes((Episode(str(count), seen, sent, plans=sent[:, None]),), schema)
    surefoot.write(episodes, folder / f"episodes-{count}-run-")


@pytest.mark.parametrize(
    ("observation", "action", "fps", "cause"),
    [
        (POSE | {"z": 3.0}, [0.5], 30, r"observation adds observation\.z"),
        ({"x": 1.0, "z": 3.0}, [0.5], 30, r"adds observation\.z.* and lacks observation\.y"),
        (np.ones(3), [0.5], 30, "observation adds"),
        (POSE, [0.5, 0.5], 30, r"action adds action\[1\]"),
        (POSE, [0.5], 200, "rate is 200 Hz, not 30"),
    ],
)
def test_another_layout_is_refused_at_its_first_step(observation, action, fps, cause, tmp_path):
    record(tmp_path / "log", POSE, fps=30)
    with pytest.raises(SurefootError, match=f"do not fit those in .*log: the .*{cause}"):
        Recorder(tmp_path / "log", fps=fps).step(observation, action)
    assert surefoot.read(tmp_path / "log").observations.tolist() == [[1, 2]]


def test_the_same_columns_are_added_however_they_are_given(tmp_path):
    record(tmp_path / "log", np.array([1.0, 2.0]))
    record(tmp_path / "log", {"y": 2.0, "x": 1.0}, fps=30)
    record(tmp_path / "log", POSE)
    episodes = surefoot.read(tmp_path / "log")
    assert (episodes.observations.tolist(), episodes.schema.fps) == ([[1, 2]] * 3, 30)


def test_columns_in_another_order_are_read_by_name(tmp_path):
    add(tmp_path / "log", "xyz", "uv")
    add(tmp_path / "log", "zxy", "vu")
    episodes = surefoot.read(tmp_path / "log")
    assert episodes.observations.tolist() == [list(b"xyz")] * 2
    assert episodes.actions.tolist() == [e.plans[0, 0].tolist() for e in episodes] == [list(b"uv")] * 2


def test_a_rollout_does_not_spoil_a_journal(agent, shell, tmp_path):
    agent.save(tmp_path / "agent")
    record(tmp_path / "log", np.ones(11))
    words = "--env", "surefoot/Slalom-v0", "--episodes", 2, "--journal", tmp_path / "log"
    assert "do not fit those in" in shell.refusal("rollout", tmp_path / "agent", *words)
    assert len(surefoot.read(tmp_path / "log")) == 1


@pytest.mark.parametrize(("observed", "fps"), [("xyz", 30), ("xz", 30), ("xy", 200)])
def test_a_mixed_journal_is_read_in_the_parts_that_it_names(observed, fps, shell, tmp_path):
    log = tmp_path / "log"
    for names, rate in (("xy", 30), (observed, fps), ("xy", 30)):
        add(log, names, fps=rate)
    assert f"{log / 'part-1'}, {log / 'part-2'}." in shell.refusal("inspect", log)
    first, second = surefoot.read(log / "part-1"), surefoot.read(log / "part-2")
    assert ([e.name for e in first], first.schema.fps) == (["0", "2"], 30)
    assert (second.observations.tolist(), second.schema.fps) == ([list(observed.encode())], fps)
    assert "has 2 part(s)" in shell.refusal("inspect", log / "part-3")
