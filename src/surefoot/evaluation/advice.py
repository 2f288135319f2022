"""Advice on how many steps of a chunk to play, from recordings alone."""

from dataclasses import dataclass, field
from math import floor, sqrt

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.episodes.model import Episodes
from surefoot.evaluation import bounds
from surefoot.evaluation.bounds import Bound
from surefoot.evaluation.forks import Windows, forked, pauses, probe
from surefoot.evaluation.staleness import estimate_room
from surefoot.evaluation.steering import against_tracking
from surefoot.features.actions import Actions
from surefoot.features.plant import Plant, identify
from surefoot.features.scene import find_scene

_PROBED_EPISODES, _PROBED_FRAMES, _CANDIDATES = 20, 3_000, 20
_SLOW_FRAMES = 500  # a slow policy may take a second for each
_LONGEST_PROBED = 5_000  # frames of one episode
_THIN = 5  # episodes


@dataclass(frozen=True)
class Fork:
    episode: str
    start: int  # step
    length: int


@dataclass(frozen=True)
class Evidence:
    """What the advice rests on, for its report."""

    source: str
    lengths: dict[str, int]  # of the episodes probed, by name
    pauses: tuple[Fork, ...]
    misses: tuple[float, ...]  # what counts against the room after 1, 2, … steps played blind
    longest: int  # the steps in a chunk


@dataclass(frozen=True)
class Advice:
    horizon: int
    seconds: float | None
    lower: int
    lower_reason: str
    upper: int | None  # None: nothing sets a limit within a chunk
    upper_reason: str
    feasible: bool  # whether the bounds leave any horizon between them
    room: float
    executor: str
    executor_reason: str
    forks: tuple[Fork, ...]  # in the episodes probed, the longest first
    notes: tuple[str, ...]
    evidence: Evidence = field(repr=False, compare=False)


def advise_on(
    episodes: Episodes,
    agent: Agent,
    *,
    rollouts: Episodes | None = None,
    room: float | None = None,
    latency: float = 0.0,
    seed: int = 0,
) -> Advice:
    """Show the agent some of the episodes as if they were new, and bound its horizon by what it proposes."""
    actions, longest = agent.encoder.actions, agent.policy.length
    fps = episodes.schema.fps or agent.layout.fps
    waiting = bounds.from_latency(latency, fps)
    probed = _some(episodes, _SLOW_FRAMES if agent.policy.slow else _PROBED_FRAMES, seed)
    proposal = probe(agent.policy.without(probed.observations), probed, _CANDIDATES, longest, seed)
    forks = Windows.where(forked(proposal, actions, probed.observations), probed)
    room, origin = estimate_room(episodes, actions) if room is None else (room, "as given")

    lowers = [
        bounds.from_forks(forks, probed, actions),
        bounds.from_pauses(proposal.chunks, actions, probed),
        waiting,
    ]
    if actions.grippers:
        lowers.append(bounds.from_grippers(episodes, actions, find_scene(episodes, actions)))
    if actions.plant:
        actual = _actual_plant(agent, actions.plant, (rollouts or episodes).without_faults())
        lowers.append(bounds.from_delay(actual))
        most = bounds.from_drift(actions.plant, actual, probed.actions, room, longest)
    else:
        most = bounds.from_staleness(proposal.chunks, actions, probed, room)
    least, *lesser = sorted(lowers, key=lambda bound: -bound.steps)
    lower, upper = round(least.steps), None if most.steps >= longest else max(floor(most.steps), 1)
    feasible = lower <= (upper or longest)
    # Each step past the lower bound only adds drift. Bounds that cross are met halfway, in ratio.
    aim = lower if feasible else round(sqrt(lower * min(most.steps, lower)))
    horizon = min(max(aim, int(waiting.steps), 1), longest)

    hindrance = against_tracking(episodes, actions, agent.encoder.angles) if actions.plant else None
    executor, why = _executor(actions, hindrance, lower, feasible, waiting)
    verb = "fill" if upper else "stay, for a whole chunk, inside"
    return Advice(
        horizon=horizon,
        seconds=horizon / fps if fps else None,
        lower=lower,
        lower_reason=". Also, ".join([least.reason, *(bound.reason for bound in lesser if bound.steps > 1)]),
        upper=upper,
        upper_reason=f"{most.reason}; the misses {verb} a room of {room:.3g} ({origin})",
        feasible=feasible,
        room=room,
        executor=executor,
        executor_reason=why,
        forks=_places(forks, probed),
        notes=_notes(episodes, agent, rollouts, executor, lower, upper or longest, waiting.steps > longest),
        evidence=Evidence(
            episodes.source,
            {episode.name: len(episode) for episode in probed},
            _places(pauses(probed, actions), probed),
            most.misses,
            longest,
        ),
    )


def _some(episodes: Episodes, frames: int, seed: int) -> Episodes:
    """A few episodes at random: at most a tenth, so that the agent is nearly whole without them."""
    count = min(-(-len(episodes) // 10), _PROBED_EPISODES)
    order = generator(seed, "advice").permutation(len(episodes))[:count]
    kept = order[: np.searchsorted(np.cumsum(episodes.lengths[order]), frames) + 1]
    return episodes.holding(episodes[i].first(_LONGEST_PROBED) for i in np.sort(kept))


def _actual_plant(agent: Agent, recorded: Plant, episodes: Episodes) -> Plant:
    if (plant := identify(episodes, agent.encoder.angles, recorded.columns)) is None:
        raise SurefootError(
            f"{episodes.source} has too few steps to show how the robot responds. Record more."
        )
    return plant


def _executor(
    actions: Actions, hindrance: str | None, lower: int, feasible: bool, waiting: Bound
) -> tuple[str, str]:
    plain = "it plays each chunk as it stands"
    if hindrance:
        return "commit", f"{plain}. Steering to the plan is not advised, as {hindrance}"
    if actions.plant:
        return (
            "track",
            "it steers to the plan at every step, so errors stop adding up and the upper bound lifts",
        )
    if not feasible and waiting.steps <= 1:
        return "adaptive", "it commits through forks, and looks again early wherever there is none"
    return "commit", f"{plain}, which carries it through forks" if lower > 1 else plain


def _places(forks: Windows, episodes: Episodes) -> tuple[Fork, ...]:
    order = np.argsort(-forks.lengths, kind="stable")
    return tuple(
        Fork(episodes[episodes.owners[frame]].name, int(episodes.steps[frame]), int(length))
        for frame, length in zip(forks.starts[order], forks.lengths[order], strict=True)
    )


def _notes(
    episodes: Episodes,
    agent: Agent,
    rollouts: Episodes | None,
    executor: str,
    lower: int,
    upper: int,
    too_slow: bool,
) -> tuple[str, ...]:
    actions, sees = agent.encoder.actions, agent.policy.reads_raw or agent.cameras
    remedy = "the executor track" if executor == "track" else "more demonstrations"
    notes = {
        f"The bounds cross: it needs {lower} steps and can afford {upper}, so this horizon is a compromise. "
        f"What would help: {remedy}, faster inference, or demonstrations that keep to one route.": lower
        > upper,
        "A whole chunk ends before the next is ready. Fit with a greater --chunk.": too_slow,
        f"The data is thin: {len(episodes)} episode(s) cannot show where routes part, so these bounds are "
        f"rough. Record at least {4 * _THIN}.": len(episodes) < _THIN,
        f"The camera(s) {', '.join(episodes.unseen_cameras)} were left out, so a choice made by sight looks "
        "like a fork, and the lower bound may be too high.": bool(episodes.unseen_cameras and not sees),
        "The robot is taken to respond as in the recordings. If it may not, give --rollouts.": bool(
            actions.plant and rollouts is None
        ),
    }
    return tuple(note for note, applies in notes.items() if applies)
