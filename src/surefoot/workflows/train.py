"""Training a critic, for a robot or a game, and giving it to an agent."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any

from surefoot.agents.agent import Agent
from surefoot.agents.executors import EXECUTORS
from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.importing import adopt
from surefoot.base.progress import announce
from surefoot.base.types import Location
from surefoot.critics.alarm import FALSE_ALARMS, check_false_alarms
from surefoot.critics.critic import Critic
from surefoot.critics.games.model import GameModel
from surefoot.critics.settings import Training
from surefoot.episodes.model import Episodes
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.learning.config import ImproveConfig
from surefoot.learning.forecasters import TrainingRun, train_and_test
from surefoot.learning.games.questions import AnyQuestions, as_questions, read_for_critic
from surefoot.learning.games.training import Fitting
from surefoot.learning.improve import NO_CHOICE
from surefoot.learning.scoring import AnyCritic, as_critic, unseen, with_alarm
from surefoot.learning.td import fit_critic
from surefoot.learning.transitions import count_decisions, deadline_of, labelled, require_both_outcomes, split
from surefoot.rollouts.inputs import AnyAgent, AnyData, as_agent, as_episodes, shown
from surefoot.tasks.presets import find_preset

_LOG_HORIZON = 8  # the steps of a chunk, in a log that has no decisions
_FOR_ROBOTS = "preset", "horizon", "deadline", "discount", "agent", "critic"


def train(
    data: AnyQuestions,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
    discount: float | None = None,
    agent: AnyAgent | None = None,
    critic: type[Critic] | str | None = None,
    false_alarms: float | None = None,
    device: str = "auto",
    **training: Any,
) -> TrainingRun:
    """Train a critic on episodes with outcomes. Other keywords are the fields of `Training`.

    It reads the first `horizon` steps of a chunk: by default, all that were played. `deadline` is for logs
    that state none, and defaults to the longest episode. Given enough held-out successes, its alarm is set
    to sound in at most `false_alarms` of them: 5 % by default. `critic` is a class of your own.

    With a `discount` it trains a chooser as `improve` does: on every episode, keeping the last update. With
    an `agent` it sees that one's features, and a chooser goes on from that one's.

    A game's episodes or questions train a game model, by the fields of `GameTraining` and `init_checkpoint`.
    """
    check_false_alarms(false_alarms)
    found, started = read_for_critic(data, critic=critic), time.perf_counter()
    if not isinstance(found, Episodes) or found.are_games:
        refuse(
            "is for a robot's episodes",
            **{name: value for name, value in locals().items() if name in _FOR_ROBOTS},
        )
        fitting = _game_fitting(found, training, device)
        counted = (fitting.questions.episodes(split) for split in ("train", "dev"))
        kind = {"stage": fitting.training.stage, "backbone": fitting.training.backbone}
        run = TrainingRun.of(fitting.run(false_alarms or FALSE_ALARMS), *counted, **kind)
    else:
        settings, source = _robot_training(training), None if critic is None else adopt(critic)
        episodes, encoder, horizon, deadline = _prepare(found, preset, horizon, deadline)
        given = None if agent is None else shown(as_agent(agent, device), episodes)
        shape = episodes, given.encoder if given else encoder, horizon, deadline, settings
        if discount is None:
            run = train_and_test(*shape, device, false_alarms, source)
        else:
            ImproveConfig.checked(discount=discount)
            start = given.chooser if given else None
            run = TrainingRun.of(
                fit_critic(*shape, start=start, discount=discount, source=source, device=device), episodes
            )
    return replace(run, seconds=time.perf_counter() - started)


def validate(
    data: AnyQuestions,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
    **training: Any,
) -> dict[str, Any]:
    """Make every check that `train` makes before it builds a model, and count what it would learn from."""
    if not isinstance(found := read_for_critic(data), Episodes) or found.are_games:
        refuse("is for a robot's episodes", preset=preset, horizon=horizon, deadline=deadline)
        fitting = _game_fitting(found, training, "cpu")
        return {"stage": fitting.training.stage, **fitting.questions.counts()}
    _robot_training(training)
    episodes, _, horizon, _ = _prepare(found, preset, horizon, deadline)
    split(episodes, generator(0, "split"))
    decisions = count_decisions(episodes, horizon)
    return {"episodes": len(episodes), "successes": int(episodes.succeeded.sum()), "decisions": decisions}


def attach(
    agent: AnyAgent,
    critic: AnyCritic,
    *,
    choose: bool = False,
    alarm_rollouts: AnyData | None = None,
    false_alarms: float | None = None,
    **playing: Any,
) -> Agent:
    """The agent with the critic as its forecaster or, with `choose`, as its chooser.

    A forecaster's alarm is set anew on `alarm_rollouts`, to sound in at most `false_alarms` of the successes.
    Other keywords change how it plays, as in `Agent.but`.
    """
    agent, critic = as_agent(agent), as_critic(critic)
    check_false_alarms(false_alarms)
    if agent.plays_games != isinstance(critic, GameModel):
        raise SurefootError("A game's agent takes a game model for its critic, and a robot's does not.")
    if isinstance(critic, GameModel):
        refuse("is for a robot's critic", alarm_rollouts=alarm_rollouts, false_alarms=false_alarms)
        agent = Agent.of_game(critic, agent.playing.epsilon) if choose else agent
    else:
        critic = _alarmed(critic, alarm_rollouts, false_alarms, choose)
        if agent.encoder.is_blank:
            agent = replace(agent, encoder=critic.settings.encoder)
        agent.layout.require_sizes_of(critic.settings.encoder.layout, "the agent", "the critic")
        if choose:
            playing["candidates"] = agent.playing.candidates_for_a_chooser(playing.get("candidates"))
        fixed = agent.policy.fitted and agent.policy.deterministic
        if choose and fixed and playing.get("spread") is None and not agent.playing.spread:
            playing |= {"spread": ImproveConfig().usual_spread, "spread_on_hardware": False}
    if choose:
        agent = replace(agent, chooser=critic, forecaster=None).but(**playing)
        if agent.policy.deterministic and not agent.playing.spread:
            raise SurefootError(NO_CHOICE)
        return agent
    agent = agent.but(**playing)
    if critic.settings.patience:
        raise SurefootError("This critic ranks chunks and does not read the clock. Add --choose.")
    if critic.settings.policies == (None,):
        announce("The log does not say which policy played. The forecasts hold only if it was this agent.")
        critic = critic.but(policies=(agent.identity,))
    if critic.settings.policies != (agent.identity,):
        raise SurefootError(f"This critic cannot forecast for this agent: {_why_not(agent, critic)}")
    return replace(agent, forecaster=critic)


def _alarmed(critic: Critic, rollouts: AnyData | None, false_alarms: float | None, choose: bool) -> Critic:
    if (rollouts, false_alarms) == (None, None):
        return critic
    if rollouts is None or choose:
        raise SurefootError(
            "An alarm is set for a forecaster, on --alarm-rollouts that it has not learnt from."
        )
    held_out = unseen(critic, as_episodes(rollouts))
    if {episode.policy for episode in held_out} - {None, *critic.settings.policies}:
        raise SurefootError(f"Another agent played {held_out.source}. Set the alarm on this one's rollouts.")
    return with_alarm(critic, held_out, false_alarms or FALSE_ALARMS)


def _game_fitting(data: AnyQuestions, flags: dict[str, Any], device: str) -> Fitting:
    questions, start = as_questions(data), flags.pop("init_checkpoint", None)
    if (episodes := flags.pop("td_episodes", None)) is not None:
        questions.require_trajectories(as_episodes(episodes).without_faults())
    return Fitting(questions, flags, start, device)


def _robot_training(flags: dict[str, Any]) -> Training:
    refuse(
        "is for games' episodes",
        **{name: value for name, value in flags.items() if name not in Training.model_fields},
    )
    return Training.checked(**flags)


def _prepare(
    given: Episodes, preset: Preset | Location | None, horizon: int | None, deadline: int | None
) -> tuple[Episodes, Encoder, int, int]:
    known, episodes = find_preset(preset).but(horizon=horizon), labelled(given).own()
    require_both_outcomes(episodes)
    if unknown := Counter(episode.outcome.value for episode in given if not episode.outcome.known):
        announce(f"Leaving out {unknown.total()} episodes that have no outcome ({', '.join(unknown)}).")
    played = [episode.decisions.candidates.shape[2] for episode in episodes if episode.decisions]
    horizon = horizon or min(played, default=known.horizon or _LOG_HORIZON)
    return episodes, Encoder.fit(episodes, known), horizon, deadline_of(episodes, deadline)


def _why_not(agent: Agent, critic: Critic) -> str:
    horizon = critic.settings.horizon
    if agent.plays_games:
        return (
            "it learnt from another policy's episodes. Give the model, --controller and --epsilon that "
            "played them, or add --choose."
        )
    for executor in EXECUTORS:
        try:
            if critic.settings.policies == (agent.but(executor=executor, horizon=horizon).identity,):
                return f"it learnt from other settings: add --executor {executor} --horizon {horizon}."
        except SurefootError:
            continue
    return (
        "it learnt from another agent's episodes. Train one on this agent's rollouts alone, or add --choose."
    )
