import json
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import surefoot
from surefoot.cli import main

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would have its children ignore it
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_configuration(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("configuration")))
        yield


@pytest.fixture(scope="session")
def slalom():
    return surefoot.Environment("surefoot/Slalom-v0")


@pytest.fixture(scope="session")
def gusty():
    return surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.1})


@pytest.fixture(scope="session")
def recordings(slalom):
    return surefoot.record(slalom, 80)


@pytest.fixture(scope="session")
def agent(recordings):
    return surefoot.fit(recordings)


@pytest.fixture(scope="session")
def wide_agent(recordings):
    return surefoot.fit(recordings, bandwidth=0.02)


@pytest.fixture(scope="session")
def public_data():
    if not (folder := os.environ.get("SUREFOOT_TEST_DATA")):
        pytest.skip("SUREFOOT_TEST_DATA does not name the folder of public recordings")
    return Path(folder)


class Shell:
    """The command line, as a user meets it."""

    def run(self, *words):
        return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)

    def json(self, *words):
        result = self.run(*words, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def refusal(self, *words):
        result = self.run(*words)
        assert result.exit_code == 2
        assert not result.stdout
        return result.stderr


@pytest.fixture(scope="session")
def shell():
    return Shell()
