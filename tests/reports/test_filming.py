"""Drawing never ends a run or outlasts it."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import painted  # noqa: F401
import pytest
from PIL import Image

import surefoot
from surefoot import Environment, Outcome
from surefoot.reports.reels import reels_of

PICTURE = "data:image/jpeg"


def command(*words, **variables):
    """In a process of its own, with no screen, since native code would end this one."""
    screenless = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")}
    done = subprocess.run(
        [sys.executable, "-m", "surefoot", *map(str, words), "--json"],
        env=screenless | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), " ".join(done.stderr.split())


def play(id="Painted-v0", count=1, **arguments):
    still = surefoot.wrap(lambda seen: np.zeros((8, 2)))
    return surefoot.rollout(still, Environment(id, arguments), count).played


@pytest.mark.parametrize(
    ("fault", "seconds", "said"),
    [("abort", 60, "ended its process"), ("exit", 60, "ended its process"), ("hang", 2, "needs over 2 s")],
)
def test_a_renderer_that_dies_or_hangs_costs_only_its_pictures(agent, tmp_path, fault, seconds, said):
    replace(agent, guard=None).save(tmp_path / "agent")
    page, gif = tmp_path / "page.html", tmp_path / "video.gif"
    answer, progress = command(
        *("rollout", tmp_path / "agent", "--env", "painted:Painted-v0", "--env-arg", f"fault={fault}"),
        *("--episodes", 2, "--deadline", 4, "--report", page, "--video", gif),
        SUREFOOT_RENDER_SECONDS=str(seconds),
    )
    assert (answer["episodes"], answer["report"], answer["video"]) == (2, str(page), str(gif))
    assert "0 to 3" in page.read_text()  # a trace
    assert progress.count(said) == 2


def test_a_slow_renderer_gives_fewer_frames_and_both_ends(monkeypatch):
    monkeypatch.setenv("SUREFOOT_RENDER_SECONDS", "8")
    played = play(fault="slow")
    frames = reels_of([played[0]], played.schema)[0].frames
    assert (frames[0].step, frames[-1].step) == (0, 99)
    assert len(frames) <= 8 / 0.25
    assert all(frame.picture for frame in frames)


def test_pictures_are_of_the_wrapped_environment(monkeypatch):
    monkeypatch.setenv("SUREFOOT_RENDER_SECONDS", "300")
    played = play("Inverted-v0")
    assert played[0].observations[-1, 0] == -99
    assert all(frame.picture for frame in reels_of([played[0]], played.schema)[0].frames)


def test_a_renderer_that_disturbs_its_simulator_still_shows_what_was_played(monkeypatch):
    monkeypatch.setenv("SUREFOOT_RENDER_SECONDS", "300")
    played = play(fault="disturbs")
    frames = reels_of([played[0]], played.schema)[0].frames[:10]
    shades = [np.mean(Image.open(io.BytesIO(frame.picture))) for frame in frames]
    assert shades == pytest.approx(range(0, 200, 20), abs=2)


def test_a_folders_own_report_takes_less_time_than_its_run(agent, tmp_path, monkeypatch):
    monkeypatch.delenv("SUREFOOT_RENDER_SECONDS")
    monkeypatch.setattr("surefoot.workflows.reporting.age", lambda: 0.5)
    agent.save(tmp_path / "agent")
    assert PICTURE not in surefoot.report(play(), tmp_path / "agent/report.html").read_text()


def test_an_episode_with_no_frame_is_left_out(agent, slalom, tmp_path):
    played = surefoot.rollout(agent, slalom, 2).played
    nothing = {"observations": np.zeros((0, 2)), "actions": np.zeros((0, 2)), "rewards": None}
    broken = replace(played[0], **nothing, decisions=None, outcome=Outcome.ABORT, fault="No device.")
    for episodes in ([broken, played[1]], [broken]):
        page = surefoot.report(played.holding(episodes), tmp_path / "page.html", overwrite=True)
        assert "No device." in page.read_text()


def test_a_bug_in_drawing_does_not_cost_the_answer(shell, agent, tmp_path, monkeypatch):
    monkeypatch.setattr("surefoot.workflows.reporting.write_page", lambda *_: 1 / 0)
    agent.save(tmp_path / "agent")
    words = "rollout", tmp_path / "agent", "--env", "surefoot/Slalom-v0", "--episodes", 1, "--json"
    result = shell.run(*words, "--report", tmp_path / "page.html")
    assert (result.exit_code, json.loads(result.stdout)["episodes"]) == (1, 1)


@pytest.mark.slow
def test_improve_on_fetch_with_no_screen_gives_its_verdict(public_data, tmp_path):
    surefoot.fit(public_data / "manipulation/fetch.npz", head="kernel").save(tmp_path / "agent")
    answer, _ = command(
        *("improve", tmp_path / "agent", "--env", "gymnasium_robotics:FetchPickAndPlace-v4"),
        *("--budget", 12, "--out", tmp_path / "improved"),
    )
    assert answer["episodes_used"] <= 12
    assert answer["report"] == str(tmp_path / "improved/report.html")
