"""Training a critic, judging it, and giving it to an agent."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from surefoot.analysis.statistics import Interval, clustered_mean
from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.executors import EXECUTORS
from surefoot.control.playing import CANDIDATES
from surefoot.critics.critic import Critic, load_critic
from surefoot.critics.questions import Questions, labelled, split
from surefoot.critics.scores import brier_scores, by_time_alone, calibration_error, log_losses
from surefoot.critics.settings import Training
from surefoot.critics.trainer import fit_critic
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.preset import Preset
from surefoot.episodes.model import Episodes
from surefoot.tasks.presets import find_preset
from surefoot.workflows.inputs import AnyAgent, AnyData, as_agent, as_episodes

AnyCritic: TypeAlias = Critic | Location

_LOG_HORIZON = 8  # the steps of a chunk, in a log that has no decisions


@dataclass(frozen=True)
class Score:
    """Means over decisions. A Brier score is 2·(p − y)², so always saying a half scores 0.5."""

    episodes: int
    decisions: int
    brier: float
    brier_interval: Interval | None
    nll: float
    ece: float
    prior_brier: float  # of the training episodes' success rate
    time_brier: float  # of their success rate by the time elapsed
    left_out: int  # episodes that the critic learnt from, or that have no outcome


@dataclass(frozen=True)
class TrainingRun:
    selected_step: int
    steps: int
    horizon: int
    train_episodes: int
    development_episodes: int
    development_nll: dict[int, float]
    target_refreshes: int
    target_inferences: int
    test: Score
    critic: Critic = field(repr=False)


def train(
    data: AnyData,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
    device: str = "auto",
    **training: Any,
) -> TrainingRun:
    """Train a critic on episodes with outcomes. Other keywords are the fields of `Training`.

    It reads the first `horizon` steps of a chunk: by default, all that were played. `deadline` is for logs
    that state none, and defaults to the longest episode.
    """
    settings = Training.checked(**training)
    episodes, encoder, horizon, deadline = _prepare(as_episodes(data), preset, horizon, deadline)
    return train_and_test(episodes, encoder, horizon, deadline, settings, device)


def validate(
    data: AnyData,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
) -> dict[str, int]:
    """Make every check that `train` makes of the episodes, and count what it would learn from."""
    episodes, encoder, horizon, deadline = _prepare(as_episodes(data), preset, horizon, deadline)
    split(episodes, generator(0, "split"))
    decisions = len(Questions.of(episodes, encoder, horizon, deadline))
    return {"episodes": len(episodes), "successes": int(episodes.succeeded.sum()), "decisions": decisions}


def train_and_test(
    episodes: Episodes, encoder: Encoder, horizon: int, deadline: int, training: Training, device: str
) -> TrainingRun:
    """Split labelled episodes three ways: train on the first, select on the second, score on the third."""
    learning, development, test = split(episodes, generator(training.seed, "split"))
    trained = fit_critic(
        learning, encoder, horizon, deadline, training, development=development, device=device
    )
    return TrainingRun(
        selected_step=trained.critic.settings.selected_step,
        steps=max(trained.development_nll, default=0),
        horizon=horizon,
        train_episodes=len(learning),
        development_episodes=len(development),
        development_nll=trained.development_nll,
        target_refreshes=len(trained.target_refreshes),
        target_inferences=trained.target_inferences,
        test=score(trained.critic, test),
        critic=trained.critic,
    )


def score(critic: AnyCritic, data: AnyData, device: str = "cpu") -> Score:
    """Judge a critic on the real outcomes of episodes that it has not learnt from."""
    critic, given = _as_critic(critic, device), as_episodes(data)
    settings, seen = critic.settings, set(critic.settings.seen)
    given.schema.require_sizes_of(settings.encoder.layout, given.source, "the critic")
    fresh = [episode for episode in labelled(given) if episode.fingerprint() not in seen]
    if not fresh:
        raise SurefootError(
            f"The critic learnt from every episode of {given.source}. Play more with another --seed."
        )
    questions = Questions.of(given.holding(fresh), settings.encoder, settings.horizon, settings.deadline)
    outcomes = questions.outcomes
    stated = questions.answer(critic, questions.played)
    briers = brier_scores(stated, outcomes)
    return Score(
        episodes=len(fresh),
        decisions=len(questions),
        brier=float(briers.mean()),
        brier_interval=clustered_mean(briers, questions.owners),
        nll=float(log_losses(stated, outcomes).mean()),
        ece=calibration_error(stated, outcomes),
        prior_brier=float(brier_scores(settings.baselines.constant, outcomes).mean()),
        time_brier=float(
            brier_scores(
                by_time_alone(settings.baselines, questions.elapsed(settings.deadline)), outcomes
            ).mean()
        ),
        left_out=len(given) - len(fresh),
    )


def attach(
    agent: AnyAgent,
    critic: AnyCritic,
    *,
    choose: bool = False,
    candidates: int | None = None,
    spread: float | None = None,
    horizon: int | None = None,
    executor: str | None = None,
) -> Agent:
    """The agent with the critic as its forecaster or, with `choose`, as its chooser among `candidates`."""
    agent, critic = as_agent(agent), _as_critic(critic)
    agent.layout.require_sizes_of(critic.settings.encoder.layout, "the agent", "the critic")
    if choose and candidates is None and agent.playing.candidates == 1:
        candidates = CANDIDATES
    agent = agent.but(candidates=candidates, spread=spread, horizon=horizon, executor=executor)
    if choose:
        return replace(agent, chooser=critic, forecaster=None)
    if critic.settings.policies == (None,):
        announce("The log does not say which policy played. The forecasts hold only if it was this agent.")
        critic = Critic.restore(critic.settings.but(policies=(agent.identity,)), critic.weights())
    if critic.settings.policies != (agent.identity,):
        raise SurefootError(f"This critic cannot forecast for this agent: {_why_not(agent, critic)}")
    return replace(agent, forecaster=critic)


def require_both_outcomes(episodes: Episodes) -> None:
    if len(set(episodes.succeeded)) == 1:
        raise SurefootError(
            f"All {len(episodes)} labelled episodes of {episodes.source} are "
            f"{'successes' if episodes.succeeded[0] else 'failures'}, and a critic needs both kinds. "
            "Collect rollouts of the agent under conditions where it sometimes succeeds and sometimes fails."
        )


def deadline_of(episodes: Episodes, given: int | None = None) -> int:
    longest = max(episode.deadline or len(episode) for episode in episodes)
    if given is not None and given < episodes.lengths.max():
        raise SurefootError(
            f"{episodes.source} has an episode of {episodes.lengths.max()} steps, past --deadline {given}."
        )
    return max(given or 0, longest)


def _prepare(
    given: Episodes, preset: Preset | Location | None, horizon: int | None, deadline: int | None
) -> tuple[Episodes, Encoder, int, int]:
    known, episodes = find_preset(preset).but(horizon=horizon), labelled(given)
    require_both_outcomes(episodes)
    if unknown := Counter(episode.outcome.value for episode in given if not episode.outcome.known):
        announce(f"Leaving out {unknown.total()} episodes that have no outcome ({', '.join(unknown)}).")
    played = [episode.decisions.candidates.shape[2] for episode in episodes if episode.decisions]
    horizon = horizon or min(played, default=known.horizon or _LOG_HORIZON)
    return episodes, Encoder.fit(episodes, known), horizon, deadline_of(episodes, deadline)


def _as_critic(critic: AnyCritic, device: str = "cpu") -> Critic:
    return critic if isinstance(critic, Critic) else load_critic(critic, device)


def _why_not(agent: Agent, critic: Critic) -> str:
    horizon = critic.settings.horizon
    for executor in EXECUTORS:
        try:
            if critic.settings.policies == (agent.but(executor=executor, horizon=horizon).identity,):
                return f"it learnt from other settings: add --executor {executor} --horizon {horizon}."
        except SurefootError:
            continue
    return (
        "it learnt from another agent's episodes. Train one on this agent's rollouts alone, or add --choose."
    )
