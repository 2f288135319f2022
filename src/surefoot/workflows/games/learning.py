"""Training a game model on questions, judging it, and giving it to an agent."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefoot.analysis.forecasts import Truth
from surefoot.analysis.stated import Stated
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.control.games.agent import GameAgent, as_game_agent
from surefoot.critics.games.dataset import QuestionSet
from surefoot.critics.games.fitting import Fitting
from surefoot.critics.games.model import GameModel, load_game_model
from surefoot.critics.games.questions import Booleans
from surefoot.critics.games.validation import check_episodes
from surefoot.episodes.model import Episode
from surefoot.episodes.origins import SPLITS
from surefoot.workflows.games.questions import AnyQuestions, as_questions
from surefoot.workflows.inputs import AnyData, as_episodes, read_for_critic
from surefoot.workflows.scoring import Score


@dataclass(frozen=True)
class GameRun:
    selected_step: int
    steps: int
    stage: str
    backbone: str
    development_nll: dict[int, float]  # by step, weighted by task and role
    target_refreshes: int
    target_inferences: int
    td_residual: float | None
    seconds: float
    target_seconds: float  # the part of them spent in the target network
    model: GameModel = field(repr=False)


def train_game_model(
    data: AnyQuestions,
    *,
    init_checkpoint: Location | None = None,
    td_episodes: AnyData | None = None,
    device: str = "auto",
    **training: Any,
) -> GameRun:
    """Train on a question dataset, or on games' episodes. Other keywords are the fields of `GameTraining`.

    The stage is sft for a teacher's episodes with no `init_checkpoint`, and otherwise critic.
    """
    fitting = Fitting(_traced(data, td_episodes), training, init_checkpoint, device)
    started = time.perf_counter()
    trained = fitting.run()
    return GameRun(
        selected_step=trained.selected_step,
        steps=fitting.training.steps,
        stage=fitting.training.stage,
        backbone=fitting.training.backbone,
        development_nll=trained.development_nll,
        target_refreshes=len(trained.target_refreshes),
        target_inferences=trained.target_inferences,
        td_residual=trained.td_residual,
        seconds=time.perf_counter() - started,
        target_seconds=trained.target_seconds,
        model=trained.critic,
    )


def validate_questions(
    data: AnyQuestions,
    *,
    init_checkpoint: Location | None = None,
    td_episodes: AnyData | None = None,
    **training: Any,
) -> dict[str, Any]:
    """Make every check that `train_game_model` makes before it builds a model, and count the questions."""
    questions = _traced(data, td_episodes)
    return {
        "stage": Fitting(questions, training, init_checkpoint, "cpu").training.stage,
        **questions.counts(),
    }


def score_game_model(
    model: GameModel | Location, data: AnyQuestions, splits: Sequence[str] = (), device: str = "cpu"
) -> Score:
    """Judge a critic on the real outcomes of some splits (by default, test), with tasks weighing equally.

    Episodes on a layout that it has learnt from are left out.
    """
    model, splits, given = _as_critic(model, device), splits or ("test",), read_for_critic(data)
    given = given.played if isinstance(given, QuestionSet) else given
    if unknown := [split for split in splits if split not in SPLITS]:
        raise SurefootError(f"There is no split {unknown[0]!r}. Choose from {', '.join(SPLITS)}.")
    seen, known = set(model.settings.seen), [episode for episode in given if episode.outcome.known]
    chosen = [episode for episode in given if episode.case.split in splits]
    if not (fresh := [e for e in known if e.case.split in splits and e.case.place not in seen]):
        raise SurefootError(
            f"{given.source} has no finished {' or '.join(splits)} episode on a layout that the model has "
            "not learnt from. Choose another --split, or play other cases."
        )
    check_episodes(given.holding(fresh))
    truth, stated, baselines = truth_of(fresh), forecast(model, fresh), model.settings.baselines
    brier, simple = truth.brier(stated), (truth.constant(baselines), truth.by_time(baselines))
    prior_brier, time_brier = (truth.brier(each).mean for each in simple)
    return Score(
        episodes=len(fresh),
        decisions=len(stated),
        brier=brier.mean,
        brier_interval=brier.interval,
        nll=truth.nll(stated).mean,
        ece=truth.ece(stated),
        prior_brier=prior_brier,
        time_brier=time_brier,
        gap_interval=truth.brier(stated, simple[time_brier < prior_brier]).interval,
        left_out=len(chosen) - len(fresh),
        stated=Stated(
            fresh, stated, np.repeat(np.arange(len(fresh)), [len(e) for e in fresh]), source=given.source
        ),
    )


def attach_game_model(
    agent: GameAgent | Location,
    model: GameModel | Location,
    *,
    choose: bool = False,
    controller: str | None = None,
    epsilon: float | None = None,
) -> GameAgent:
    """The agent with the critic as its forecaster or, with `choose`, playing the critic's best moves."""
    agent, model = as_game_agent(agent), _as_critic(model, "cpu")
    if choose:
        return GameAgent(model, agent.playing.but(controller=controller or "q_greedy", epsilon=epsilon))
    agent = agent.but(controller=controller, epsilon=epsilon)
    if model.settings.policy != agent.identity:
        raise SurefootError(
            "This critic cannot forecast for this agent: it learnt from another policy's episodes. Give the "
            "model, --controller and --epsilon that played them, or add --choose."
        )
    return replace(agent, forecaster=model)


def forecast(model: GameModel, episodes: Sequence[Episode]) -> Array:
    """The probability of success that the model states for each move that was played."""
    for views in {episode.case.task: episode.views for episode in episodes if episode.views}.values():
        model.settings.require_known(views)
    questions = Booleans.of(episodes)
    return questions.answer(model, questions.played)


def truth_of(episodes: Sequence[Episode]) -> Truth:
    questions, layouts = Booleans.of(episodes), np.array([episode.case.layout for episode in episodes])
    clusters = np.unique(layouts, return_inverse=True)[1][questions.owners]
    return Truth(questions.outcomes, questions.tasks, clusters, questions.elapsed)


def _traced(data: AnyQuestions, td_episodes: AnyData | None) -> QuestionSet:
    questions = as_questions(data)
    if td_episodes is not None:
        questions.require_trajectories(as_episodes(td_episodes).without_faults())
    return questions


def _as_critic(model: GameModel | Location, device: str) -> GameModel:
    model = model if isinstance(model, GameModel) else load_game_model(model, device)
    if model.settings.training.stage == "sft":
        raise SurefootError(
            "This model has learnt only the teacher's choices, and states no probability of success. "
            "Train it with --stage critic."
        )
    return model
