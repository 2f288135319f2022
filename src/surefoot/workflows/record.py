"""Demonstrations by a task's teacher, with or without DAgger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError, refuse
from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.episodes.observations import STATE, Observation
from surefoot.policies.policy import KernelSettings
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import AnyCases, Cohort
from surefoot.rollouts.inputs import AnyEnvironment, as_environment
from surefoot.rollouts.workers import Workers, collect
from surefoot.tasks.teacher import Teacher
from surefoot.workflows.fit import fit


def record(
    env: AnyEnvironment | None = None,
    episodes: int | None = None,
    *,
    cases: AnyCases | None = None,
    splits: Sequence[str] = (),
    epsilon: float | None = None,
    env_batch: int | None = None,
    tags: bool = False,
    dagger: int = 0,
    bandwidth: float | None = None,
    teacher: Teacher | None = None,
    seed: int = 0,
    workers: Workers = None,
) -> Episodes:
    """Record demonstrations, the teacher's operators taking turns. `tags` keeps each one's route.

    With `dagger` rounds, half of the episodes are demonstrations with the noise off. The rest are played
    under the noise by a kernel clone (of this `bandwidth`) of the operator's frames so far. Every frame
    then stores the plan that the operator would follow from there. An episode that breaks off is left out.

    A game's teacher plays `env`, or each of its `cases`, and its probabilities are kept. It moves at random
    with the chance `epsilon`.
    """
    world = as_environment(env, cases, splits, env_batch, seed)
    refuse("does not go with --cases", episodes=None if cases is None else episodes)
    seeds = world.seeds(seed, "record", episodes)
    if isinstance(world, Cohort) or world.is_game:
        refuse("is for a robot's teacher", tags=tags or None, dagger=dagger or None, bandwidth=bandwidth)
        return collect(Agent.of_game(epsilon=epsilon), world, seeds, workers)
    refuse("is for a game's teacher", epsilon=epsilon)
    teacher = teacher or getattr(world.unwrapped, "teacher", None)
    if teacher is None:
        raise SurefootError(
            f"{world.id} has no built-in teacher. Record it yourself, and give `fit` the log."
        )
    operators = len(teacher.routes)
    if not dagger:
        recorded = collect(_Teaching(teacher, world.layout()), world, seeds, workers).without_faults()
    elif dagger < 0 or len(seeds) < 2 * operators * dagger:
        raise SurefootError(f"DAgger needs 1 round or more, and at least {2 * operators} episodes for each.")
    else:
        parts = [
            _dagger(teacher, world, seeds[seeds % operators == i], dagger, bandwidth)
            for i in range(operators)
        ]
        recorded = sum(parts[1:], parts[0])
    routes = [teacher.routes[(episode.seed or 0) % operators] if tags else None for episode in recorded]
    return recorded.holding(
        replace(episode, route=route) for episode, route in zip(recorded, routes, strict=True)
    )


def _dagger(
    teacher: Teacher, env: Environment, seeds: Array, rounds: int, bandwidth: float | None
) -> Episodes:
    """One operator's episodes (Ross, Gordon and Bagnell, 2011)."""

    def labelled(played: Episodes) -> Episodes:
        played = played.without_faults()
        operators = np.full(played.frames, seeds[0] % len(teacher.routes))
        plans = teacher.plan(played.observations, operators, KernelSettings().length)
        pairs = zip(played, np.split(plans, np.cumsum(played.lengths)[:-1]), strict=True)
        return played.holding(_as_demonstration(episode, plans) for episode, plans in pairs)

    calm = Environment(env.id, {**env.arguments, **teacher.calm}, env.deadline, success_key=env.success_key)
    first, later = np.array_split(seeds, 2)
    frames = labelled(collect(_Teaching(teacher, env.layout()), calm, first))
    for round_seeds in np.array_split(later, rounds):
        clone = fit(frames, head="kernel", bandwidth=bandwidth, route_tags=True, horizon=1)
        frames += labelled(collect(clone, env, round_seeds))
    return frames


def _as_demonstration(episode: Episode, plans: Array) -> Episode:
    return replace(episode, plans=plans, decisions=None, policy=None, route="the only one")


@dataclass(frozen=True)
class _Teaching:
    """A teacher as an actor of the rollout loop. An episode's seed picks its operator."""

    teacher: Teacher
    layout: Schema
    seeds: Array | None = None
    identity = None

    def player(self, seeds: Array, deadline: int, limits: Array) -> "_Teaching":
        return replace(self, seeds=seeds)

    def act(self, observation: Observation, live: Array) -> tuple[Array, None]:
        assert self.seeds is not None
        return self.teacher.plan(observation[STATE], self.seeds % len(self.teacher.routes), 1)[:, 0], None
