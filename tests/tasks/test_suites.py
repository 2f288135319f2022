"""Meta-World, Fetch and Adroit, each by one id."""

import subprocess
import sys
from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.rollouts.inputs import ready_for
from surefoot.rollouts.workers import collect
from surefoot.tasks import suites

needs_extra = pytest.mark.skipif(
    not (find_spec("metaworld") and find_spec("gymnasium_robotics")), reason="needs the manipulation extra"
)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def mover(env):
    size = len(env.limits)
    return ready_for(surefoot.wrap(lambda seen: np.full((16, size), 0.5)), env, horizon=4)


@pytest.mark.parametrize("id", ["assembly-v3", "metaworld:assembly-v3", "AdroitHandDoor-v1"])
def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, id):
    monkeypatch.delitem(gym.registry, id.rpartition(":")[2], raising=False)
    for module in ("metaworld", "gymnasium_robotics"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SurefootError, match=r"pip install '\.\[manipulation\]'"):
        surefoot.Environment(id)


def test_other_ids_import_no_suite(monkeypatch):
    monkeypatch.setattr(suites, "import_extra", None)
    surefoot.Environment("surefoot/Slalom-v0")
    with pytest.raises(SurefootError, match="doesn't exist"):
        surefoot.Environment("Mistyped-v3")


@pytest.mark.parametrize("id", ["metaworld:Meta-World/goal_observable", "Meta-World/MT10"])
def test_meta_worlds_own_ids_are_refused_with_the_one_to_use(id):
    with pytest.raises(SurefootError, match=r"--env box-close-v3$"):
        surefoot.Environment(id, {"env_name": "box-close-v3-goal-observable"})


@needs_extra
@pytest.mark.parametrize("id", ["metaworld:peg-insert-side-v3", "FetchPickAndPlace-v4", "AdroitHandDoor-v1"])
def test_an_episode_depends_only_on_its_seed(id):
    env = surefoot.Environment(id, deadline=12)
    played = collect(mover(env), env, np.arange(5), 1)
    assert (env.heavy, env.in_turn, [episode.fault for episode in played]) == (True, False, [None] * 5)
    assert len({episode.observations[0].tobytes() for episode in played}) == 5
    (fresh,) = collect(mover(env), surefoot.Environment(id, deadline=12), np.array([4]), 1)
    assert np.array_equal(fresh.observations, played[4].observations)


@needs_extra
def test_meta_world_shows_its_goal_and_outlasts_its_own_limit():
    suites.register("peg-insert-side-v3")
    with gym.make("peg-insert-side-v3", max_episode_steps=502, disable_env_checker=True) as env:
        assert env.reset(seed=0)[0][-3:].all()
        assert [env.step(np.zeros(4))[3] for _ in range(502)] == [False] * 501 + [True]


@needs_extra
@pytest.mark.slow
@pytest.mark.parametrize("id", ["metaworld:peg-insert-side-v3", "gymnasium_robotics:FetchPickAndPlace-v4"])
def test_a_new_process_replays_it_on_workers_and_prints_nothing(tmp_path, id):
    env = surefoot.Environment(id, deadline=5)
    surefoot.write(collect(mover(env), env, np.arange(4), 1), played := tmp_path / "played")
    ran = python(f"import surefoot; print(surefoot.replay({str(played)!r}, workers=2).mismatches)")
    assert (ran.stdout, ran.stderr) == ("0\n", "")


@needs_extra
@pytest.mark.parametrize("name", ["peg-insert-side", "fetch", "door"])
def test_the_benchmarks_demonstrations_fit_their_task(public_data, name):
    from benchmarks.suite_tasks import TASKS, demonstrations

    env, recorded = TASKS[name](), demonstrations(name).schema
    assert env.layout(recorded).fps == env.layout().fps == recorded.fps
    assert surefoot.rollout(mover(env), env, 1, workers=1).faults == 0
