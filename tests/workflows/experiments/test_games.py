import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import surefoot
from surefoot import SurefootError
from surefoot.base.claims import LOCK
from surefoot.base.folders import new_folder, open_folder
from surefoot.critics.games.settings import GameTraining
from surefoot.workflows.experiments.declaration import Declaration
from surefoot.workflows.experiments.steps import Receipt

pytestmark = pytest.mark.usefixtures("single_thread")

DECLARED = """
primary = ["td", "mc"]
seeds = [17, 29]
cases.file = "cases.jsonl"
play = { epsilon = 0.3, splits = ["test"] }
training = { steps = 12, eval_every = 6, batch_questions = 24, learning_rate = 0.005 }
conditions.mc = { td_weight = 0 }
conditions.td = { td_weight = 1, td_n_step = 2, target_update_every = 5 }
"""
SHIPPED = sorted((Path(__file__).parents[3] / "experiments").glob("*.toml"))
HERE = {"device": "cpu", "workers": 1}


@pytest.fixture(scope="module")
def file(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    surefoot.write_cases(
        [c for i, c in enumerate(cohort) if c.split == "test" or i % 4 == 0], folder / "cases.jsonl"
    )
    (folder / "declared.toml").write_text(DECLARED)
    return folder / "declared.toml"


@pytest.fixture(scope="module")
def summary(file):
    return surefoot.experiment(file, file.parent / "out", **HERE)


@pytest.fixture
def out(file, summary, tmp_path):
    """A copy of the finished experiment."""
    return shutil.copytree(file.parent / "out", tmp_path / "out")


def success(folder):
    """On test, with games weighing equally."""
    test = [episode for episode in surefoot.read(folder / "episodes") if episode.case.split == "test"]
    return np.mean(
        [np.mean([e.outcome == "success" for e in test if e.case.task == t]) for t in ("maze", "snake")]
    )


def test_the_summary_pairs_each_arm_with_the_control_of_its_seed(summary, out):
    assert (summary.complete, summary.seeds, summary.primary.name, summary.control) == (
        True,
        (17, 29),
        "td",
        "mc",
    )
    leads = [success(out / f"td-{seed}") - success(out / f"mc-{seed}") for seed in (17, 29)]
    assert summary.primary.against_control.by_seed == pytest.approx(leads)
    assert any(leads)
    assert "too few" in summary.verdict
    unmoved = [cost for cost in summary.costs if "-" in cost.step and cost.selected_step == 0]
    assert (f"{len(unmoved)} of the 4 arms kept update 0" in summary.verdict) == bool(unmoved)
    assert {(row.by, row.group) for row in summary.play} >= {
        ("game", "maze"),
        ("scenario", "snake8"),
        ("size", "maze 8x8"),
    }
    costs = {cost.step: (cost.target_refreshes, cost.target_inferences > 0) for cost in summary.costs}
    assert (costs["mc-17"], costs["td-17"]) == ((0, False), (3, True))


def test_the_summarys_scores_are_those_of_score(summary, out):
    rows = {row.name: row for row in summary.forecasts if row.split == "test"}
    scores = [surefoot.score(out / f"td-{seed}/model", out / "critic/questions") for seed in (17, 29)]
    assert rows["td"].brier.by_seed == pytest.approx([score.brier for score in scores])
    assert rows["constant"].brier.mean == pytest.approx(scores[0].prior_brier)


def test_every_episode_replays(out, shell):
    result = shell.json("replay", out, "--workers", 1)
    assert (result["episodes"], result["mismatches"]) == (
        sum(len(surefoot.read(p)) for p in out.glob("*/episodes")),
        0,
    )


def test_a_killed_run_resumes_to_the_same_result(file, summary, tmp_path):
    command = [
        sys.executable,
        "-m",
        "surefoot",
        "experiment",
        file,
        "--out",
        tmp_path,
        "--workers=1",
        "--device=cpu",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert any("Finished mc-17" in line for line in run.stderr)
        run.kill()
    partial, written = surefoot.summarize(tmp_path), (tmp_path / "mc-17/manifest.json").stat().st_mtime_ns
    assert (partial.complete, partial.missing[-1]) == (False, "td-29")
    assert partial.verdict.startswith("No verdict")
    resumed = surefoot.experiment(file, tmp_path, **HERE)
    assert (resumed.complete, resumed.play, resumed.forecasts) == (True, summary.play, summary.forecasts)
    assert (tmp_path / "mc-17/manifest.json").stat().st_mtime_ns == written
    assert not list(tmp_path.glob("*unfinished*"))


def test_a_declaration_cannot_change_once_it_has_started(file, out):
    swapped = file.with_name("swapped.toml")
    swapped.write_text(DECLARED.replace('["td", "mc"]', '["mc", "td"]').replace("[17, 29]", "[5]"))
    with pytest.raises(SurefootError, match="declared otherwise"):
        surefoot.experiment(swapped, out, **HERE)
    assert surefoot.experiment(swapped, out, overwrite=True, **HERE).control == "td"
    assert not (out / "mc-17").exists()


def test_a_folder_that_is_in_use_or_not_ours_is_left_alone(file, out):
    with FileLock(out / LOCK), pytest.raises(SurefootError, match="Another run"):
        surefoot.experiment(file, out, **HERE)
    with pytest.raises(SurefootError, match="not an experiment's folder"):
        surefoot.experiment(file, out.parent, overwrite=True, **HERE)
    assert list(out.parent.iterdir()) == [out]


def rebuild(step, change):
    """Alter a step, and give it a manifest that fits."""
    with new_folder(step, "step", open_folder(step, "step", Receipt), overwrite=True) as draft:
        shutil.copytree(step, draft, dirs_exist_ok=True)
        change(draft)


@pytest.mark.parametrize(("what", "start", "seed"), [("start", None, 17), ("batches", "critic/model", 18)])
def test_arms_with_another_start_or_other_batches_are_refused(out, what, start, seed):
    flags = {"init_checkpoint": start and out / start, "steps": 12, "batch_questions": 24, "seed": seed}
    model = surefoot.train(out / "critic/questions", device="cpu", **flags).critic
    rebuild(out / "td-17", lambda draft: model.save(draft / "model", overwrite=True))
    with pytest.raises(SurefootError, match=f"mc-17 and td-17 differ in their {what}"):
        surefoot.summarize(out)


def test_an_arm_with_other_cases_is_refused(out):
    played = surefoot.read(out / "td-17/episodes")
    rebuild(
        out / "td-17",
        lambda draft: surefoot.write(played.holding(played.items[1:]), draft / "episodes", True),
    )
    with pytest.raises(SurefootError, match=f"differs in its cases.*{played[0].name}"):
        surefoot.summarize(out)


def test_an_altered_checkpoint_or_plan_is_caught(file, out):
    policy = surefoot.load_critic(out / "policy/model")
    policy.save(out / "critic/model", overwrite=True)
    with pytest.raises(SurefootError, match="damaged or altered"):
        surefoot.summarize(out)
    shutil.copytree(file.parent / "out/critic", out / "critic", dirs_exist_ok=True)
    rebuild(out / "critic", lambda draft: policy.save(draft / "model", overwrite=True))
    with pytest.raises(SurefootError, match="not made from the critic"):
        surefoot.experiment(file, out, **HERE)
    plan = out / "plan/config.json"
    plan.write_text(plan.read_text().replace('"td"', '"mc"', 1))
    with pytest.raises(SurefootError, match="damaged or altered"):
        surefoot.summarize(out)


def test_a_baseline_gets_rows_of_its_own(out, shell):
    rows = shell.json("summarize", out, "--baseline", f"again={out / 'teacher/episodes'}")["play"]
    again, teacher = (
        [row["success"] for row in rows if row["name"] == name] for name in ("again", "teacher")
    )
    assert again == teacher != []
    assert "by scenario" in shell.run("summarize", out).stdout
    assert "NAME=DATA" in shell.refusal("summarize", out, "--baseline", "again")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('["td", "mc"]', '["td", "other"]', "primary must name two"),
        ("[17, 29]", "[17, 17]", "seeds must differ"),
        ("td_weight = 0", "steps = 5", "conditions.mc may set"),
        ("td_weight = 1", "td_weight = 2", "td-17: td_weight"),
        ("eval_every", "eval_evry", "eval_evry"),
        ('["test"]', '["dev"]', "must hold test"),
        ("epsilon = 0.3", "spread = 0.3", "play.spread is for a robot's task"),
        ("td_weight = 0", "discount = 0.9", "mc-17: discount"),
        ("cases.file", 'env.id = "surefoot/Maze-v0"\ncases.file', "leave one out"),
        ("cases.jsonl", "none.jsonl", "No such file"),
        ("seeds =", "seeds", "not a TOML file"),
        ("batch_questions = 24", "batch_questions = 3", "Raise --batch-questions"),
    ],
)
def test_a_bad_declaration_is_refused_before_anything_is_written(file, shell, tmp_path, old, new, fault):
    file.with_name("bad.toml").write_text(DECLARED.replace(old, new))
    assert fault in shell.refusal("experiment", file.with_name("bad.toml"), "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_game_is_declared_by_its_environment_as_a_robot_is(tmp_path):
    env = 'env = { id = "surefoot/Snake-v0", arguments.deadline = 20, episodes = 6, test_episodes = 5 }'
    declared = DECLARED.replace('cases.file = "cases.jsonl"', env).replace("[17, 29]", "[17]")
    (tmp_path / "snake.toml").write_text(declared)
    summary = surefoot.experiment(tmp_path / "snake.toml", tmp_path / "out", **HERE)
    cases = surefoot.read_cases(tmp_path / "out/plan/cases.jsonl")
    assert Counter(case.split for case in cases) == {"train": 6, "dev": 2, "calibration": 2, "test": 5}
    assert all((case.task, case.arguments) == ("snake", {"deadline": 20}) for case in cases)
    assert (summary.complete, summary.primary.cases) == (True, 5)
    played = surefoot.read(tmp_path / "out/td-17/episodes")
    assert summary.primary.success.mean == pytest.approx(played.succeeded.mean())


@pytest.mark.parametrize("shipped", [p for p in SHIPPED if p.stem != "slalom"], ids=lambda path: path.stem)
def test_the_shipped_games_declare_the_same_comparison(shipped):
    declared = Declaration.read(shipped)
    assert all(
        GameTraining.resolve(declared.flags(arm, game=True), None, False) for arm in declared.arm_names
    )
    assert declared.primary == ("mix_n3", "mc")
    assert declared.conditions["mix_n3"] == {"td_n_step": 3, "td_weight": 0.5}
