"""Training a critic, and giving it to an agent."""

from collections import Counter
from dataclasses import replace
from typing import Any

from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.base.types import Location
from surefoot.control.agent import Agent
from surefoot.control.executors import EXECUTORS
from surefoot.critics.alarm import FALSE_ALARMS, check_false_alarms
from surefoot.critics.critic import Critic
from surefoot.critics.questions import count_decisions, deadline_of, labelled, split
from surefoot.critics.settings import Training
from surefoot.encoding.encoder import Encoder
from surefoot.encoding.preset import Preset
from surefoot.episodes.model import Episodes
from surefoot.tasks.presets import find_preset
from surefoot.workflows.choosers import NO_CHOICE, offers_a_choice
from surefoot.workflows.forecasters import TrainingRun, train_and_test
from surefoot.workflows.inputs import AnyAgent, AnyData, as_agent, as_episodes
from surefoot.workflows.scoring import AnyCritic, as_critic, unseen, with_alarm

_LOG_HORIZON = 8  # the steps of a chunk, in a log that has no decisions


def train(
    data: AnyData,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
    false_alarms: float | None = None,
    device: str = "auto",
    **training: Any,
) -> TrainingRun:
    """Train a critic on episodes with outcomes. Other keywords are the fields of `Training`.

    It reads the first `horizon` steps of a chunk: by default, all that were played. `deadline` is for logs
    that state none, and defaults to the longest episode. Given enough held-out successes, its alarm is set
    to sound in at most `false_alarms` of them: 5 % by default.
    """
    settings = Training.checked(**training)
    check_false_alarms(false_alarms)
    episodes, encoder, horizon, deadline = _prepare(as_episodes(data), preset, horizon, deadline)
    return train_and_test(episodes, encoder, horizon, deadline, settings, device, false_alarms)


def validate(
    data: AnyData,
    *,
    preset: Preset | Location | None = None,
    horizon: int | None = None,
    deadline: int | None = None,
) -> dict[str, int]:
    """Make every check that `train` makes of the episodes, and count what it would learn from."""
    episodes, _, horizon, _ = _prepare(as_episodes(data), preset, horizon, deadline)
    split(episodes, generator(0, "split"))
    decisions = count_decisions(episodes, horizon)
    return {"episodes": len(episodes), "successes": int(episodes.succeeded.sum()), "decisions": decisions}


def attach(
    agent: AnyAgent,
    critic: AnyCritic,
    *,
    choose: bool = False,
    candidates: int | None = None,
    spread: float | None = None,
    horizon: int | None = None,
    executor: str | None = None,
    delay: int | None = None,
    background: bool | None = None,
    alarm_rollouts: AnyData | None = None,
    false_alarms: float | None = None,
) -> Agent:
    """The agent with the critic as its forecaster or, with `choose`, as its chooser among `candidates`.

    A forecaster's alarm is set anew on `alarm_rollouts`, to sound in at most `false_alarms` of the successes.
    """
    agent, critic = as_agent(agent), as_critic(critic)
    check_false_alarms(false_alarms)
    if alarm_rollouts is not None and not choose:
        held_out = unseen(critic, as_episodes(alarm_rollouts))
        if {episode.policy for episode in held_out} - {None, *critic.settings.policies}:
            raise SurefootError(
                f"Another agent played {held_out.source}. Set the alarm on this one's rollouts."
            )
        critic = with_alarm(critic, held_out, false_alarms or FALSE_ALARMS)
    elif (alarm_rollouts, false_alarms) != (None, None):
        raise SurefootError(
            "An alarm is set for a forecaster, on --alarm-rollouts that it has not learnt from."
        )
    if agent.encoder.is_blank:
        agent = replace(agent, encoder=critic.settings.encoder)
    agent.layout.require_sizes_of(critic.settings.encoder.layout, "the agent", "the critic")
    if choose:
        candidates = agent.playing.candidates_for_a_chooser(candidates)
    agent = agent.but(
        candidates=candidates,
        spread=spread,
        horizon=horizon,
        executor=executor,
        delay=delay,
        background=background,
    )
    if choose:
        if not offers_a_choice(agent, None):
            raise SurefootError(NO_CHOICE)
        return replace(agent, chooser=critic, forecaster=None)
    if critic.settings.patience:
        raise SurefootError("This critic ranks chunks and does not read the clock. Add --choose.")
    if critic.settings.policies == (None,):
        announce("The log does not say which policy played. The forecasts hold only if it was this agent.")
        critic = critic.but(policies=(agent.identity,))
    if critic.settings.policies != (agent.identity,):
        raise SurefootError(f"This critic cannot forecast for this agent: {_why_not(agent, critic)}")
    return replace(agent, forecaster=critic)


def require_both_outcomes(episodes: Episodes) -> None:
    if len(set(episodes.succeeded)) == 1:
        raise SurefootError(
            f"All {len(episodes)} labelled episodes of {episodes.source} are "
            f"{'successes' if episodes.succeeded[0] else 'failures'}, and a critic needs both kinds. "
            "Collect rollouts where the policy sometimes fails, with `surefoot rollout AGENT --env ENV --out "
            "DATA`, or with surefoot.Recorder in your own loop."
        )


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
    for executor in EXECUTORS:
        try:
            if critic.settings.policies == (agent.but(executor=executor, horizon=horizon).identity,):
                return f"it learnt from other settings: add --executor {executor} --horizon {horizon}."
        except SurefootError:
            continue
    return (
        "it learnt from another agent's episodes. Train one on this agent's rollouts alone, or add --choose."
    )
