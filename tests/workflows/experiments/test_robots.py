import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.base.folders import new_folder, open_folder
from surefoot.tasks.slalom.env import Slalom
from surefoot.workflows.experiments.checking import checked_inputs
from surefoot.workflows.experiments.declaration import Declaration
from surefoot.workflows.experiments.steps import Receipt, Steps
from surefoot.workflows.experiments.working import files_of, make_elsewhere

pytestmark = pytest.mark.usefixtures("single_thread")

TESTS, SEED = 20, 5
DECLARED = f"""
primary = ["td", "mc"]
seeds = [17, 29]
policy = {{ head = "kernel", horizon = 12 }}
play = {{ seed = {SEED}, candidates = 4 }}
arms = {{ steps = 20, batch_questions = 32 }}
conditions.mc = {{ td_weight = 0 }}
conditions.td = {{ td_n_step = 2, target_update_every = 5 }}

[env]
id = "surefoot/Slalom-v0"
arguments = {{ gust = 0.1 }}
episodes = 30
test_episodes = {TESTS}
demonstrations = 12
"""
HERE = {"device": "cpu", "workers": 1}


class Arm(Slalom):
    metadata = Slalom.metadata | {"hardware": True}

    def reset(self, **_):
        raise AssertionError("It must never move.")


class Untaught(Slalom):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        del self.teacher


gym.register("ExperimentArm-v0", Arm, max_episode_steps=50)
gym.register("ExperimentUntaught-v0", Untaught, max_episode_steps=50)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    file = tmp_path_factory.mktemp("robot") / "declared.toml"
    file.write_text(DECLARED)
    return file


@pytest.fixture(scope="module")
def summary(file):
    return surefoot.experiment(file, file.parent / "out", **HERE)


@pytest.fixture
def out(file, summary, tmp_path):
    """A copy of the finished experiment."""
    return shutil.copytree(file.parent / "out", tmp_path / "out")


def test_each_arm_plays_the_test_seeds_and_is_paired_with_its_control(summary, out, gusty):
    won = {}
    for arm in ("mc-17", "td-17", "mc-29", "td-29"):
        again = surefoot.rollout(out / arm / "model", gusty, TESTS, seed=SEED, workers=1)
        assert np.array_equal(again.played.actions, surefoot.read(out / arm / "episodes").actions)
        assert again.agent.playing.candidates == 4
        won[arm] = again.success_rate
    leads = [won[f"td-{seed}"] - won[f"mc-{seed}"] for seed in (17, 29)]
    assert any(leads)
    assert summary.primary.against_control.by_seed == pytest.approx(leads)
    assert [(row.name, row.cases) for row in summary.play] == [
        ("policy", TESTS),
        ("mc", TESTS),
        ("td", TESTS),
    ]
    alone = surefoot.rollout(out / "policy/model", gusty, TESTS, seed=SEED, workers=1).success_rate
    assert summary.primary.against_random.by_seed == pytest.approx(
        [won["td-17"] - alone, won["td-29"] - alone]
    )
    costs = {cost.step: (cost.target_refreshes, cost.target_inferences > 0) for cost in summary.costs}
    assert (summary.complete, costs["mc-17"], costs["td-17"]) == (True, (0, False), (4, True))


def test_the_odds_are_scored_on_episodes_that_no_arm_learnt_from(summary, out):
    rows = {row.name: row for row in summary.forecasts}
    choosers = [surefoot.load(out / f"td-{seed}/model").chooser for seed in (17, 29)]
    scores = [surefoot.score(chooser, out / "policy/episodes") for chooser in choosers]
    assert (scores[0].episodes, scores[0].left_out) == (TESTS, 30)
    assert rows["td"].brier.by_seed == pytest.approx([score.brier for score in scores])
    assert rows["constant"].brier.mean == pytest.approx(scores[0].prior_brier)


def test_it_replays_and_is_reported(out, shell):
    replayed = shell.json("replay", out, "--workers", 1)
    assert (replayed["episodes"], replayed["mismatches"]) == (12 + 30 + 5 * TESTS, 0)
    shown, page = shell.run("summarize", out).stdout, (out / "report.html").read_text()
    assert "Success on test" in shown
    assert "by game" not in shown
    assert [title in page for title in ("Stated odds", "Watch it play", "By game")] == [True, True, False]


def test_an_unfinished_run_resumes_to_the_same_result(file, summary, out):
    shutil.rmtree(out / "td-29")
    partial = surefoot.summarize(out)
    assert (partial.missing, partial.seeds) == (("td-29",), (17,))
    assert surefoot.experiment(file, out, **HERE).forecasts == summary.forecasts
    assert surefoot.summarize(out).play == summary.play
    for step in Steps(out).names:
        shutil.rmtree(out / step)
    assert surefoot.summarize(out).play == ()


def test_an_arm_needs_only_the_steps_that_it_names(out):
    inputs = list(Steps(out).inputs("td-17"))
    files = make_elsewhere(files_of(out, inputs), (), "cpu", "td-17")[1]
    assert inputs == ["plan", "policy"]
    assert files["forecasts.safetensors"] == (out / "td-17/forecasts.safetensors").read_bytes()


def test_an_arm_with_other_batches_is_refused(out):
    with new_folder(out / "td-17", "step", open_folder(out / "td-17", "step", Receipt), True) as draft:
        shutil.copytree(out / "td-29", draft, dirs_exist_ok=True)
    with pytest.raises(SurefootError, match="mc-17 and td-17 differ in their batches"):
        surefoot.summarize(out)


def test_a_baseline_must_have_met_the_same_environment_and_seeds(out, gusty, slalom):
    def row(env, seed):
        played = surefoot.rollout(out / "policy/model", env, TESTS, seed=seed, horizon=4, workers=1)
        return surefoot.summarize(out, {"short": played.played}).play[-1], played.success_rate

    found, rate = row(gusty, SEED)
    assert (found.name, found.success.mean) == ("short", pytest.approx(rate))
    hurried = surefoot.Environment(gusty.id, gusty.arguments, deadline=30)
    for env, seed in ((gusty, SEED + 1), (slalom, SEED), (hurried, SEED)):
        with pytest.raises(SurefootError, match="differs in its cases"):
            row(env, seed)


def test_recordings_replace_the_teacher_and_a_discount_states_no_odds(out, tmp_path):
    recorded, file = surefoot.read(out / "teacher/episodes"), tmp_path / "own.toml"
    surefoot.write(recorded, tmp_path / "log")
    declared = DECLARED.replace("demonstrations = 12", 'recordings = "log"').replace("[17, 29]", "[17]")
    file.write_text(
        declared.replace("td_weight = 0", "discount = 0.99").replace("candidates = 4", "spread = 0.2")
    )
    summary = surefoot.experiment(file, tmp_path / "own", **HERE)
    assert [cost.step for cost in summary.costs] == ["policy", "mc-17", "td-17"]
    assert [(row.name, row.brier_against_control) for row in summary.forecasts] == [
        ("constant", None),
        ("td", None),
    ]
    playing = surefoot.load(tmp_path / "own/td-17/model").playing
    assert (playing.candidates, playing.spread, playing.spread_on_hardware) == (16, 0.2, False)

    assert surefoot.experiment(file, tmp_path / "own", **HERE) == summary
    surefoot.write(recorded.holding(recorded.items[1:]), tmp_path / "log", overwrite=True)
    with pytest.raises(SurefootError, match="other cases or recordings"):
        surefoot.experiment(file, tmp_path / "own", **HERE)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("surefoot/Slalom-v0", "ExperimentArm-v0", "is hardware"),
        ("surefoot/Slalom-v0", "ExperimentUntaught-v0", "as env.recordings"),
        ("gust =", "gusts =", "Cannot make the environment"),
        ("demonstrations = 12", 'recordings = "none"', "does not exist"),
        ("episodes = 30", 'recordings = "log"', "Leave one out"),
        ("candidates = 4", "epsilon = 0.1", "play.epsilon is for a game"),
        ("seeds =", "states = 3\nseeds =", "states is for a game"),
        ("horizon = 12", "horizons = 12", "but not horizons"),
        ("td_weight = 0", "discount = 2", "mc-17: discount"),
        ("td_weight = 0", "head_lr = 0.1", "mc-17: head_lr"),
    ],
)
def test_a_bad_declaration_is_refused_before_anything_is_written(file, shell, tmp_path, old, new, fault):
    file.with_name("bad.toml").write_text(DECLARED.replace(old, new))
    assert fault in shell.refusal("experiment", file.with_name("bad.toml"), "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_shipped_slalom_is_sound():
    folder = Path(__file__).parents[3] / "experiments"
    assert checked_inputs(Declaration.read(folder / "slalom.toml"), folder) == ((), None)
