"""Local worker processes, some of which die."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import fragile as harmful
import psutil
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.rollouts.spreading import spread
from surefoot.rollouts.spreading.aside import Aside
from surefoot.rollouts.spreading.jobs import Died


@pytest.mark.parametrize("workers", ["0", "-1", "many", "http://localhost"])
def test_workers_are_a_number_or_a_cluster(shell, tmp_path, workers):
    words = "record", "--env", "surefoot/Slalom-v0", "--episodes", 2, "--out", tmp_path / "out"
    assert "ray://HOST:PORT" in shell.refusal(*words, "--workers", workers)


def test_what_cannot_be_sent_is_refused_unless_spreading_was_our_idea(monkeypatch):
    lock = threading.Lock()
    with pytest.raises(SurefootError, match="--workers 1"):
        list(spread(lambda _: lock.locked(), range(4), 2))
    monkeypatch.setattr("surefoot.rollouts.spreading._WORTH_SPREADING", 0)
    assert dict(spread(lambda _: lock.locked(), range(4), None)) == dict.fromkeys(range(4), False)


@pytest.mark.slow
def test_a_killed_worker_loses_no_episode_and_counts_none_twice(agent, fragile, seeds, assert_same):
    env = fragile(seeds[30], "killed", journal=fragile.log.parent / "journal")
    played = surefoot.rollout(agent, env, 60, workers=2).played
    assert len(list(fragile.log.glob(f"{seeds[30]}-*"))) == 2
    assert_same(played, surefoot.rollout(agent, fragile(), 60, workers=1).played)
    assert sorted(episode.seed for episode in surefoot.read(env.journal.path)) == seeds


@pytest.mark.slow
def test_an_episode_that_always_crashes_its_worker_costs_only_itself(agent, fragile, seeds, assert_same):
    result = surefoot.rollout(agent, fragile(seeds[0], "crash"), 4, workers=2)
    assert (result.episodes, result.faults, result.aborted) == (4, 1, 0)
    assert "exit code 3" in result.fault_causes[0]
    assert_same(result.played.items[1:], surefoot.rollout(agent, fragile(), 4, workers=1).played.items[1:])


def test_a_worker_that_dies_halfway_through_an_answer_is_noticed():
    def halfway(answer, pipe):
        pipe.write(pickle.dumps(answer)[:-10])
        pipe.flush()
        os._exit(3)

    with closing(Aside(lambda _: setattr(pickle, "dump", halfway))) as worker:
        assert [worker.ask(None, 60) for _ in range(2)] == [None, Died("exit code 3")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_helper_does_not_hide_its_workers_death():
    def work(_):
        if not os.fork():
            time.sleep(60)
        os._exit(3)

    started = time.monotonic()
    assert dict(spread(work, [0], 2)) == {0: Died("exit code 3")}
    assert time.monotonic() - started < 60


def test_a_thread_left_in_a_worker_does_not_hold_up_the_exit():
    script = """
import threading, time
from surefoot.rollouts.spreading import spread
list(spread(lambda _: threading.Thread(target=time.sleep, args=(120,)).start(), [0], 2))
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, timeout=60)


@pytest.mark.slow
def test_a_worker_has_one_thread_and_one_gpu(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert dict(spread(harmful.gpu, range(2), 2, gpu=True)) == {0: "3", 1: "5"}
    assert dict(spread(harmful.threads, [0], 2, gpu=True)) == {0: {1}}
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda item: 1 / item, [0], 2, gpu=True))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker must be able to run Python to leave")
@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_hung_worker_and_its_helper_end_with_the_command(agent, fragile, tmp_path, until, how, code):
    agent.save(tmp_path / "agent")
    arguments = [f"--env-arg={pair}" for pair in (f"log={fragile.log}", "at=all", "does=hang")]
    command = [sys.executable, "-m", "surefoot", "rollout", tmp_path / "agent", "--env", harmful.ID]
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [*command, *arguments, "--episodes=1", "--workers=2"], env=os.environ | path
    ) as run:
        until(lambda: any(fragile.log.glob("helper-*")))
        family = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(how)
    assert (run.returncode, len(family)) == (code, 2)
    _, alive = psutil.wait_procs(family, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
