import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import surefoot
from surefoot.base.draws import episode_seeds
from surefoot.rollouts.spreading.local import dismiss

sys.path.append(str(Path(__file__).parents[2]))  # the benchmarks


@pytest.fixture(scope="package", autouse=True)
def _no_worker_is_left():
    yield
    dismiss()


@pytest.fixture(scope="session")
def seeds():
    """Those of a rollout of 60 episodes, which a plain environment plays in three blocks."""
    return episode_seeds(0, "rollout", 60).tolist()


@pytest.fixture
def fragile(tmp_path):
    def make(at=None, does=None, **how):
        arguments = {"log": str(make.log), "at": at, "does": does, "gust": 0.1}
        return surefoot.Environment("fragile:Fragile-v0", arguments, **how)

    make.log = tmp_path / "log"
    make.log.mkdir()
    return make


@pytest.fixture(scope="session")
def assert_same():
    def check(first, second):
        np.testing.assert_equal(*([asdict(e) | {"origin": None} for e in each] for each in (first, second)))

    return check


@pytest.fixture(scope="session")
def until():
    def wait(happened):
        for _ in range(3000):
            if found := happened():
                return found
            time.sleep(0.02)
        pytest.fail("It never happened.")

    return wait
