"""Games as worlds of the rollout loop. Each episode is played on a case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, TypeAlias, cast

import numpy as np

from surefoot.agents.faults import TIMEOUT
from surefoot.base.draws import episode_seeds, named_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.episodes.model import GAMES, Episode, Schema
from surefoot.episodes.observations import STATE, Observation
from surefoot.episodes.origins import SPLITS, Case
from surefoot.episodes.views import Views
from surefoot.rollouts.copies import FLAGS, Fleet, Stepped
from surefoot.rollouts.loop import Actor
from surefoot.rollouts.recipe import Env, Recipe, step_limit
from surefoot.rollouts.signals import Signals
from surefoot.tasks.games.cases import check_splits, read_cases
from surefoot.tasks.games.game import Game

AnyCases: TypeAlias = Sequence[Case] | Location
ENV_BATCH = 8
_BLOCK = 128  # cases that share their copies of a game, since an engine is slow to start


class Cohort:
    """Cases, in place of an environment. An episode depends on its case and `seed`, and not on its batch."""

    id, hardware, in_turn, journal = "the cases", False, False, None

    def __init__(self, cases: Sequence[Case], seed: int, batch: int | None = None) -> None:
        self._named = {named_seed(seed, case.id): case for case in cases}
        if len(self._named) < len(cases) or not cases:
            raise SurefootError("Give at least one case, and each one only once.")
        self._seed, self._batch = seed, batch

    def layout(self, recorded: Schema | None = None) -> Schema:
        return require_games(recorded, self.id)

    def seeds(self, seed: int, purpose: str, count: int | None) -> Array:
        """One for each case; or so many, which take the cases in turn."""
        return np.array(list(self._named)) if count is None else episode_seeds(seed, purpose, count)

    def blocks(self, seeds: Array) -> list[tuple["GameWorld", Array]]:
        turns = [self._named[key] for key in sorted(self._named)]  # which shuffles them
        cases = {seed: self._named.get(seed) or turns[seed % len(turns)] for seed in seeds.tolist()}
        return blocks_of(cases, self._batch, self._seed)


def as_cases(cases: AnyCases, splits: Sequence[str] = ()) -> tuple[Case, ...]:
    """The cases of these splits, or else all of them."""
    cases = read_cases(cases) if isinstance(cases, str | PathLike) else cases
    check_splits(cases)
    present = [split for split in SPLITS if any(case.split == split for case in cases)]
    if absent := [split for split in splits if split not in present]:
        raise SurefootError(f"No case is in the split {absent[0]!r}. Choose from {', '.join(present)}.")
    return tuple(case for case in cases if not splits or case.split in splits)


def require_games(recorded: Schema | None, where: str) -> Schema:
    if recorded not in (None, GAMES):
        raise SurefootError(f"This is a robot's agent, and only a game model can play {where}.")
    return GAMES


def blocks_of(
    cases: Mapping[int, Case], batch: int | None, rollout_seed: int | None = None
) -> list[tuple["GameWorld", Array]]:
    """The cases, keyed by the agent's seeds, in blocks of one game and setting."""
    if (batch := ENV_BATCH if batch is None else batch) < 1:
        raise SurefootError(f"--env-batch must be at least 1 (got {batch}).")
    settings: dict[str, list[int]] = {}
    for seed, case in cases.items():
        setting = case.model_dump_json(include={"env", "arguments", "success_key", "task"})
        settings.setdefault(setting, []).append(seed)
    size = max(_BLOCK, batch)
    blocks = [
        seeds[start : start + size] for seeds in settings.values() for start in range(0, len(seeds), size)
    ]
    return [
        (GameWorld({s: cases[s] for s in seeds}, batch, rollout_seed), np.array(seeds)) for seeds in blocks
    ]


class GameWorld:
    timeout = TIMEOUT

    def __init__(self, cases: Mapping[int, Case], batch: int, rollout_seed: int | None) -> None:
        first = next(iter(cases.values()))
        self.id, self.batch, self._cases, self._rollout_seed = first.env, batch, cases, rollout_seed
        self.identity = f"{batch} " + " ".join(case.model_dump_json() for case in cases.values())
        self._recipe, self.signals = Recipe(first.env, first.arguments), Signals(first.success_key)
        with self._recipe.first("game") as env:
            if not isinstance(game := env.unwrapped, Game):
                raise SurefootError(f"{self.id} is not a game: it must subclass {Game.__module__}.Game.")
            self.deadline = min(game.deadline, step_limit(env) or game.deadline)
            self._limits = np.array([[0, len(game.moves) - 1]])
            if game.task != first.task:
                raise SurefootError(
                    f"The case {first.id} names the task {first.task}, not {game.task}. Correct it."
                )

    def limits_for(self, layout: Schema) -> Array:
        return self._limits

    def copies(self, count: int, actor: Actor) -> "_Games":
        taught = hasattr(actor, "policy") and actor.policy.reads_teacher
        return _Games(Fleet(self._recipe.make), self._cases, taught, self.signals)

    def finish(self, episode: Episode) -> Episode:
        assert episode.seed is not None
        case = self._cases[episode.seed]
        return replace(episode, name=case.id, origin=case, rollout_seed=self._rollout_seed)


class _Games:
    def __init__(self, games: Fleet[Env], cases: Mapping[int, Case], taught: bool, signals: Signals) -> None:
        self._games, self._cases, self._taught, self._signals = games, cases, taught, signals

    def reset(self, seeds: Array) -> Observation:
        self._latest: list[Any] = [None] * len(seeds)

        def reset(row: int, game: Env) -> None:
            self._keep(row, game, game.reset(seed=self._cases[int(seeds[row])].seed)[0])

        self._games.each(range(len(seeds)), reset)
        return self._observe()

    def step(self, commands: Array, live: Array) -> Stepped:
        rewards, flags = np.zeros(len(live)), np.zeros((len(live), FLAGS), bool)

        def step(row: int, game: Env) -> None:
            observation, rewards[row], terminated, truncated, info = game.step(int(commands[row, 0]))
            flags[row] = terminated, truncated, *self._signals.of_one(info)
            if not (terminated or truncated):
                self._keep(row, game, observation)

        self._games.each(np.flatnonzero(live).tolist(), step)
        return Stepped.of(self._observe(), rewards, flags)

    def close(self) -> None:
        self._games.close()

    def _keep(self, row: int, game: Env, observation: dict[str, Any]) -> None:
        teaching = {"teaching": cast(Game, game.unwrapped).teach(observation)} if self._taught else {}
        self._latest[row] = observation | teaching

    def _observe(self) -> Observation:
        """A row that has ended keeps its last view, and one that never started borrows another's."""
        if (spare := next(filter(None, self._latest), None)) is None:
            return {STATE: np.zeros((len(self._latest), 1), np.float32)}
        return Views.of(latest or spare for latest in self._latest).observation()
