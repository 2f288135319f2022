"""The whole cycle from the command line, on all three games and with both backbones."""

import subprocess
import sys

import pytest

import surefoot

pytestmark = pytest.mark.usefixtures("single_thread")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("backbone", ["compact", "small"])
def test_two_turns_of_the_cycle(shell, here, backbone):
    assert shell.json("cases", "--out", "all.jsonl")["cases"] == 228
    quick = [c for c in surefoot.read_cases("all.jsonl") if c.scenario in ("maze8", "snake8", "doom_basic")]
    surefoot.write_cases(
        [c for c in quick if c.id.endswith("000") and c.split in ("train", "dev", "test")], "few.jsonl"
    )
    play = ["--cases", "few.jsonl", "--env-batch", 1, "--workers", 1, "--seed", 17]
    train = ["--steps", 2, "--eval-every", 2, "--batch-questions", 6, "--device", "cpu"]

    assert shell.json("record", *play, "--out", "teacher")["episodes"] == 9
    assert (
        shell.json("train", "--input", "teacher", "--output-dir", "policy", "--backbone", backbone, *train)[
            "stage"
        ]
        == "sft"
    )
    shell.json("rollout", "policy", *play, "--out", "first")
    counts = shell.json("questions", "first", "--retain", "teacher", "--out", "questions")
    assert shell.json("train", "--input", "questions", "--validate-only") == {"stage": "critic", **counts}
    flags = (
        "--input questions --td-episodes first --init-checkpoint policy --stage critic "
        "--td-n-step 3 --td-weight 0.5 --target-update-every 1 --balance task --retention-fraction 0.25 "
        "--microbatch-questions 4 --max-microbatch-tokens 32768 --max-length 8192 --backbone-lr 2e-5 "
        "--head-lr 2e-4 --weight-decay 0.01 --precision fp32 --seed 29 "
        "--loss paired_brier_pg --output-dir critic"
    )
    run = shell.json("train", *flags.split(), *train, *["--gradient-checkpointing"] * (backbone == "small"))
    assert (run["backbone"], run["target_refreshes"], run["selected_step"] in (0, 2)) == (backbone, 2, True)
    assert shell.json("score", "critic", "first").keys() >= {"brier", "nll", "ece", "prior_brier"}
    shell.json("attach", "policy", "critic", "--out", "forecasting")
    assert surefoot.load("forecasting").valid_forecaster

    second = shell.json(
        "rollout",
        "critic",
        *play,
        "--split",
        "train",
        "--controller",
        "q_greedy",
        "--epsilon",
        0.15,
        "--out",
        "second",
    )
    assert second["interval"][0] <= second["success_rate"] <= second["interval"][1]
    assert shell.json("replay", "second", "--workers", 1)["mismatches"] == 0
    shell.json("questions", "second", "--retain", "questions", "--out", "more")
    assert (
        shell.json("train", "--input", "more", "--init-checkpoint", "critic", "--output-dir", "next", *train)[
            "selected_step"
        ]
        == 2
    )
    bundle = {"config.json", "best.safetensors", "manifest.json"}
    bundle |= {"backbone_config", "tokenizer"} if backbone == "small" else set()
    assert {path.name for path in (here / "next").iterdir()} == bundle
    assert not list(here.glob("_vizdoom*"))


@pytest.fixture(scope="module")
def files(cohort, games_played, game_policy, game_critic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    surefoot.write_cases(cohort, folder / "cases")
    surefoot.write(games_played, folder / "played")
    surefoot.write(surefoot.record("surefoot/Slalom-v0", 2), folder / "robot")
    return {"POLICY": game_policy, "CRITIC": game_critic} | {
        path.name.upper(): path for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("cases --out CASES", "--overwrite"),
        ("cases --out new --count 9", "Name it with --env"),
        ("cases --out new --task chess", "Choose tasks from"),
        ("record --cases CASES --episodes 3 --out new", "--episodes does not go with --cases"),
        ("record --cases CASES --epsilon 2 --out new", "epsilon: Input should be less than or equal to 1"),
        ("record --env surefoot/Maze-v0 --episodes 3 --dagger 1 --out new", "--dagger is for a robot's"),
        ("record --cases missing --out new", "No such file"),
        ("rollout POLICY --cases CASES --split tests --out new", "No case is in the split 'tests'"),
        ("rollout POLICY --cases CASES --env-batch 0 --out new", "at least 1"),
        ("rollout POLICY --cases CASES --out PLAYED", "--overwrite"),
        ("rollout POLICY --env surefoot/Slalom-v0", "Slalom-v0 is no game"),
        ("rollout PLAYED --cases CASES", "'agent' is needed"),
        ("questions ROBOT --out new", "not a game's episode"),
        ("train --input PLAYED", "Give --output-dir"),
        ("train --input PLAYED --output-dir new --horizon 4", "--horizon is for a robot's"),
        ("train --input ROBOT --output-dir new --stage sft", "--stage is for games"),
        ("train --input PLAYED --validate-only --td-weight 1.5", "td_weight"),
        ("train --input PLAYED --validate-only --batch-questions 1", "Raise --batch-questions"),
        ("train --input PLAYED --output-dir new --precision bf16", "need a text --backbone"),
        (
            "train --input PLAYED --output-dir new --init-checkpoint POLICY --backbone small",
            "has the backbone compact",
        ),
        ("train --input PLAYED --output-dir new --backbone small --max-length 9", "raise --max-length"),
        ("train --input PLAYED --output-dir new --device abacus", "not available"),
        ("score POLICY PLAYED", "--stage critic"),
        ("score CRITIC ROBOT", "not played on a game's case"),
        ("summarize PLAYED", "not an experiment's folder"),
        ("replay missing", "does not exist"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(shell, files, here, line, fault):
    assert fault in shell.refusal(*(files.get(word, word) for word in line.split()))
    assert not list(here.iterdir())


def test_making_cases_recording_and_replaying_need_no_torch():
    program = (
        "import sys, surefoot, surefoot.cli;"
        "played = surefoot.record(cases=surefoot.cases(tasks=['snake'])[:3]);"
        "print(surefoot.replay(played).mismatches, {'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0 set()\n"
