from dataclasses import replace

import gymnasium as gym
import pytest
from painted import Painted

import surefoot


@pytest.fixture(scope="session")
def played(wide_agent, gusty):
    return surefoot.rollout(wide_agent, gusty, 200, horizon=8, keep_candidates=False, workers=1).played


@pytest.fixture(scope="session")
def critic(played):
    return surefoot.train(played.holding(played.items[:120]), steps=60, device="cpu").critic


@pytest.fixture(scope="session")
def choosing(wide_agent, critic):
    return surefoot.attach(wide_agent, critic, choose=True, horizon=8, candidates=6, spread=0.3)


@pytest.fixture(scope="session")
def markup():
    return "</script><b id=injected>x</b><img src=//x.invalid/>&amp;"


@pytest.fixture(scope="session")
def games():
    """A won or lost episode of each game."""
    firsts = {case.task: case for case in reversed(surefoot.cases())}
    return surefoot.record(cases=list(firsts.values()), epsilon=0.3, workers=1)


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setenv("SUREFOOT_RENDER_SECONDS", "300")  # so that a busy machine loses no frame


@pytest.fixture
def painted(agent, tmp_path):
    """Makes episodes of `Painted`, as if they had been played with these arguments."""
    log = tmp_path / "sent"
    gym.register("test/Painted-v0", Painted, kwargs={"log": log})

    def episodes(count=1, steps=10, **arguments):
        env = surefoot.Environment("test/Painted-v0", deadline=steps)
        played = surefoot.rollout(replace(agent, guard=None), env, count, workers=1).played
        log.write_text("")
        return played.holding(replace(e, origin=e.origin.but(arguments=arguments)) for e in played)

    episodes.sent = lambda: len(log.read_text())
    yield episodes
    del gym.registry["test/Painted-v0"]
