"""The one rollout loop: a batch of seeded episodes, played in step."""

from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from typing import Protocol

import numpy as np

from surefoot.agents.executors.commit import step_of
from surefoot.agents.faults import PATIENCE, Faults, blame
from surefoot.agents.observations import all_finite
from surefoot.agents.player import Decided
from surefoot.base.source import source_hash
from surefoot.base.types import Array
from surefoot.episodes.model import GAMES, Decisions, Episode, Outcome, Schema
from surefoot.episodes.observations import RAW, STATE, Observation, take
from surefoot.episodes.views import Views
from surefoot.rollouts.copies import Copies
from surefoot.rollouts.signals import Signals


class Plays(Protocol):
    def act(self, observation: Observation, live: Array) -> tuple[Array, Decided | None]: ...


class Actor(Protocol):
    """An agent, or a teacher."""

    @property
    def layout(self) -> Schema: ...

    @property
    def identity(self) -> str | None: ...

    def player(self, seeds: Array, deadline: int, limits: Array) -> Plays: ...


class World(Protocol):
    """A robot's environment, or a game with some of its cases."""

    id: str
    identity: str  # stands for all that shapes its episodes
    deadline: int
    batch: int  # episodes played side by side
    timeout: float  # seconds for one reset, step or chunk
    signals: Signals

    def limits_for(self, layout: Schema) -> Array:
        """(A, 2) the action space, in the layout's order."""

    def copies(self, count: int, actor: Actor) -> Copies: ...

    def finish(self, episode: Episode) -> Episode:
        """The episode as it is kept, with all that the world knows of it."""


def play(actor: Actor, env: World, seeds: Array, candidates: bool) -> tuple[list[Episode], bool]:
    """One episode for each seed, and whether the environment ever said if it had succeeded.

    An episode ends at its first success. Without `candidates`, a decision keeps only the chunk played.
    One that a fault breaks off keeps the steps that it had completed.
    """
    episodes, reported = list[Episode](), False
    copies = env.copies(min(len(seeds), env.batch), actor)
    with Faults(0, env.timeout).kept(), closing(copies):  # closing has a time limit too
        for batch in np.split(seeds, range(env.batch, len(seeds), env.batch)):
            patience = PATIENCE - len(episodes) if all(episode.fault for episode in episodes) else 0
            with Faults(len(batch), env.timeout, patience).kept() as faults:
                played, said = _in_step(actor, env, copies, batch, candidates, faults)
            episodes += map(env.finish, played)
            reported |= said
    return episodes, reported


def _in_step(
    actor: Actor, env: World, copies: Copies, seeds: Array, candidates: bool, faults: Faults
) -> tuple[list[Episode], bool]:
    names, limits = actor.layout.observation_names, env.limits_for(actor.layout)
    candidates |= actor.layout == GAMES  # whose few moves cost little, and are all learnt from
    player = actor.player(seeds, env.deadline, limits)
    live, lengths = np.ones(len(seeds), bool), np.zeros(len(seeds), int)
    outcomes, reported = np.full(len(seeds), Outcome.TIMEOUT, object), False
    seen, sent, rewards, decisions = list[Observation](), list[Array](), list[Array](), list[Decided]()
    taken_over = np.zeros((len(seeds), 0), bool)  # by a person; it grows once that happens
    observation = _checked(copies.reset(seeds), live, names)
    for step in range(env.deadline):
        faults.step = step
        if not np.count_nonzero(live := live & faults.sound):
            break
        commands, decided = player.act(observation, live)
        commands = _sound(commands, live, "the command's", actor.layout.action_names)
        if not np.count_nonzero(live := live & faults.sound):
            break
        stepped = copies.step(commands, live)
        seen.append({key: values for key, values in observation.items() if key != RAW})
        sent.append(commands)
        rewards.append(
            _sound(stepped.rewards.astype(np.float32)[:, None], live, "the environment's", ["reward"])
        )
        observation = _checked(stepped.observation, live, names)
        live = live & faults.sound
        lengths += live
        if decided:
            decided = decided.only(live[decided.rows]) if faults.causes else decided
            decisions.append(decided if candidates else _only_played(decided))
        reported |= stepped.reported
        if np.count_nonzero(stepped.intervened):
            taken_over = taken_over if taken_over.size else np.zeros((len(seeds), env.deadline), bool)
            taken_over[:, step] = live & stepped.intervened
        ended = live & (stepped.terminated | stepped.truncated | stepped.succeeded | stepped.aborted)
        if np.count_nonzero(ended):
            outcomes[ended & stepped.terminated] = Outcome.FAILURE
            outcomes[ended & stepped.succeeded] = Outcome.SUCCESS
            outcomes[ended & stepped.aborted] = Outcome.ABORT
            live = live & ~ended

    outcomes[~faults.sound] = Outcome.ABORT
    frames = {
        key: _by_row([each[key] for each in seen], like) for key, like in observation.items() if key != RAW
    }
    actions = _by_row(sent, np.zeros((len(seeds), len(limits)), np.float32))
    earned, taken = _by_row(rewards, np.zeros((len(seeds), 1), np.float32)), by_episode(decisions, len(seeds))
    episodes = [
        Episode(
            name=str(seed),
            observations=frames[STATE][row, :length],
            actions=actions[row, :length],
            outcome=Outcome(outcomes[row]),
            rewards=earned[row, :length, 0],
            decisions=taken[row],
            views=Views.within(take(frames, np.s_[row, :length])) if length and len(frames) > 1 else None,
            deadline=env.deadline,
            seed=seed,
            policy=actor.identity,
            code=source_hash(),
            fault=faults.causes.get(row),
            interventions=taken_over[row, :length] if taken_over.size and taken_over[row].any() else None,
        )
        for row, (seed, length) in enumerate(zip(seeds.tolist(), lengths.tolist(), strict=True))
    ]
    return episodes, reported


def _checked(observation: Observation, live: Array, names: Sequence[str]) -> Observation:
    states = _sound(observation[STATE], live, "the environment's", names)
    return observation if states is observation[STATE] else {**observation, STATE: states}


def _sound(values: Array, live: Array, whose: str, names: Sequence[str]) -> Array:
    """(B, N) values with 0 for what is not a number. A live row that held such a thing is broken off."""
    if all_finite(values):
        return values
    bad = ~np.isfinite(values)
    for row, column in np.argwhere(bad & live[:, None]):
        blame([row], f"{whose} {names[column]} was {values[row, column]}, where a number is needed.")
    return np.where(bad, 0, values)


def _by_row(steps: list[Array], like: Array) -> Array:
    """(B, T, N) from T steps that are each `like` this (B, N) one, where T may be 0."""
    return np.ascontiguousarray(np.array(steps, like.dtype).reshape(len(steps), *like.shape).swapaxes(0, 1))


def _only_played(decided: Decided) -> Decided:
    if decided.candidates.shape[1] == 1:
        return decided
    chunks, ones = step_of(decided.candidates, decided.played)[:, None], np.ones((len(decided.rows), 1))
    return decided._replace(candidates=chunks, probabilities=ones, played=0 * decided.played)


def by_episode(decisions: list[Decided], size: int) -> list[Decisions | None]:
    if not decisions:
        return [None] * size
    rows, *fields = (np.concatenate(field) for field in zip(*decisions, strict=True))
    order = np.argsort(rows.astype(np.min_scalar_type(size)), kind="stable")  # small numbers sort by radix
    fields = [field.take(order, axis=0) for field in fields]
    edges = np.bincount(rows, minlength=size).cumsum()
    return [
        Decisions(*[field[start:end] for field in fields]) if end > start else None
        for start, end in pairwise([0, *edges.tolist()])
    ]
