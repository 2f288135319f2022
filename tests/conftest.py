import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import surefoot
from surefoot.cli import main
from surefoot.rollouts.workers import one_thread

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would have its children ignore it
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.register_profile("fuzz", max_examples=1500, derandomize=False, deadline=None, database=None)
settings.load_profile("seeded")

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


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
def cohort():
    """With the four fixtures below, one small turn of the cycle on Maze and Snake."""
    return [case for case in surefoot.cases(tasks=["maze", "snake"]) if case.size in ("8x8", "10x10")]


@pytest.fixture(scope="session")
def taught(cohort):
    return surefoot.record(cases=cohort, workers=1)


@pytest.fixture(scope="session")
def game_policy(taught, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cycle") / "policy"
    with one_thread():
        surefoot.train(taught, steps=60, batch_questions=64, device="cpu").critic.save(folder)
    return folder


@pytest.fixture(scope="session")
def games_played(game_policy, cohort):
    """With enough exploration that both games have failures."""
    return surefoot.rollout(game_policy, cases=cohort, epsilon=0.35, workers=1).played


@pytest.fixture(scope="session")
def game_questions(games_played, taught):
    return surefoot.questions(games_played, retain=taught)


@pytest.fixture(scope="session")
def game_critic(game_questions, game_policy):
    with one_thread():
        run = surefoot.train(
            game_questions, init_checkpoint=game_policy, steps=80, batch_questions=64, device="cpu"
        )
    run.critic.save(game_policy.parent / "critic")
    return game_policy.parent / "critic"


@pytest.fixture(scope="module")
def single_thread():
    with one_thread():
        yield


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "These tests drive Chromium. Install it, and put it on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a file or an address. The test fails at a console error, or a request that leaves the page."""
    context, faults = browser.new_context(viewport={"width": 1200, "height": 800}), []
    context.set_default_timeout(120_000)

    def opened(where):
        page, address = context.new_page(), where if isinstance(where, str) else where.as_uri()
        page.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert faults == []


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
