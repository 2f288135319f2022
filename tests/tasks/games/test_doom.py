import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from surefoot.base.errors import SurefootError
from surefoot.tasks.games.aiming import Sighting, drift
from surefoot.tasks.games.doom import Doom

pytest.importorskip("vizdoom")

LEFT, NOOP, RIGHT, SHOOT = range(4)


def newest_frame(observation):
    return observation["state"].split("\n")[-2]


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [("basic", "left: 100 50 -384,39 0"), ("predict_position", "left: 100 1 -544,0 7")],
)
def test_left_strafes_in_basic_and_turns_in_predict_position(scenario, expected):
    with closing(Doom(scenario=scenario)) as doom:
        doom.reset(seed=0)
        assert newest_frame(doom.step(LEFT)[0]).startswith(expected)


def test_a_missed_rocket_is_a_failure():
    with closing(Doom(scenario="predict_position", skip=8)) as doom:
        doom.reset(seed=0)
        for move in [LEFT] * 7 + [SHOOT] + [NOOP] * 10:
            observation, *ending = doom.step(move)
            if ending[1]:
                break
        assert ending == [0, True, False, {"is_success": False}]
        assert newest_frame(observation).startswith("noop: 100 0 ")


def test_the_deadline_is_the_games_and_not_the_scenarios():
    with closing(Doom(skip=8, deadline=45)) as doom:
        doom.reset(seed=0)
        assert [doom.step(NOOP)[2:4] for _ in range(45)] == [(False, False)] * 44 + [(False, True)]


def test_the_players_own_turn_is_no_drift():
    still = [Sighting(1, 160, 20, 1, 0, 45, 0), Sighting(1, 0, 20, 1, 0, 0, 0)]
    assert drift(still) == pytest.approx(0)
    assert drift([still[0]._replace(right=0), still[0]._replace(seen=0), still[1]]) == pytest.approx(22.5)


def test_a_missing_package_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "vizdoom", None)
    with pytest.raises(SurefootError, match=r"pip install '\.\[doom\]'"):
        Doom().reset(seed=0)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(folder):
                found.append(link.parent.name)
    return found


CLEARED = "assert not os.listdir(os.environ['TMPDIR']); assert not has_children()"
SCRIPT = """
import os, signal, time
from surefoot.tasks.games.doom import Doom
def has_children():
    try:
        return bool(os.waitpid(-1, os.WNOHANG))
    except ChildProcessError:
        return False
doom = Doom()
doom.reset(seed=0)
assert has_children() and not os.listdir()
print(doom._engine._game.get_instance_id(), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (f"doom.close(); doom.reset(seed=1); doom.close(); doom.close(); {CLEARED}", 0),
        (f"del doom; {CLEARED}", 0),
        ("pass", 0),
        ("raise RuntimeError", 1),
        ("os.killpg(0, signal.SIGINT); time.sleep(30)", -2),
        ("os.kill(os.getpid(), signal.SIGKILL)", -9),
    ],
    ids=["close", "collection", "exit", "exception", "ctrl-c", "kill"],
)
def test_nothing_is_left_behind(tmp_path, ending, status):
    folders = tmp_path / "working", tmp_path / "temporary"
    for folder in folders:
        folder.mkdir()
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT + ending],
        cwd=folders[0],
        env=os.environ | {"TMPDIR": str(folders[1])},
        capture_output=True,
        text=True,
        timeout=120,
        start_new_session=True,
    )
    assert run.returncode == status, run.stderr
    instance = run.stdout.split()[0]
    for _ in range(300):  # after a kill, another process clears up
        litter = [*processes_in(tmp_path), *tmp_path.glob("*/*"), *Path("/dev/shm").glob(f"*{instance}")]
        if not litter:
            break
        time.sleep(0.1)
    assert not litter
