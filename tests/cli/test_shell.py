"""What the shell adds to every command: faults in the tally, trust, exit codes and completion."""

import sys
from dataclasses import replace

import gymnasium as gym
import pytest
from typer.testing import CliRunner

import surefoot
from surefoot.cli import main
from surefoot.episodes.origins import Origin
from surefoot.tasks.slalom.env import Slalom

STRANGER = """
import gymnasium as gym
gym.register("Stranger-v0", "surefoot.tasks.slalom.env:Slalom", max_episode_steps=235)
"""


class Brittle(Slalom):
    def reset(self, *, seed=None, options=None):
        self.breaks = seed % 4 == 1
        return super().reset(seed=seed)

    def step(self, action):
        if self.breaks:
            raise OSError("the cable fell out")
        return super().step(action)


gym.register("Brittle-v0", Brittle, max_episode_steps=235)


def test_a_fault_is_reported_and_is_no_failure(agent, shell, tmp_path):
    agent.but(executor="track").save(tmp_path / "agent")
    words = tmp_path / "agent", "--env", "Brittle-v0", "--episodes", 8
    for tally in (shell.json("rollout", *words), *shell.json("sweep", *words)["rows"]):
        assert (tally["episodes"], tally["faults"], tally["aborted"], tally["successes"]) == (8, 2, 0, 6)
        assert (tally["success_rate"], tally["fault_bounds"]) == (1, [0.75, 1])
        assert all("the cable fell out" in cause for cause in tally["fault_causes"])
    for command in ("rollout", "sweep"):
        assert "2 broke off, and are left out of the rate" in " ".join(
            shell.run(command, *words).stdout.split()
        )
    recorded = shell.json("record", *words[1:], "--out", tmp_path / "data")
    assert (recorded["episodes"], recorded["faults"], len(surefoot.read(tmp_path / "data"))) == (6, 2, 6)


@pytest.fixture
def stored(recordings, tmp_path):
    """Writes two episodes that name this environment."""

    def write(env, **changes):
        episodes = (replace(e, origin=Origin(env=env), **changes) for e in recordings.items[:2])
        surefoot.write(recordings.holding(episodes), tmp_path / "data", overwrite=True)
        return tmp_path / "data"

    return write


@pytest.mark.parametrize("say", ["trust", "--env"])
def test_replay_imports_only_what_the_user_has_named(stored, shell, tmp_path, monkeypatch, say):
    module = f"stranger_{say.strip('-')}"
    (tmp_path / f"{module}.py").write_text(STRANGER.replace("Stranger", module))
    monkeypatch.syspath_prepend(tmp_path)
    data = stored(env := f"{module}:{module}-v0")
    assert "surefoot trust" in shell.refusal("replay", data)
    assert module not in sys.modules
    if say == "trust":
        shell.json("trust", module)
    else:
        shell.json("record", "--env", env, "--episodes", 1, "--out", tmp_path / "own")
        del sys.modules[module], gym.registry[f"{module}-v0"]
    assert shell.json("replay", data)["mismatches"] == 0


@pytest.mark.parametrize("env", ["surefoot/Robot-v0", "surefoot/Robot", "surefoot:surefoot/Robot-v0"])
def test_replay_never_moves_a_robot(stored, shell, env):
    assert "cannot be replayed" in shell.refusal("replay", stored(env))


def test_stored_cases_import_nothing_unasked(shell, tmp_path):
    cases = [case.but(env="unheard_of:Maze-v0") for case in surefoot.cases(tasks=["snake"])[:2]]
    (file := tmp_path / "cases.jsonl").write_text("\n".join(case.model_dump_json() for case in cases))
    assert "surefoot trust" in shell.refusal("record", "--cases", file, "--out", tmp_path / "out")


def test_replay_exits_1_on_a_mismatch(stored, shell):
    result = shell.run("replay", stored("surefoot/Slalom-v0", seed=5), "--json")
    assert (result.exit_code, '"mismatches": 2' in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("typed", "offered"), [("surefoot ro", "rollout"), ("surefoot train --res", "--resume")]
)
def test_the_shell_completes_commands_and_flags(typed, offered):
    asked = {"_SUREFOOT_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert CliRunner().invoke(main, env=asked, prog_name="surefoot").stdout.split() == [offered]


def test_a_name_cannot_command_the_terminal(shell, tmp_path):
    (log := tmp_path / "log.csv").write_text("episode,observation\x1b[2j,action\n" + "0,1,2\n0,2,1\n" * 9)
    shown = shell.run("inspect", log).stdout + shell.refusal("inspect", log, "--action-column", "other")
    assert ("observation[2j" in shown, "\x1b" in shown) == (True, False)
