"""Cases as worlds of the rollout loop. An observation is the game's own dictionary, in a (B, 1) array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from surefoot.base.draws import named_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.control.copies import FLAGS, Fleet, Stepped
from surefoot.control.faults import TIMEOUT
from surefoot.control.loop import Actor
from surefoot.control.recipe import Env, Recipe, step_limit
from surefoot.control.signals import Signals
from surefoot.control.workers import Workers, play_blocks
from surefoot.episodes.model import GAMES, Episode, Episodes, Schema
from surefoot.episodes.origins import Case
from surefoot.episodes.views import Views
from surefoot.tasks.games.game import Game, Observation

ENV_BATCH = 8
_BLOCK = 128  # cases that share their copies of a game, since an engine is slow to start


def collect_cases(
    actor: Actor,
    cases: Sequence[Case],
    seed: int,
    *,
    env_batch: int = ENV_BATCH,
    workers: Workers = None,
    teach: bool = False,
) -> Episodes:
    """One episode for each case, in order. With `teach`, each observation holds the teacher's `teaching`."""
    seeded = {named_seed(seed, case.id): case for case in cases}
    if len(seeded) < len(cases) or not cases:
        raise SurefootError("Give at least one case, and each one only once.")
    played = play_blocks(actor, blocks_of(seeded, env_batch, teach), "the cases", workers, candidates=True)
    by_seed = {episode.seed: replace(episode, rollout_seed=seed) for episode in played}
    return Episodes(tuple(by_seed[own] for own in seeded), GAMES, "the played cases")


def blocks_of(cases: Mapping[int, Case], env_batch: int, teach: bool) -> list[tuple["GameWorld", Array]]:
    """The cases, keyed by the agent's seeds, in blocks of one game and setting."""
    if env_batch < 1:
        raise SurefootError(f"--env-batch must be at least 1 (got {env_batch}).")
    settings: dict[str, list[int]] = {}
    for seed, case in cases.items():
        setting = case.model_dump_json(include={"env", "arguments", "success_key", "task"})
        settings.setdefault(setting, []).append(seed)
    size = max(_BLOCK, env_batch)
    blocks = [
        seeds[start : start + size] for seeds in settings.values() for start in range(0, len(seeds), size)
    ]
    return [(GameWorld({s: cases[s] for s in seeds}, env_batch, teach), np.array(seeds)) for seeds in blocks]


class GameWorld:
    timeout = TIMEOUT

    def __init__(self, cases: Mapping[int, Case], batch: int, teach: bool) -> None:
        first = next(iter(cases.values()))
        self.id, self.batch, self._cases, self._teach = first.env, batch, cases, teach
        self.identity = f"{batch} {teach} " + " ".join(case.model_dump_json() for case in cases.values())
        self._recipe, self.signals = Recipe(first.env, first.arguments), Signals(first.success_key)
        with self._recipe.first("game") as env:
            if not isinstance(game := env.unwrapped, Game):
                raise SurefootError(f"{self.id} is not a game: it must subclass {Game.__module__}.Game.")
            self.deadline = min(game.deadline, step_limit(env) or game.deadline)
            self.limits = np.array([[0, len(game.moves) - 1]])
            if game.task != first.task:
                raise SurefootError(
                    f"The case {first.id} names the task {first.task}, not {game.task}. Correct it."
                )

    def limits_for(self, layout: Schema) -> Array:
        return self.limits

    def copies(self, count: int, layout: Schema, device: str) -> "_Games":
        return _Games(Fleet(self._recipe.make), self._cases, self._teach, self.signals)

    def finish(self, episode: Episode) -> Episode:
        assert episode.seed is not None
        case = self._cases[episode.seed]
        views = Views.of(episode.observations[:, 0]) if len(episode) else None  # a fault can leave no frame
        clock = views.steps_left[:, None] if views else np.zeros((0, 1), np.float32)
        return replace(episode, name=case.id, origin=case, views=views, observations=clock)


class _Games:
    raw = None

    def __init__(self, games: Fleet[Env], cases: Mapping[int, Case], teach: bool, signals: Signals) -> None:
        self._games, self._cases, self._teach, self._signals = games, cases, teach, signals

    def reset(self, seeds: Array) -> Array:
        observations = np.empty((len(seeds), 1), object)

        def reset(row: int, game: Env) -> None:
            observations[row, 0] = self._shown(game, game.reset(seed=self._cases[int(seeds[row])].seed)[0])

        self._games.each(range(len(seeds)), reset)
        return observations

    def step(self, commands: Array, live: Array) -> Stepped:
        observations, rewards = np.empty((len(live), 1), object), np.zeros(len(live))
        flags = np.zeros((len(live), FLAGS), bool)

        def step(row: int, game: Env) -> None:
            observation, rewards[row], terminated, truncated, info = game.step(int(commands[row, 0]))
            flags[row] = terminated, truncated, *self._signals.of_one(info)
            if not (terminated or truncated):
                observations[row, 0] = self._shown(game, observation)

        self._games.each(np.flatnonzero(live).tolist(), step)
        return Stepped.of(observations, rewards, flags)

    def close(self) -> None:
        self._games.close()

    def _shown(self, game: Env, observation: Observation) -> Observation:
        if not self._teach:
            return observation
        return observation | {"teaching": cast(Game, game.unwrapped).teach(observation)}
