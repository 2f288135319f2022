"""A real Ray cluster of two nodes on loopback, which cannot see the run's folder."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fragile as harmful
import pytest

import surefoot
from benchmarks.cluster import two_nodes
from benchmarks.kills import EXPERIMENT, content, few_cases
from surefoot.rollouts.spreading import spread
from surefoot.rollouts.workers import one_thread
from surefoot.workflows.experiments.steps import Steps

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return tmp_path_factory.mktemp("unseen")


@pytest.fixture(scope="module")
def cluster(unseen):
    hide = ["unshare", "--map-root-user", "--mount", "true"]
    can_hide = shutil.which("unshare") and not subprocess.run(hide).returncode
    with two_nodes(unseen if can_hide else None) as nodes, pytest.MonkeyPatch.context() as patch:
        for name, value in nodes.variables.items():
            patch.setenv(name, value)
        import ray

        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray would look for its public address"
        yield nodes
        ray.shutdown()


def test_the_nodes_share_no_disk_with_the_run(cluster, unseen):
    if not cluster.unseen:
        pytest.skip("this machine has no user namespaces")
    (unseen / "here").touch()
    assert dict(spread(os.path.exists, [unseen / "here"], "ray")) == {unseen / "here": False}


def test_a_sweep_is_the_same_on_every_engine(cluster, agent, gusty):
    here, *others = (surefoot.sweep(agent, gusty, 510, [8, 16], workers=each) for each in (1, 2, "ray"))
    for other in others:
        assert [(r.horizon, r.score, r.succeeded.tolist()) for r in other.rows] == [
            (r.horizon, r.score, r.succeeded.tolist()) for r in here.rows
        ]


@pytest.mark.parametrize("victim", ["worker", "node"])
def test_a_kill_in_mid_run_loses_no_episode_and_counts_none_twice(
    cluster, unseen, agent, fragile, seeds, until, assert_same, victim
):
    env = fragile([seeds[0], seeds[25]], "wait", journal=unseen / victim)

    def kill():
        """Once both nodes are in the middle of a block."""
        logs = [until(lambda seed=seed: list(fragile.log.glob(f"{seed}-*")))[0] for seed in seeds[:26:25]]
        if victim == "node":
            cluster.replace_second_node()
        else:
            os.kill(int(logs[0].name.partition("-")[2]), signal.SIGKILL)
        (fragile.log / "go").touch()

    with ThreadPoolExecutor() as threads:
        killed = threads.submit(kill)
        played = surefoot.rollout(agent, env, 60, workers="ray").played
    killed.result()
    assert sorted(len(list(fragile.log.glob(f"{seed}-*"))) for seed in seeds[:26:25]) == [1, 2]
    assert_same(played, surefoot.rollout(agent, fragile(), 60, workers=1).played)
    assert sorted(episode.seed for episode in surefoot.read(unseen / victim)) == seeds


def test_an_episode_that_always_crashes_its_worker_costs_only_itself(cluster, agent, fragile, seeds):
    result = surefoot.rollout(agent, fragile(seeds[0], "crash"), 2, workers="ray")
    assert [bool(episode.fault) for episode in result.played] == [True, False]


def test_a_users_own_file_travels_with_the_work(cluster, unseen, slalom, assert_same):
    (unseen / "travelling.py").write_text("def policy(angles):\n    return [-angles] * 8\n")
    wrapped = surefoot.wrap(f"{unseen}/travelling.py:policy")
    assert_same(*(surefoot.rollout(wrapped, slalom, 3, workers=each).played for each in ("ray", 1)))


def test_each_arm_gets_a_gpu_and_comes_out_as_it_does_here(cluster, unseen):
    surefoot.write_cases(few_cases(), unseen / "cases.jsonl")
    (unseen / "declared.toml").write_text(EXPERIMENT)
    with one_thread():
        surefoot.experiment(unseen / "declared.toml", unseen / "alone", device="cpu", workers=1)
    assert surefoot.experiment(unseen / "declared.toml", unseen / "spread", workers="ray").complete
    assert content(unseen / "spread") == content(unseen / "alone")
    gpus = {name: receipt.gpu for name, receipt in Steps(unseen / "spread").receipts().items()}
    assert gpus == {"random": None, "teacher": None} | dict.fromkeys(
        ("policy", "critic", "mc-1", "td-1"), "0"
    )


def test_a_worker_has_one_thread(cluster):
    assert dict(spread(harmful.threads, [0], "ray")) == {0: {1}}


def test_a_client_address_plays_the_same_episodes(cluster, unseen, agent, gusty, shell, assert_same):
    import ray

    ray.shutdown()
    agent.save(unseen / "agent")
    words = "--env", gusty.id, "--env-arg", "gust=0.1", "--episodes", 510, "--out", unseen / "played"
    shell.json("rollout", unseen / "agent", *words, "--workers", cluster.client)
    assert ray.util.client.ray.is_connected()
    assert_same(surefoot.read(unseen / "played"), surefoot.rollout(agent, gusty, 510, workers=1).played)
