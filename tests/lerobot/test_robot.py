import os
import pty
import signal
import subprocess
import sys
import termios
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from lerobot.robots import RobotConfig
from slalom_robot import SlalomArm, SlalomArmConfig, standard_input

from surefoot import SurefootError
from surefoot.tasks.robot.env import RobotEnv
from surefoot.tasks.robot.keys import Keys

STATE, STILL = "observation.state", np.zeros(2)


@RobotConfig.register_subclass("cart")
@dataclass
class CartConfig(SlalomArmConfig):
    pass


class Cart(SlalomArm):
    """A lift that is placed and a wheel that is turned, with a log of its commands."""

    supports_command_hold, fault = False, None
    observation_features = action_features = {"lift.pos": float, "wheel.vel": float}  # noqa: RUF012

    def connect(self, calibrate=True):
        self.is_connected, self.state, self.sent = True, {"lift.pos": 1.0, "wheel.vel": 0.0}, []

    def get_observation(self):
        if self.fault:
            raise self.fault
        return self.state

    def send_action(self, action):
        self.state = action
        self.sent.append(list(action.values()))
        return action


@pytest.fixture
def keyboard():
    """The far end of a pipe that is standard input."""
    output, writer = os.pipe()
    with standard_input(output), os.fdopen(writer, "wb", buffering=0) as far_end:
        yield far_end
    os.close(output)


@pytest.fixture
def terminal():
    """The keyboard of a terminal that is standard input."""
    keyboard, device = pty.openpty()
    with standard_input(device):
        yield keyboard
    os.close(keyboard)
    os.close(device)


@pytest.fixture
def cart(keyboard):
    """In an episode of at most three steps."""
    with gym.make(
        "surefoot/Robot-v0", max_episode_steps=3, type="cart", fps=2000, low=-2, high=[5, 0.1]
    ) as env:
        keyboard.write(b"g")
        env.reset()
        yield env


def test_making_one_neither_connects_nor_prompts(capsys):
    env = RobotEnv(type="slalom_arm", fps=30, camera=16)
    assert not env.robot.is_connected
    assert capsys.readouterr() == ("", "")
    assert (env.metadata["hardware"], env.metadata["render_fps"]) == (True, 30)
    assert env.observation_space["observation.images.top"] == gym.spaces.Box(0, 255, (16, 16, 3), np.uint8)


def test_the_metadata_names_each_number_in_the_robots_order():
    metadata = RobotEnv(type="slalom_arm", fps=30, camera=16, environment_state="cup.*").metadata
    assert metadata["action_names"] == ["shoulder.vel", "elbow.vel"]
    assert metadata["observation_names"] == {
        STATE: ["shoulder.pos", "elbow.pos"],
        "observation.environment_state": ["cup.x", "cup.y"],
    }


def test_an_so101_is_described_as_on_lerobots_command_line(tmp_path):
    cameras = "{ front: {type: opencv, index_or_path: 0, width: 640, height: 480, fps: 30}}"
    fields = {"port": str(tmp_path / "absent"), "robot.id": 7, "cameras": cameras, "cameras.front.width": 320}
    env = RobotEnv(type="so101_follower", fps=30, max_relative_target=5, **fields)
    shapes = {key: space.shape for key, space in env.observation_space.items()}
    assert shapes == {STATE: (6,), "observation.images.front": (480, 320, 3)}
    assert (env.action_space.shape, env.robot.id, env.robot.config.max_relative_target) == ((6,), "7", 5)
    with pytest.raises(SurefootError, match=r"(?s)Cannot connect to .*absent"):
        env.reset()


def test_a_file_of_a_lerobot_command_is_read_and_arguments_override_it(tmp_path):
    file = tmp_path / "record.yaml"
    file.write_text("robot: {type: slalom_arm, gust: 0.2, id: left}\ndataset: {fps: 25}\nteleop: {type: any}")
    env = RobotEnv(config=file, gust=0)
    assert (env.robot.id, env.robot.config.gust, env.metadata["render_fps"]) == ("left", 0, 25)


def test_an_installed_plugin_is_found(tmp_path, monkeypatch):
    (tmp_path / "lerobot_robot_twin-1.dist-info").mkdir()
    (tmp_path / "lerobot_robot_twin-1.dist-info/METADATA").write_text("Name: lerobot_robot_twin\nVersion: 1")
    (tmp_path / "lerobot_robot_twin.py").write_text(
        "from slalom_robot import *\n"
        "@RobotConfig.register_subclass('twin')\nclass TwinConfig(SlalomArmConfig): ...\n"
        "class Twin(SlalomArm): ..."
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert type(RobotEnv(type="twin", fps=30).robot).__name__ == "Twin"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"type": "so102"}, "one of .*so101_follower.*got 'so102'"),
        ({"fps": 0}, "fps: Input should be greater than 0"),
        ({"prot": "here"}, "prot"),
        ({"type": "so101_follower"}, "port"),
        ({"cameras": "{front: "}, "cameras is not YAML"),
        ({"module": "nowhere"}, "Cannot import nowhere"),
        ({"config": "nowhere.yaml"}, "Cannot read .*nowhere.yaml"),
        ({"low": [0, 0, 0]}, "one for each of shoulder.vel, elbow.vel"),
        ({"low": 1, "high": 0}, "low must not be above high"),
        ({"environment_state": "mug.*"}, "matches none of shoulder.pos"),
    ],
)
def test_a_bad_description_says_why(arguments, message):
    with pytest.raises(SurefootError, match=message):
        RobotEnv(**{"type": "slalom_arm", "fps": 30} | arguments)


def test_the_rate_is_never_guessed():
    with pytest.raises(SurefootError, match="--env-arg fps=30"):
        RobotEnv(type="slalom_arm")


def test_observations_are_in_the_recorders_order(keyboard):
    keyboard.write(b"g")
    with RobotEnv(type="slalom_arm", fps=30, camera=16, environment_state="cup.*") as env:
        seen, own = env.reset()[0], env.robot.get_observation()
    assert seen in env.observation_space
    np.testing.assert_allclose(seen[STATE], [own["shoulder.pos"], own["elbow.pos"]])
    np.testing.assert_allclose(seen["observation.environment_state"], [own["cup.x"], own["cup.y"]])
    assert np.array_equal(seen["observation.images.top"], own["top"])
    assert not env.robot.is_connected


def test_lerobots_own_simulated_robot_starts_again_at_each_reset(keyboard):
    keyboard.write(b"gg")
    with RobotEnv(type="sim", fps=1000, **{"env.type": "pusht"}) as env:
        starts = [env.reset()[0] for _ in range(2)]
        assert env.step(np.array([256, 256]))[0] in env.observation_space
    assert not np.array_equal(starts[0][STATE], starts[1][STATE])


def simulated(deadline=1000, **arguments):
    return gym.make("surefoot/Robot-v0", deadline, type="sim", fps=1e5, **{"env.type": "pusht"} | arguments)


@pytest.mark.parametrize(("own", "deadline"), [(3, 1000), (300, 3), (3, 3)])
def test_a_simulated_robot_runs_out_of_time_with_nobody_at_the_keys(keyboard, own, deadline):
    keyboard.close()
    with simulated(deadline, **{"env.episode_length": own}) as env:
        env.reset(seed=0)
        steps = [env.step(np.array([20, 20])) for _ in range(3)]
        assert [step[2:4] for step in steps] == [(False, False), (False, False), (False, True)]
        assert not steps[-1][4]["is_success"]
        with pytest.raises(gym.error.ResetNeeded):
            env.step(STILL)


def test_a_simulated_robot_tells_its_own_success(keyboard, monkeypatch):
    keyboard.write(b"g")
    with simulated() as env:
        env.reset(seed=0)
        assert not env.step(np.array([20, 20]))[2]
        monkeypatch.setattr("gym_pusht.envs.PushTEnv._get_coverage", lambda self: 1.0)
        _, reward, terminated, _, info = env.step(np.array([20, 20]))
    assert (reward, terminated, info["is_success"]) == (1, True, True)


def test_a_simulated_robot_follows_its_seed_and_keeps_its_own_rate(keyboard):
    keyboard.write(b"ggg")
    with simulated() as env:
        first, other, again = (env.reset(seed=seed)[0][STATE].tolist() for seed in (1, 2, 1))
    assert first == again != other
    assert env.metadata["render_fps"] == 10


@pytest.mark.parametrize("key", [b"g", b"h"])
@pytest.mark.parametrize("limits", [{"low": [3, -1], "high": 9}, {"high": 0.5}])
def test_limits_that_exclude_the_pose_are_refused_before_they_make_a_leap(keyboard, limits, key):
    keyboard.write(key)
    keyboard.close()
    env = RobotEnv(type="cart", fps=2000, **limits)
    with pytest.raises(SurefootError, match=r"lift\.pos is at 1, outside the limits"):
        env.reset()
    assert env.robot.sent == []


def test_a_joint_may_rest_just_outside_its_limits(keyboard):
    keyboard.write(b"g")
    with RobotEnv(type="cart", fps=2000, low=1.5, high=100) as env:
        assert env.reset()[0][STATE][0] == 1


@pytest.mark.parametrize(("key", "success", "abort"), [(b"s", 1, 0), (b"F\n", 0, 0), (b"xa", 0, 1)])
def test_a_key_ends_the_episode_and_stops_the_wheels(cart, keyboard, key, success, abort):
    assert cart.step(np.array([3, -1]))[1:4] == (0, False, False)
    keyboard.write(key)
    _, reward, terminated, _, info = cart.step(np.array([4, -1]))
    assert (reward, terminated, info["is_success"], info["is_abort"]) == (success, True, success, abort)
    assert cart.unwrapped.robot.sent == [[3, -1], [3, 0]]
    with pytest.raises(gym.error.ResetNeeded):
        cart.step(STILL)


@pytest.mark.parametrize(("key", "ending"), [(b"s", (1, 1, 0)), (b"f", (0, 0, 0)), (b"a", (1, 0, 1))])
def test_at_the_deadline_the_robot_halts_and_the_person_is_asked(cart, keyboard, monkeypatch, key, ending):
    def answer(prompt):
        if prompt.startswith("Time is up"):
            assert cart.unwrapped.robot.sent[-1] == [3, 0]
            keyboard.write(key)

    monkeypatch.setattr(sys.stderr, "write", answer)
    *_, (_, _, terminated, truncated, info) = [cart.step(np.array([3, -1])) for _ in range(3)]
    assert truncated
    assert (terminated, info["is_success"], info["is_abort"]) == ending


def test_a_second_press_does_not_judge_the_next_episode(cart, keyboard):
    keyboard.write(b"ss\ng")
    assert cart.step(STILL)[2]
    cart.reset()
    assert not cart.step(STILL)[2]


def test_arrow_keys_are_not_letters(cart, keyboard):
    keyboard.write(b"\x1b[A\x1bOF\x1b[1;2A")
    assert not cart.step(STILL)[2]


def test_commands_are_clipped_exactly(cart):
    cart.step(np.array([-9, 9], np.float32))
    assert cart.unwrapped.robot.sent == [[-2, 0.1]]


@pytest.mark.parametrize("command", [[np.nan, 0], [0, np.inf], [0, 0, 0]])
def test_a_bad_command_is_not_sent_and_the_robot_is_let_go(cart, command):
    cart.step(np.array([3, -1]))
    with pytest.raises(SurefootError, match="It was not sent"):
        cart.step(np.array(command))
    assert cart.unwrapped.robot.sent == [[3, -1], [3, 0]]
    assert not cart.unwrapped.robot.is_connected


def test_the_stop_key_interrupts(cart, keyboard):
    keyboard.write(b"q")
    with pytest.raises(KeyboardInterrupt):
        cart.step(STILL)
    assert (cart.unwrapped.robot.sent, cart.unwrapped.robot.is_connected) == ([], False)


def test_the_robot_does_not_move_with_nobody_at_the_keys(cart, keyboard):
    keyboard.close()
    with pytest.raises(SurefootError, match="Standard input has closed"):
        cart.step(STILL)
    assert cart.unwrapped.robot.sent == []


def test_overruns_are_counted_and_told(keyboard, capsys):
    keyboard.write(b"g")
    with RobotEnv(type="cart", fps=1e12) as env:  # no computer keeps this rate
        env.reset()
        assert env.step(STILL)[4]["overruns"] == 1
        keyboard.write(b"s")
        env.step(STILL)
    assert "Success after 1 steps. 1 overran" in capsys.readouterr().err


def test_the_home_key_moves_evenly_to_the_first_pose(keyboard, monkeypatch):
    monkeypatch.setattr("lerobot.utils.robot_utils.precise_sleep", lambda seconds: None)
    answers = iter([b"g", b"h", b"g"])
    monkeypatch.setattr(sys.stderr, "write", lambda text: "Reset" in text and keyboard.write(next(answers)))
    with RobotEnv(type="cart", fps=2) as env:
        env.reset()
        env.step(np.array([7, 0]))
        assert env.reset()[0][STATE].tolist() == [1, 0]
    assert [lift for lift, _ in env.robot.sent] == [7, 7, 6, 5, 4, 3, 2, 1, 1]


def test_a_terminal_gives_keys_without_enter_and_forgets_those_typed_ahead(terminal):
    before = termios.tcgetattr(0)
    with Keys() as keys:
        os.write(terminal, b"sg")
        assert keys.wait("s") == "s"
        keys.forget()
        os.write(terminal, b"q")
        assert keys.wait("gq") == "q"
    assert termios.tcgetattr(0) == before


def test_a_fault_of_the_robot_restores_the_terminal(terminal, monkeypatch):
    before, env = termios.tcgetattr(0), RobotEnv(type="cart", fps=2000)
    monkeypatch.setattr(sys.stderr, "write", lambda text: "Reset" in text and os.write(terminal, b"g"))
    env.reset()
    assert termios.tcgetattr(0) != before
    env.robot.fault = ConnectionError("no status packet")
    with pytest.raises(ConnectionError, match="no status packet"):
        env.step(STILL)
    assert (termios.tcgetattr(0), env.robot.is_connected) == (before, False)


def test_a_killed_process_restores_the_terminal(terminal):
    before = termios.tcgetattr(0)
    script = (
        "from surefoot.tasks.robot.env import RobotEnv\n"
        "RobotEnv(module='slalom_robot', type='slalom_arm', fps=30).reset()"
    )
    folder = Path(__file__).parent / "simulation"
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, stderr=subprocess.PIPE) as child:
        assert any(b"Reset the scene" in line for line in child.stderr)
        assert termios.tcgetattr(0) != before
        child.send_signal(signal.SIGTERM)
        assert b"KeyboardInterrupt" in child.stderr.read()
    assert termios.tcgetattr(0) == before
