"""The guides' commands, run from their own text on policies that LeRobot trained."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from guides import block, commands
from lerobot.datasets import LeRobotDataset
from slalom_robot import attended
from slalom_training import train

import surefoot
from surefoot.tasks.robot.env import RobotEnv

ROBOT = commands("robots.md")
INTERRUPTED = 130


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parent / "simulation/robot.yaml", "robot.yaml")


@pytest.fixture
def _wrapped(trained, shell):
    shutil.copytree(trained("act"), "outputs/act", symlinks=True)
    shutil.copytree(trained("act").parent / "data-0", "data/demos")
    assert shell.json(*ROBOT["wrap"]) == {"horizon": 24}


def stop_and_resume(shell, words, after):
    """The answer of a command that was stopped once, and the verdict on each episode that was finished."""
    with attended(instead={after: "q"}) as first:
        assert shell.run(*words).exit_code == INTERRUPTED
    with attended(scenes=first.scenes) as second:
        return shell.json(*words, "--resume"), first.verdicts[:after] + second.verdicts


def test_the_guides_robot_file_describes_an_so101():
    Path("robot.yaml").write_text(block("robots.md", "yaml"))
    env = RobotEnv(config="robot.yaml")
    assert env.robot.config.use_degrees
    assert all(np.float32([angle] * 5 + [50]) in env.action_space for angle in (-180, 180))
    assert env.observation_space["observation.images.front"].shape == (480, 640, 3)


@pytest.mark.usefixtures("_wrapped")
def test_a_policy_is_swept_and_improved_on_the_robot_across_stops(shell):
    weights = Path("outputs/act/checkpoints/last/pretrained_model/model.safetensors")
    before = weights.read_bytes()

    swept, verdicts = stop_and_resume(shell, ROBOT["sweep"], after=13)
    assert len(verdicts) == 20
    rows = [(row["horizon"], row["successes"]) for row in swept["rows"]]
    assert rows == [(8, verdicts[:10].count("s")), (24, verdicts[10:].count("s"))]

    improved, verdicts = stop_and_resume(shell, ROBOT["improve"], after=45)
    assert len(verdicts) == improved["episodes_used"] == 60
    rounds = [(each["plays"], each["success_rate"]) for each in improved["rounds"]]
    rates = [verdicts[start : start + 20].count("s") / 20 for start in (0, 20, 40)]
    assert rounds == list(zip(["as given", "varying", "choosing"], rates, strict=True))
    assert 0 < verdicts.count("s") < 60
    assert surefoot.load("runs/better").valid_forecaster

    played, verdicts = stop_and_resume(shell, ROBOT["rollout"], after=3)
    assert (len(verdicts), played["successes"]) == (10, verdicts.count("s"))
    assert weights.read_bytes() == before


@pytest.mark.usefixtures("_wrapped")
def test_aborts_and_timeouts_are_kept_apart_with_inference_in_the_background(shell):
    words = "rollout runs/act --env surefoot/Robot-v0 --env-arg config=robot.yaml --deadline 12 --episodes 3"
    with attended(instead={0: "a", 1: "s"}):
        played = shell.json(*words.split(), "--horizon", 4, "--delay", 2, "--background")
    assert (played["aborted"], played["success_rate"]) == (1, 0.5)
    assert [episode.outcome for episode in surefoot.read("runs/journal")] == ["abort", "success", "timeout"]


def test_a_policy_with_a_camera_plays_on_the_robot(shell, trained):
    shell.json("wrap", trained("diffusion", 40), "--out", "runs/sighted")
    words = (
        "rollout runs/sighted --env surefoot/Robot-v0 --deadline 10 --episodes 1 --env-arg config=robot.yaml"
    )
    words = [*words.split(), "--env-arg", "environment_state=None"]
    assert "lacks observation.images.top" in shell.refusal(*words)
    with attended(instead={0: "s"}):
        assert shell.json(*words, "--env-arg", "camera=40")["successes"] == 1


def record_pusht(root):
    """A pusher that wanders, in the features of LeRobot's keypoint dataset."""
    sizes = {"observation.state": 2, "observation.environment_state": 16, "action": 2}
    features = {name: {"dtype": "float32", "shape": (size,), "names": None} for name, size in sizes.items()}
    dataset = LeRobotDataset.create("local/pusht", 10, features, root)
    with gym.make("gym_pusht:gym_pusht/PushT-v0", obs_type="environment_state_agent_pos") as env:
        for seed in range(6):
            seen = env.reset(seed=seed)[0]
            for move in np.random.default_rng(seed).normal(0, 20, (40, 2)):
                values = seen["agent_pos"], seen["environment_state"], seen["agent_pos"] + move
                frame = {name: value.astype(np.float32) for name, value in zip(sizes, values, strict=True)}
                dataset.add_frame(frame | {"task": "Push the block"})
                seen = env.step(frame["action"])[0]
            dataset.save_episode()
    dataset.finalize()
    return root


def test_a_diffusion_policy_is_advised_on_and_swept_in_gymnasium(shell):
    train(record_pusht(Path("data/pusht")), "outputs/pusht", "diffusion", steps=2)
    wrapped, advice, swept = (shell.json(*words) for words in commands("lerobot-policies.md").values())
    assert wrapped["horizon"] == 8
    assert 1 <= advice["horizon"] <= 15
    assert [(row["horizon"], row["draws"]) for row in swept["rows"]] == [(8, 38), (15, 20)]


def test_lerobots_simulator_is_played_with_nobody_at_the_keys(shell):
    Path("still.py").write_text("def plan(seen):\n    return [[20, 20]] * 8")
    shell.json("wrap", "still.py:plan", "--out", "runs/still")
    robot = [
        f"--env-arg={pair}" for pair in ("type=sim", "fps=1e5", "env.type=pusht", "env.episode_length=5")
    ]
    shell.json("rollout", "runs/still", "--env=surefoot/Robot-v0", *robot, "--deadline=50", "--episodes=2")
    assert [(len(each), each.outcome) for each in surefoot.read("runs/journal")] == [(5, "timeout")] * 2
