"""Replay: the recorded commands, sent through the rollout loop again, must give the recorded episodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.episodes.observations import Observation
from surefoot.episodes.origins import require_simulator
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import blocks_of
from surefoot.rollouts.loop import World
from surefoot.rollouts.workers import Workers, play_blocks
from surefoot.tasks import suites

_TOLERANCE = 1e-5  # for another machine's rounding


@dataclass(frozen=True)
class _Recording:
    """Recorded commands as an actor. Past its end, an episode repeats its last."""

    commands: Mapping[int, Array]  # by seed
    layout: Schema
    identity = None

    def player(self, seeds: Array, deadline: int, limits: Array) -> "_Replaying":
        return _Replaying([self.commands[seed] for seed in seeds.tolist()])


@dataclass
class _Replaying:
    commands: list[Array]
    step: int = 0

    def act(self, observation: Observation, live: Array) -> tuple[Array, None]:
        commands = np.array([own[min(self.step, len(own) - 1)] for own in self.commands])
        self.step += 1
        for row, offered in enumerate(map(np.flatnonzero, observation.get("offered", ()))):
            if commands[row, 0] not in offered:  # which the game would refuse
                commands[row] = offered[0]
        return commands, None


def differences(episodes: Episodes, workers: Workers = None) -> list[tuple[str, str]]:
    """Each episode that does not come out as recorded, with the first thing that differs."""
    if lost := next((e for e in episodes if e.origin is None or e.seed is None), None):
        raise SurefootError(
            f"{episodes.source}, episode {lost.name} does not name an environment and a seed to replay. "
            "Only `record` and `rollout` store them, and only for arguments that JSON can hold."
        )
    found = []
    for group in _groups(episodes):
        seeds = np.array([episode.seed or 0 for episode in group])
        recorded = dict(zip(seeds.tolist(), group, strict=True))
        actor = _Recording({seed: episode.actions for seed, episode in recorded.items()}, episodes.schema)
        blocks = _blocks(recorded, episodes.schema)
        in_turn = isinstance(world := blocks[0][0], Environment) and world.in_turn
        for again in play_blocks(actor, blocks, episodes.source, 1 if in_turn else workers, False):
            episode = recorded[again.seed or 0]
            found += [(episode.name, difference)] if (difference := _difference(episode, again)) else []
    return found


def _groups(episodes: Episodes) -> list[list[Episode]]:
    """Episodes that can be played together: those of games or of one environment, with no seed twice."""
    groups: dict[tuple[str, int], list[Episode]] = {}
    turns = Counter[tuple[str, int | None]]()
    for episode in filter(len, episodes):  # a fault may have no frame
        world = "games" if episode.views else f"{dict(episode.origin or {})} {episode.deadline}"
        groups.setdefault((world, turns[world, episode.seed]), []).append(episode)
        turns[world, episode.seed] += 1
    return list(groups.values())


def _blocks(recorded: Mapping[int, Episode], schema: Schema) -> Sequence[tuple[World, Array]]:
    first = next(iter(recorded.values()))
    for env in {episode.origin.env for episode in recorded.values() if episode.origin}:
        suites.register(env)
        require_simulator(env)
    if first.views:
        return blocks_of({seed: episode.case for seed, episode in recorded.items()}, 1)
    assert first.origin is not None
    origin = first.origin
    world = Environment(origin.env, origin.arguments, first.deadline, success_key=origin.success_key)
    if world.hardware:
        raise SurefootError(f"{world.id} is hardware, so its episodes cannot be replayed.")
    world.layout(schema)
    return world.blocks(np.array(list(recorded)))


def _difference(recorded: Episode, again: Episode) -> str | None:
    if again.fault and len(again) < len(recorded):
        return f"it broke off. {again.fault}"
    columns = {
        name: (getattr(recorded, name), getattr(again, name))
        for name in ("observations", "actions", "rewards")
    }
    if recorded.views and again.views:
        seen = vars(replace(recorded.views, teaching=again.views.teaching))
        columns |= {name: (values, vars(again.views)[name]) for name, values in seen.items()}
    firsts = {name: _first_unequal(*pair) for name, pair in columns.items() if pair[0] is not None}
    if unequal := {name: step for name, step in firsts.items() if step is not None}:
        name = min(unequal, key=unequal.__getitem__)
        return f"the {name} differ at step {unequal[name]}"
    if len(recorded) > len(again) or (len(recorded) < len(again) and recorded.outcome.known):
        return f"it lasts {len(again)} steps, not {len(recorded)}"
    if recorded.outcome.known and recorded.outcome != again.outcome:
        return f"it ends in {again.outcome}, not {recorded.outcome}"
    return None


def _first_unequal(first: Array, second: Array) -> int | None:
    steps = min(len(first), len(second))
    if first.shape[1:] != second.shape[1:]:
        return 0
    first, second = first[:steps], second[:steps]
    equal = first == second if first.dtype == object else np.isclose(first, second, _TOLERANCE, _TOLERANCE)
    wrong = np.flatnonzero(~equal.reshape(steps, -1).all(axis=1))
    return int(wrong[0]) if len(wrong) else None
