"""Cohorts of cases, of any size, in which no layout appears in two splits."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.episodes.origins import SPLITS, Case, Split
from surefoot.tasks.games.game import make_game

_PATIENCE = 1000  # this many seeds in a row with no new layout mean that none is left

_Owners = dict[str, Split]  # layout -> the one split that may use it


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

    def arguments(self, split: Split) -> dict[str, Any]:
        return dict(self.unusual if split == "ood" else self.usual)


_MAZE, _SNAKE, _DOOM = (
    ("maze", "surefoot/Maze-v0"),
    ("snake", "surefoot/Snake-v0"),
    ("shooting", "surefoot/Doom-v0"),
)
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
    scales = dict.fromkeys(SPLITS, scale) | {"test": scale if test_scale is None else test_scale}
    if min(scales.values()) < 1:
        raise SurefootError(f"A scale must be at least 1 (got {min(scales.values())}).")
    chosen = TASKS if tasks is None else (tasks,) if isinstance(tasks, str) else tuple(tasks)
    if not chosen or not set(chosen) <= set(TASKS):
        raise SurefootError(f"Choose tasks from {', '.join(TASKS)} (got {', '.join(chosen) or 'none'}).")
    owners: _Owners = {}
    return tuple(
        case
        for variant in _VARIANTS
        if variant.task in chosen
        for case in _deal(variant, {s: variant.share(s) * scales[s] for s in SPLITS}, seed, owners)
    )


def cohort_of(
    env_id: str, arguments: Mapping[str, Any] | None, count: int, seed: int = 0
) -> tuple[Case, ...]:
    """Cases of any one game: a seventh each for dev, calibration and test, and the rest for training."""
    if count < 4:
        raise SurefootError(f"A cohort needs at least 4 cases, one for each split but OOD (got {count}).")
    with closing(make_game(env_id, arguments)) as game:
        task, other = game.task, max(1, count // 7)
    variant = _Variant(task, task, env_id, count - 3 * other, other, arguments or {}, {})
    return tuple(_deal(variant, {s: variant.share(s) for s in SPLITS if s != "ood"}, seed, {}))


def _deal(variant: _Variant, counts: Mapping[Split, int], seed: int, owners: _Owners) -> list[Case]:
    """Deal new layouts to the splits in turn. Once none is left, each split reuses its own."""
    seeds, cases = _seeds(seed, variant.scenario), {split: list[Case]() for split in counts}
    exhausted: set[Split] = set()
    with ExitStack() as stack:
        games = {
            s: stack.enter_context(closing(make_game(variant.env, variant.arguments(s)))) for s in counts
        }
        repeats = 0
        while short := [split for split in counts if len(cases[split]) < counts[split]]:
            split, case_seed = min(short, key=lambda s: len(cases[s]) / variant.share(s)), next(seeds)
            layout = games[split].layout(case_seed)
            if layout in owners and not (split in exhausted and owners[layout] == split):
                repeats += 1
                if repeats >= _PATIENCE:
                    if not cases[split]:
                        raise SurefootError(
                            f"{variant.env} has too few layouts to give the {split} split one of its own. "
                            "Choose arguments that allow more."
                        )
                    exhausted.add(split)
                continue
            owners[layout], repeats, arguments = split, 0, variant.arguments(split)
            cases[split].append(
                Case(
                    id=f"{variant.scenario}-{split}-{len(cases[split]):03}",
                    env=variant.env,
                    arguments=arguments,
                    seed=case_seed,
                    split=split,
                    task=variant.task,
                    scenario=variant.scenario,
                    size=games[split].size,
                    layout=layout,
                )
            )
    return [case for split in counts for case in cases[split]]


def _seeds(seed: int, scenario: str) -> Iterator[int]:
    """Consecutive seeds from a random start, small enough for any JSON reader."""
    start = int(generator(seed, f"cases of {scenario}").integers(2**48))
    return iter(range(start, 2**53))
