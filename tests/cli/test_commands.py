import subprocess
import sys

import pytest

import surefoot

SLALOM = "--env", "surefoot/Slalom-v0"
GUSTY = *SLALOM, "--env-arg", "gust=0.1"


@pytest.fixture(scope="module")
def runs(shell, tmp_path_factory):
    """A folder with recordings, an agent, its rollouts and a critic, each made by its command."""
    folder = tmp_path_factory.mktemp("runs")
    assert shell.json("record", *SLALOM, "--episodes", 20, "--out", folder / "data")["episodes"] == 20
    assert shell.json("fit", folder / "data", "--horizon", 8, "--out", folder / "agent")["horizon"] == 8
    shell.json("rollout", folder / "agent", *GUSTY, "--episodes", 60, "--out", folder / "rollouts")
    trained = shell.json(
        "train", "--input", folder / "rollouts", "--output-dir", folder / "critic", "--steps", 40
    )
    assert 0 <= trained["selected_step"] <= 40
    return folder


@pytest.fixture
def inside(runs, monkeypatch):
    monkeypatch.chdir(runs)
    return runs


def test_inspect_counts_what_rollout_played(shell, inside):
    played, seen = shell.json("rollout", "agent", *GUSTY, "--episodes", 60), shell.json("inspect", "rollouts")
    assert (seen["episodes"], seen["observation_dim"], seen["action_dim"]) == (60, 2, 2)
    assert seen["successes"] / 60 == played["success_rate"]
    assert played["interval"][0] < played["success_rate"] < played["interval"][1]


def test_sweep_plays_the_seeds_of_rollout(shell, inside):
    rows = shell.json(
        "sweep", "agent", *GUSTY, "--episodes", 60, "--horizon", "8, 12", "--executor", "commit,track"
    )["rows"]
    assert [(r["executor"], r["horizon"]) for r in rows] == [
        ("commit", 8),
        ("commit", 12),
        ("track", 8),
        ("track", 12),
    ]
    assert rows[0]["success_rate"] == surefoot.read("rollouts").succeeded.mean()
    assert all(r["difference_interval"][0] <= r["difference"] <= r["difference_interval"][1] for r in rows)


def test_attach_gives_a_critic_either_role(shell, inside, tmp_path):
    shell.json("attach", "agent", "critic", "--out", tmp_path / "forecasts")
    shell.json("attach", "agent", "critic", "--out", tmp_path / "chooses", "--choose")
    assert surefoot.load(tmp_path / "forecasts").valid_forecaster
    assert surefoot.load(tmp_path / "chooses").playing.candidates == 16
    assert "another agent" in shell.refusal(
        "attach", tmp_path / "chooses", "critic", "--out", tmp_path / "both"
    )


def test_a_games_episodes_are_not_taken_for_a_robots(shell, tmp_path):
    shell.json("cases", "--task", "snake", "--out", tmp_path / "cases.jsonl")
    shell.json("record", "--cases", tmp_path / "cases.jsonl", "--split", "dev", "--out", tmp_path / "games")
    assert shell.json("inspect", tmp_path / "games")["actions"] == "moves"
    assert "for a robot's recordings" in shell.refusal(
        "fit", tmp_path / "games", "--bandwidth", 0.1, "--out", tmp_path / "agent"
    )
    assert "game's episodes" in shell.refusal("advise", tmp_path / "games")


def test_score_and_validate_only(shell, inside):
    assert {"brier", "nll", "ece", "prior_brier"} <= set(shell.json("score", "critic", "rollouts"))
    assert shell.json("train", "--input", "rollouts", "--validate-only")["episodes"] == 60


def test_improve_reads_rollouts_with_no_environment(shell, inside, tmp_path):
    result = shell.json("improve", "agent", "--rollouts", "rollouts", "--out", tmp_path / "better")
    assert (result["episodes_used"], result["improved"]) == (60, None)
    assert surefoot.load(tmp_path / "better").valid_forecaster


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("inspect", "data"), "rates: they explain"),
        (("advise", "data", "--latency", 0.3), "n_action_steps=6"),
        (("rollout", "agent", *SLALOM, "--episodes", 5), "5 episodes, commit at a horizon of 8"),
        (("sweep", "agent", *SLALOM, "--episodes", 5, "--horizon", "4,8"), "Against the best"),
        (("score", "critic", "rollouts"), "for a constant"),
    ],
)
def test_commands_speak_to_people_too(shell, inside, words, expected):
    assert expected in shell.run(*words).stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("inspect", "nowhere"), "nowhere does not exist"),
        (("fit", "data", "--out", "agent"), "--overwrite"),
        (("fit", "data", "--out", "new", "--preset", "pusht"), "observations of 5"),
        (("fit", "data", "--out", "new", "--bandwidth", -1), "bandwidth"),
        (("fit", "data", "--out", "new", "--head", "flow", "--device", "abacus"), "abacus"),
        (("rollout", "data", *SLALOM), "'agent' is needed"),
        (("rollout", "agent"), "--env"),
        (("rollout", "agent", "--env", "Nowhere-v0"), "Nowhere"),
        (("rollout", "agent", *SLALOM, "--env-arg", "gust"), "KEY=VALUE"),
        (("rollout", "agent", *SLALOM, "--env-arg", "wind=1"), "wind"),
        (("rollout", "agent", *SLALOM, "--episodes", 0), "at least 1"),
        (("rollout", "agent", *SLALOM, "--horizon", 99), "longer than"),
        (("rollout", "agent", *SLALOM, "--executor", "hold"), "--route-tags"),
        (("sweep", "agent", *SLALOM, "--horizon", "1,x"), "whole numbers"),
        (("train", "--input", "data", "--output-dir", "new"), "both kinds"),
        (("train", "--input", "rollouts", "--output-dir", "new", "--td-weight", 2), "td_weight"),
        (("improve", "agent", "--out", "new"), "--budget"),
        (("advise", "data", "--room", 0), "positive"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(shell, inside, words, cause):
    before = set(inside.iterdir())
    assert cause in shell.refusal(*words)
    assert set(inside.iterdir()) == before


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import surefoot.cli", {"torch", "numba"}),
        ("import surefoot; surefoot.rollout('agent', 'surefoot/Slalom-v0', 1)", {"torch"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(inside, code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not unwanted & set(loaded.split())
