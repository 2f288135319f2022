"""The one rollout loop: a batch of seeded episodes, played in step."""

from contextlib import closing
from dataclasses import replace
from typing import Protocol

import numpy as np

from surefoot.base.source import source_hash
from surefoot.base.types import Array
from surefoot.control.copies import Copies
from surefoot.control.executors.commit import step_of
from surefoot.control.observations import require_finite
from surefoot.control.player import Decided, Raw
from surefoot.episodes.model import Decisions, Episode, Outcome, Schema


class Plays(Protocol):
    def act(self, observations: Array, live: Array, raw: Raw) -> tuple[Array, Decided | None]: ...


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
    deadline: int
    limits: Array  # (A, 2) the action space
    batch: int  # episodes played side by side

    def copies(self, count: int, layout: Schema) -> Copies: ...

    def finish(self, episode: Episode) -> Episode:
        """The episode as it is kept, with all that the world knows of it."""


def play(actor: Actor, env: World, seeds: Array, candidates: bool) -> tuple[list[Episode], bool]:
    """One episode for each seed, and whether the environment ever reported `is_success`.

    An episode ends at its first success. Without `candidates`, a decision keeps only the chunk played.
    """
    episodes, reported = list[Episode](), False
    with closing(env.copies(min(len(seeds), env.batch), actor.layout)) as copies:
        for batch in np.split(seeds, range(env.batch, len(seeds), env.batch)):
            played, said = _in_step(actor, env, copies, batch, candidates)
            episodes += map(env.finish, played)
            reported |= said
    return episodes, reported


def _in_step(
    actor: Actor, env: World, copies: Copies, seeds: Array, candidates: bool
) -> tuple[list[Episode], bool]:
    names, player = actor.layout.observation_names, actor.player(seeds, env.deadline, env.limits)
    live, lengths = np.ones(len(seeds), bool), np.zeros(len(seeds), int)
    outcomes, reported = np.full(len(seeds), Outcome.TIMEOUT, object), False
    frames: list[tuple[Array, Array, Array]] = []
    decisions: list[Decided] = []
    observations = copies.reset(seeds)
    while live.any() and len(frames) < env.deadline:
        if observations.dtype != object:  # a game's are dictionaries
            require_finite(observations, names, f"{env.id}, step {len(frames)}")
        commands, decided = player.act(observations, live, copies.raw)
        if decided:
            decisions.append(decided if candidates else _only_played(decided))
        stepped = copies.step(commands, live)
        frames.append((observations, commands.astype(np.float32), stepped.rewards.astype(np.float32)))
        lengths += live
        outcomes[live & stepped.terminated] = Outcome.FAILURE
        outcomes[live & stepped.succeeded] = Outcome.SUCCESS
        outcomes[live & stepped.aborted] = Outcome.ABORT
        live = live & ~(stepped.terminated | stepped.truncated | stepped.succeeded | stepped.aborted)
        observations = np.where(live[:, None], stepped.observations, observations)
        reported |= stepped.reported

    seen, sent, rewards = (np.stack(column, axis=1) for column in zip(*frames, strict=True))
    shared = Episode("", seen[0], sent[0], deadline=env.deadline, policy=actor.identity, code=source_hash())
    episodes = [
        replace(
            shared,
            name=str(seed),
            seed=seed,
            observations=seen[row, :length],
            actions=sent[row, :length],
            rewards=rewards[row, :length],
            outcome=Outcome(outcomes[row]),
            decisions=taken,
        )
        for row, (seed, length, taken) in enumerate(
            zip(seeds.tolist(), lengths, by_episode(decisions, len(seeds)), strict=True)
        )
    ]
    return episodes, reported


def _only_played(decided: Decided) -> Decided:
    chunks, ones = step_of(decided.candidates, decided.played)[:, None], np.ones((len(decided.rows), 1))
    return decided._replace(candidates=chunks, probabilities=ones, played=0 * decided.played)


def by_episode(decisions: list[Decided], size: int) -> list[Decisions | None]:
    if not decisions:
        return [None] * size
    rows, *fields = (np.concatenate(field) for field in zip(*decisions, strict=True))
    order = np.argsort(rows, kind="stable")
    fields, edges = [field[order] for field in fields], np.searchsorted(rows[order], np.arange(size + 1))
    return [Decisions(*(field[edges[row] : edges[row + 1]] for field in fields)) for row in range(size)]
