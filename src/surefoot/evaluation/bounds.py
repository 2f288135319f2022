"""The bounds on a horizon, each with its reason."""

from dataclasses import dataclass
from itertools import product
from math import ceil, inf

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.evaluation.drift import drift_law
from surefoot.evaluation.forks import Windows, pauses, steps_to_leave
from surefoot.evaluation.staleness import staleness
from surefoot.features.actions import ROUTE_STEPS, Actions
from surefoot.features.plant import Plant
from surefoot.features.scene import Scene

_FEWEST_FORKED = 0.02  # of the frames; fewer are stray candidates, not forks
_HARMLESS_FORK = 4  # steps
_SHOWS, _LONGEST_SWITCH = 0.05, 12  # a share of a gripper's travel; steps
_LATE_SHARE = 0.6  # of the travel lost to a slower response, the part that eats into the room


@dataclass(frozen=True)
class Bound:
    steps: float
    reason: str
    misses: tuple[float, ...] = ()  # of an upper bound: what counts against the room after 1, 2, … steps


def from_forks(forks: Windows, episodes: Episodes, actions: Actions) -> Bound:
    """Commit for as long as a fork lasts, so that one draw carries the policy through it.

    Routes are told apart by where they lead in ROUTE_STEPS, so that many always put the policy on one.
    """
    if forks.lengths.sum() < _FEWEST_FORKED * episodes.frames:
        return Bound(
            1, "the agent's candidates rarely split, so it can decide at every step without dithering"
        )
    length = min(float(np.median(np.repeat(forks.lengths, forks.lengths))), ROUTE_STEPS)
    met = f"the agent's candidates split at {len(forks) / len(episodes):.1f} forks an episode"
    if actions.kind == "rates" and length <= _HARMLESS_FORK:  # where errors add up, every look helps
        return Bound(1, f"{met}, but for only about {length:.0f} step(s), which is too short to dither in")
    return Bound(length, f"{met}, and it takes {length:.0f} steps to get onto one route; fewer dither")


def from_pauses(chunks: Array, actions: Actions, episodes: Episodes) -> Bound:
    """Commit for long enough to reach the moving part of a chunk that starts with a wait."""
    still = pauses(episodes, actions)
    if 2 * len(still) < len(episodes):
        return Bound(1, "the recordings seldom pause")
    middles = still.starts + still.lengths // 2
    steps = float(np.median(steps_to_leave(chunks[middles], actions, episodes.observations[middles])))
    return Bound(
        steps,
        f"the recordings pause {len(still) / len(episodes):.1f} times an episode, and there its chunks "
        f"take about {steps:.0f} steps to get moving; playing fewer stalls",
    )


def from_grippers(episodes: Episodes, actions: Actions, scene: Scene) -> Bound:
    """Commit until a gripper's switch shows. A policy that still sees it open takes the switch back."""
    waits = []
    for action, column in product(actions.grippers, scene.grippers):
        jump, seen = 0.4 * (actions.high[action] - actions.low[action]), episodes.observations[:, column]
        for frame in np.flatnonzero(np.abs(np.diff(episodes.actions[:, action], prepend=0)) > jump):
            later = seen[frame : frame + min(episodes.remaining[frame], _LONGEST_SWITCH)]
            if episodes.steps[frame] and (shows := np.abs(later - later[0]) > _SHOWS * np.ptp(seen)).any():
                waits.append(shows.argmax() + 1)
    steps = float(np.median(waits or [1]))
    return Bound(steps, f"a gripper's switch needs {steps:.0f} steps to show, and is taken back if cut short")


def from_latency(seconds: float, fps: float | None) -> Bound:
    """A chunk must last until the next one is ready."""
    if seconds and fps is None:
        raise SurefootError(
            "--latency is in seconds, and the recordings have no frame rate. Give it with --fps."
        )
    steps = ceil(round(seconds * (fps or 0), 6))
    return Bound(steps, f"an inference takes {seconds:g} s, and a chunk must last until the next is ready")


def from_delay(plant: Plant) -> Bound:
    """Deciding again before a command shows would correct the same error twice."""
    return Bound(
        1 + 2 * plant.delay, f"a command takes {plant.delay} step(s) to show, and deciding faster oscillates"
    )


def from_drift(recorded: Plant, actual: Plant, commands: Array, room: float, longest: int) -> Bound:
    """The drift budget, within the room that a response unlike the recordings' leaves."""
    law = drift_law(recorded, actual, commands)
    late = abs(actual.delay + actual.lag - recorded.delay - recorded.lag)
    lost = _LATE_SHARE * late * law.travel
    misses = tuple(lost + law.reach(horizon) for horizon in range(1, longest + 1))
    plant = f"noise {law.noise:.2g} a step, gain {law.gain:.2f}, lag {actual.lag:g}, delay {actual.delay}"
    return Bound(
        law.budget(max(room - lost, 0)), f"errors add up while a chunk is played blind ({plant})", misses
    )


def from_staleness(chunks: Array, actions: Actions, episodes: Episodes, room: float) -> Bound:
    """The steps for which a plan stays within the room of what the demonstrator went on to do."""
    misses = staleness(chunks, actions, episodes)
    stale = np.flatnonzero(misses > room)
    return Bound(
        int(stale[0]) if len(stale) else inf,
        "plans go stale, and part from what the demonstrator did next",
        tuple(misses.tolist()),
    )
