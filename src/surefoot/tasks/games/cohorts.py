"""Cohorts of cases, of any size, in which no layout appears in two splits.

A layout belongs to one split whatever the seed, so that holds between cohorts too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from typing import Any

from surefoot.base.draws import generator, named_seed
from surefoot.base.errors import SurefootError
from surefoot.episodes.origins import SPLITS, Case, Split
from surefoot.tasks.games.game import make_game

MOST_CASES = 500_000
_PATIENCE = 1000  # this many seeds in a row with no new layout mean that none is left
_USUAL: tuple[Split, ...] = ("train", "dev", "calibration", "test")
_LOTS: tuple[Split, ...] = ("train", "train", "train", "dev", "calibration", "test", "test", "ood")


@dataclass(frozen=True)
class _Variant:
    scenario: str
    task: str
    env: str
    train: int  # cases at scale 1
    other: int  # in each other split
    usual: Mapping[str, Any]
    unusual: Mapping[str, Any]  # in the OOD split

    def share(self, split: Split) -> int:
        return self.train if split == "train" else self.other


_MAZE = "maze", "surefoot/Maze-v0"
_SNAKE = "snake", "surefoot/Snake-v0"
_DOOM = "shooting", "surefoot/Doom-v0"
_MAZE8 = {"size": 8, "style": "tree", "deadline": 32}
_MAZE16 = {"size": 16, "style": "tree", "deadline": 160}
_MAZE50 = {"size": 50, "style": "corridor", "deadline": 800}
_SNAKE8 = {"size": 8, "food": 2, "deadline": 96}
_SNAKE10 = {"size": 10, "food": 3, "deadline": 160}
_SNAKE12 = {"size": 12, "food": 3, "deadline": 160}
_SKIP4, _SKIP8 = {"skip": 4, "deadline": 75}, {"skip": 8, "deadline": 38}
_VARIANTS = (
    _Variant("maze8", *_MAZE, 24, 6, _MAZE8, _MAZE16),
    _Variant("maze16", *_MAZE, 4, 2, _MAZE16, _MAZE16),
    _Variant("maze50", *_MAZE, 4, 2, _MAZE50, _MAZE50),
    _Variant("snake8", *_SNAKE, 24, 6, _SNAKE8, _SNAKE10),
    _Variant("snake12", *_SNAKE, 4, 2, _SNAKE12, _SNAKE12),
    *(
        _Variant(f"doom_{name}", *_DOOM, 24, 6, {"scenario": name, **_SKIP4}, {"scenario": name, **_SKIP8})
        for name in ("basic", "predict_position")
    ),
)
TASKS = tuple(dict.fromkeys(variant.task for variant in _VARIANTS))


def cohort(
    scale: int = 1, seed: int = 0, tasks: Iterable[str] | None = None, test_scale: int | None = None
) -> tuple[Case, ...]:
    """The standard 228 cases, times `scale`. `test_scale` takes its place in the test split."""
    scales = dict.fromkeys(SPLITS, scale)
    scales["test"] = scale if test_scale is None else test_scale
    if min(scales.values()) < 1:
        raise SurefootError(f"A scale must be at least 1 (got {min(scales.values())}).")
    chosen = TASKS if tasks is None else (tasks,) if isinstance(tasks, str) else tuple(tasks)
    if not chosen or not set(chosen) <= set(TASKS):
        raise SurefootError(f"Choose tasks from {', '.join(TASKS)} (got {', '.join(chosen) or 'none'}).")
    variants = [variant for variant in _VARIANTS if variant.task in chosen]
    _check_count(sum(variant.share(split) * scales[split] for variant in variants for split in SPLITS))
    return tuple(case for variant in variants for case in _deal(variant, scales, seed))


def cohort_of(
    env_id: str, arguments: Mapping[str, Any] | None, count: int, seed: int = 0
) -> tuple[Case, ...]:
    """Cases of any one game: a seventh each for dev, calibration and test, and the rest for training."""
    if count < 4:
        raise SurefootError(f"A cohort needs at least 4 cases, one for each split but OOD (got {count}).")
    _check_count(count)
    with closing(make_game(env_id, arguments)) as game:
        task, other = game.task, max(1, count // 7)
    variant = _Variant(task, task, env_id, count - 3 * other, other, arguments or {}, arguments or {})
    return tuple(_deal(variant, dict.fromkeys(_USUAL, 1), seed))


def cases_at(env_id: str, arguments: Mapping[str, Any], seeds: Iterable[int]) -> list[Case]:
    """A case for each seed of one game, in the split that owns its layout in every cohort."""
    with closing(make_game(env_id, arguments)) as game:
        firsts, task = _first_owners(game.layout), game.task
        shared = {"env": env_id, "arguments": arguments, "task": task, "scenario": task, "size": game.size}
        return [
            Case.checked(id=str(seed), seed=seed, layout=key, split=_owner(key, firsts), **shared)
            for seed in seeds
            for key in [game.layout(seed)]
        ]


def seeds_to_learn_on(env_id: str, arguments: Mapping[str, Any], start: int, count: int) -> list[int]:
    """Seeds from `start`: of every four, three on train layouts and one on a dev layout."""
    with closing(make_game(env_id, arguments)) as game:
        layout = cache(game.layout)
        train, dev = _seeds_of("train", layout, start), _seeds_of("dev", layout, start)
        return [next(dev if number % 4 == 3 else train) for number in range(count)]


def _check_count(count: int) -> None:
    if count > MOST_CASES:
        raise SurefootError(f"A cohort may have at most {MOST_CASES:,} cases (got {count:,}). Ask for fewer.")


def _deal(variant: _Variant, scales: Mapping[Split, int], seed: int) -> Iterator[Case]:
    start = int(generator(seed, f"cases of {variant.scenario}").integers(2**48))  # suits any JSON reader
    for unusual, splits in groupby(scales, lambda split: split == "ood"):
        arguments = variant.unusual if unusual else variant.usual
        with closing(make_game(variant.env, arguments)) as game:
            layout = cache(game.layout)
            for split in splits:
                seeds = islice(_seeds_of(split, layout, start), variant.share(split) * scales[split])
                for number, own in enumerate(seeds):
                    yield Case(
                        id=f"{variant.scenario}-{split}-{number:03}",
                        env=variant.env,
                        arguments=dict(arguments),
                        seed=own,
                        split=split,
                        task=variant.task,
                        scenario=variant.scenario,
                        size=game.size,
                        layout=layout(own),
                    )


def _seeds_of(split: Split, layout: Callable[[int], str], start: int) -> Iterator[int]:
    """The seeds from `start` whose layouts the split owns: new ones, and repeats once none is left."""
    firsts, used, latest = _first_owners(layout), set[str](), start
    for seed in range(start, 2**53):
        key, exhausted = layout(seed), seed - latest > _PATIENCE
        if _owner(key, firsts) == split and (exhausted or key not in used):
            used.add(key)
            latest = latest if exhausted else seed
            yield seed
        elif exhausted and not used:
            raise SurefootError(
                f"The game has too few layouts to give the {split} split one of its own. "
                "Choose arguments that allow more."
            )


def _owner(layout: str, firsts: Mapping[str, Split]) -> Split:
    return firsts.get(layout, _LOTS[named_seed(0, layout) % len(_LOTS)])


def _first_owners(layout: Callable[[int], str]) -> dict[str, Split]:
    """The first layouts that a game makes go one to each split, so that none depends on the lots alone."""
    firsts: dict[str, Split] = {}
    for key in map(layout, range(_PATIENCE)):
        firsts.setdefault(key, _USUAL[len(firsts)])
        if len(firsts) == len(_USUAL):
            break
    return firsts
