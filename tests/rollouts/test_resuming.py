"""Runs that are stopped, resumed, or aimed at one folder."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import surefoot
from surefoot import SurefootError
from surefoot.base import checkpoints
from surefoot.base.folders import folder_hash, new_folder
from surefoot.base.resuming import resumable
from surefoot.base.types import Settings
from surefoot.episodes import journal
from surefoot.rollouts import workers

ROLLOUT = (
    "rollout",
    "agent",
    "--env",
    "surefoot/Slalom-v0",
    "--episodes",
    1100,
    "--deadline",
    20,
    "--workers",
    1,
)


class Playing:
    """Counts the blocks that are played, and presses Ctrl-C in place of one."""

    def __init__(self, monkeypatch):
        self.blocks, self.stop_at, self._play = 0, None, workers.play
        monkeypatch.setattr(workers, "play", self)

    def __call__(self, *arguments):
        if self.blocks == self.stop_at:
            self.stop_at = None
            signal.raise_signal(signal.SIGINT)
        self.blocks += 1
        return self._play(*arguments)


@pytest.fixture
def playing(agent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent.save("agent")
    return Playing(monkeypatch)


@pytest.fixture
def stopped(playing, shell):
    playing.stop_at = 2
    result = shell.run(*ROLLOUT, "--out", "out")
    assert (result.exit_code, "--resume" in result.stderr, Path("out").exists()) == (130, True, False)
    return playing


def test_a_stopped_rollout_plays_only_what_is_missing_and_comes_out_the_same(stopped, shell):
    resumed = shell.json(*ROLLOUT, "--out", "out", "--resume")
    assert stopped.blocks == 3
    assert shell.json(*ROLLOUT, "--out", "whole") == resumed
    assert folder_hash("out") == folder_hash("whole")
    assert sorted(path.name for path in Path().iterdir()) == ["agent", "out", "whole"]
    assert "is finished" in shell.refusal(*ROLLOUT, "--out", "out", "--resume")


def test_progress_is_taken_up_only_when_asked_and_with_the_same_settings(stopped, shell, wide_agent):
    assert "Add --resume" in shell.refusal(*ROLLOUT, "--out", "out")
    assert "seed was 0, and is now 1" in shell.refusal(*ROLLOUT, "--out", "out", "--resume", "--seed", 1)
    wide_agent.save("agent", overwrite=True)
    assert "agent was" in shell.refusal(*ROLLOUT, "--out", "out", "--resume")
    shell.json(*ROLLOUT, "--out", "out", "--overwrite")
    assert stopped.blocks == 2 + 3


def test_a_run_stopped_after_its_output_may_replace_that_and_no_other(
    playing, shell, monkeypatch, recordings
):
    with monkeypatch.context() as patch:
        patch.setattr("surefoot.cli.rollouts.facts", lambda _: signal.raise_signal(signal.SIGINT))
        assert [shell.run(*ROLLOUT, "--out", out).exit_code for out in ("own", "other")] == [130, 130]
    assert shell.json(*ROLLOUT, "--out", "own", "--resume")["episodes"] == 1100
    surefoot.write(recordings, "other", overwrite=True)
    assert "already exists" in shell.refusal(*ROLLOUT, "--out", "other", "--resume")
    assert playing.blocks == 6


def test_there_must_be_something_to_resume(playing, shell):
    assert "nothing to resume" in shell.refusal(*ROLLOUT, "--resume")
    shell.json(*ROLLOUT, "--journal", "journal")
    assert "these settings" in shell.refusal(*ROLLOUT, "--journal", "journal", "--resume", "--seed", 1)


def test_a_refused_run_leaves_nothing_and_a_users_folder_is_left_alone(playing, shell):
    shell.refusal("rollout", "agent", "--env", "Pendulum-v1", "--out", "out")
    assert [path.name for path in Path().iterdir()] == ["agent"]
    Path("out.unfinished/plan").mkdir(parents=True)
    assert "in the way" in shell.refusal(*ROLLOUT, "--out", "out", "--overwrite")
    assert Path("out.unfinished/plan").exists()


def test_a_journal_resumes_its_latest_run_and_reads_each_store_once(playing, agent, monkeypatch):
    def sweep(**how):
        env = surefoot.Environment("surefoot/Slalom-v0", deadline=20, journal="journal", **how)
        return surefoot.sweep(agent, env, 3, [4, 8, 12, 16], workers=1)

    earlier, playing.stop_at = sweep(), 4 + 3
    with pytest.raises(KeyboardInterrupt):
        sweep()
    reads = []
    monkeypatch.setattr(workers, "read_store", lambda path: reads.append(path) or journal.read_store(path))
    assert sweep(resume=True).rows[-1].score == earlier.rows[-1].score
    assert (playing.blocks, len(reads)) == (4 + 4, 3)


def test_two_runs_aimed_at_one_folder_do_not_mix(playing, shell):
    with resumable("out"):
        assert "Another run" in shell.refusal(*ROLLOUT, "--out", "out", "--overwrite")
    with new_folder("out", "demo", Settings()):
        assert "Another run" in shell.refusal("record", *ROLLOUT[2:4], "--episodes", 2, "--out", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["config.json", "manifest.json"]


def test_a_kill_between_an_overwrites_two_renames_loses_nothing(playing, agent, wide_agent):
    Path(".agent.unfinished/new").mkdir(parents=True)
    Path("agent").rename(".agent.unfinished/old")
    with pytest.raises(SurefootError, match="already exists"):
        wide_agent.save("agent")
    assert surefoot.load("agent").identity == agent.identity
    assert [path.name for path in Path().iterdir()] == ["agent"]


def test_a_file_that_cannot_grow_is_refused_and_the_old_output_stays(playing, agent, wide_agent, recordings):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        for write in (lambda: wide_agent.save("agent", True), lambda: surefoot.write(recordings, "data")):
            with pytest.raises(SurefootError, match=r"File too large\. Make room"):
                write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert surefoot.load("agent").identity == agent.identity
    assert [path.name for path in Path().iterdir()] == ["agent"]


def test_a_checkpoint_gives_back_what_it_was_given_and_only_to_its_own_training(tmp_path):
    network = torch.nn.Linear(2, 1)
    state = {"a": (1, 2**100, float("inf"), None), 3: [torch.tensor(2.0), np.arange(3), "text"]}
    with resumable(tmp_path / "out"):
        checkpoints.Checkpoints(network, np.ones(2)).offer(lambda: "too soon")
        assert checkpoints.Checkpoints(network, np.ones(2)).latest() is None
        checkpoints.Checkpoints(network, np.ones(2)).offer(lambda: state, last=True)
        assert repr(checkpoints.Checkpoints(network, np.ones(2)).latest()) == repr(state)
        assert checkpoints.Checkpoints(network, np.zeros(2)).latest() is None


RECORDING = """
import sys, surefoot
recorder = surefoot.Recorder(sys.argv[1])
for episode in range(10**6):
    for step in range(3):
        recorder.step([episode, step], [0])
    recorder.finish(True)
    print(episode, flush=True)
"""


@pytest.mark.slow
def test_a_recorder_that_is_killed_loses_at_most_the_episode_in_progress(tmp_path):
    with subprocess.Popen([sys.executable, "-c", RECORDING, tmp_path / "log"], stdout=subprocess.PIPE) as run:
        said = [run.stdout.readline() for _ in range(20)]
        run.kill()
        finished = len(said) + len(run.stdout.readlines())
    log = surefoot.read(tmp_path / "log")
    assert len(log) in (finished, finished + 1)
    assert log.observations.tolist() == [[episode, step] for episode in range(len(log)) for step in range(3)]


@pytest.mark.slow
def test_random_kills_lose_nothing():
    command = [sys.executable, "-m", "benchmarks.kills", "--kills=5", "--interrupts=0", "--fills=0"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("SIGKILL")) == (0, 4), run.stderr
