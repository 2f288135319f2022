"""The scene: which columns of an observation are points in space, and what the others are.

hand       three columns that move as three of the actions say
object     three that come near another point, and move along with it when both move
goal       three that come near another point, and keep still through each episode
"""

import re

import numpy as np

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes
from surefoot.features.actions import Actions
from surefoot.features.plant import felt_commands
from surefoot.features.repeats import equal_columns, repeated_columns

XYZ = np.arange(3)
_MOST_FRAMES, _MOST_COMPARED, _MOST_COLUMNS, _MOST_POINTS = 30_000, 2_000, 256, 6
_LAGS = 0.0, 2.0, 6.0  # steps by which a robot may trail its commands
_FOLLOWS = 0.6  # the least cosine between two motions, for one to follow the other
_NEAR, _MEETS = 2.0, 0.5  # distances, in sizes of the hand's workspace
_POSITION = re.compile(r"pos(?!e)|xyz|goal|target", re.IGNORECASE)


class Scene(Settings):
    """A point is given by its first column, and an orientation by the first of a quaternion's four."""

    hand: int | None = None
    commands: int | None = None  # the first of the three actions that move it
    objects: tuple[int, ...] = ()
    goals: tuple[int, ...] = ()
    orientations: tuple[int, ...] = ()
    grippers: tuple[int, ...] = ()  # columns that follow a gripper's command
    repeats: tuple[int, ...] = ()  # of another column, now or a frame ago, or of the last action
    derived: tuple[int, ...] = ()  # another column's rate, or the difference of two

    @property
    def points(self) -> tuple[int, ...]:
        return () if self.hand is None else (self.hand, *self.objects, *self.goals)

    def described(self, names: tuple[str, ...]) -> dict[str, list[str]]:
        """What was found of each kind, by the columns' names."""
        spans = {"hand": (self.points[:1], 3), "objects": (self.objects, 3), "goals": (self.goals, 3)}
        spans |= {"orientations": (self.orientations, 4)}
        found = {kind: [f"{names[c]} to {names[c + n - 1]}" for c in own] for kind, (own, n) in spans.items()}
        found |= {
            kind: [names[c] for c in getattr(self, kind)] for kind in ("grippers", "repeats", "derived")
        }
        return {kind: own for kind, own in found.items() if own}


def find_scene(episodes: Episodes, actions: Actions) -> Scene:
    sample, names = episodes.sample(_MOST_FRAMES), episodes.schema.number_names
    if not 0 < len(names) <= _MOST_COLUMNS or sample.frames < len(sample) + 10:
        return Scene()
    values = sample.observations[:, : len(names)].astype(np.float64)
    moves = values - sample.previous[:, : len(names)]
    posed = np.isin(np.arange(len(names)), actions.pose_columns)
    repeats = np.isin(np.arange(len(names)), repeated_columns(sample)) & ~posed
    derived = _rates(values, moves) & ~repeats
    orientations = _quaternions(values, ~(repeats | derived), names)
    free = ~derived & ~np.isin(np.arange(len(names)), np.add.outer(orientations, np.arange(4)))
    scene = Scene()
    if found := _hand(sample, moves, actions, _runs(free & ~repeats, 3, names)):
        others = free & ~(posed & (actions.kind == "positions"))  # a joint is no object
        scene = _with_points(Scene(hand=found[0], commands=found[1]), sample, values, moves, others, repeats)
    placed = np.isin(np.arange(len(names)), np.add.outer(scene.points, XYZ))
    free &= ~(placed | repeats)
    differences = free & _differences(values, scene.points)
    return scene.but(
        orientations=orientations,
        grippers=_grippers(sample, values, actions, free & ~differences),
        repeats=np.flatnonzero(repeats & ~placed).tolist(),
        derived=np.flatnonzero(derived | differences).tolist(),
    )


def _rates(values: Array, moves: Array) -> Array:
    """Columns that are another's speed, over the step before or round this one."""
    speeds = np.c_[moves, moves + np.roll(moves, -1, axis=0)]
    follows = np.minimum(_correlations(values, speeds), _cosines(values, speeds)) > 0.95
    return np.asarray(follows.any(axis=1) & moves.any(axis=0))


def _correlations(first: Array, second: Array) -> Array:
    return _cosines(first - first.mean(axis=0), second - second.mean(axis=0))


def _cosines(first: Array, second: Array) -> Array:
    """(F, S) between each pair of columns, and 0 for one of zeros."""
    sizes = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    return np.asarray(first.T @ second / np.maximum(sizes, 1e-30))


def _runs(free: Array, size: int, names: tuple[str, ...]) -> list[int]:
    """The first columns of runs of free ones. A run keeps within one feature, where those are arrays."""
    features = [name.rpartition("[")[0] for name in names]
    firsts = range(len(free) - size + 1)
    return [c for c in firsts if free[c : c + size].all() and len(set(features[c : c + size])) == 1]


def _quaternions(values: Array, free: Array, names: tuple[str, ...]) -> tuple[int, ...]:
    misses = {
        c: np.abs(np.linalg.norm(values[:, c : c + 4], axis=1) - 1).max() for c in _runs(free, 4, names)
    }
    found: list[int] = []
    for column in sorted(misses, key=misses.__getitem__):
        turns = np.ptp(values[:, column : column + 4], axis=0).any()
        if misses[column] < 1e-3 and turns and all(abs(column - other) > 3 for other in found):
            found.append(column)
    return tuple(sorted(found))


def _hand(episodes: Episodes, moves: Array, actions: Actions, firsts: list[int]) -> tuple[int, int] | None:
    """Its first column and its first action."""
    pushes = actions.travel(episodes.observations, episodes.actions[:, None])[:, 0]
    went, scores = moves[episodes.steps > 0], dict[tuple[int, int], float]()
    for lag in _LAGS:
        felt = felt_commands(pushes, episodes.steps, 0, lag)[episodes.remaining > 1]
        products, motion, effort = went.T @ felt, np.square(went).sum(axis=0), np.square(felt).sum(axis=0)
        for c in firsts:
            for a in range(len(effort) - 2):
                size = np.sqrt(motion[c + XYZ].sum() * effort[a + XYZ].sum())
                if size and motion[c + XYZ].all() and not set(a + XYZ) & set(actions.grippers):
                    scores[c, a] = max(scores.get((c, a), 0), products[c + XYZ, a + XYZ].sum() / size)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] > _FOLLOWS else None


def _with_points(
    scene: Scene, episodes: Episodes, values: Array, moves: Array, free: Array, repeats: Array
) -> Scene:
    """Take the nearest point in turn. With none that the hand moves or meets, it was no hand but joints."""
    names, starts = episodes.schema.number_names, np.flatnonzero(episodes.steps == 0)
    workspace, certain = np.linalg.norm(values[:, scene.points[0] + XYZ].std(axis=0)), False
    while len(scene.points) < _MOST_POINTS:
        taken = np.isin(np.arange(len(free)), np.add.outer(scene.points, XYZ))
        found = []
        for column in _runs(free & ~taken & ~_differences(values, scene.points), 3, names):
            place, move, copied = values[:, column + XYZ], moves[:, column + XYZ], repeats[column + XYZ]
            gaps = np.min([np.linalg.norm(place - values[:, p + XYZ], axis=1) for p in scene.points], axis=0)
            gap = np.median(np.minimum.reduceat(gaps, starts))
            follows = any(_moves_with(move, moves[:, p + XYZ]) for p in scene.points)
            still = np.quantile(np.abs(place - place[starts][episodes.owners]), 0.95) < 0.02 * workspace
            varies = np.ptp(place[starts], axis=0).max() > 0.05 * workspace
            named = _POSITION.search(names[column]) and "joint" not in names[column].lower()
            # A goal may share a coordinate with its object, as a drawer's does.
            new = (np.ptp(place, axis=0) > 0)[~copied].any() if still else not copied.any()
            reach = _NEAR if follows or (varies and (still or named)) else varies * _NEAR / 2
            if new and gap < reach * workspace:
                meets = gap < _MEETS * max(workspace, np.median(gaps[starts]))
                found.append((gap, column, follows or not still, follows or meets))
        if not found:
            break
        _, column, moving, sure = min(found)
        kind, certain = "objects" if moving else "goals", certain or sure
        scene = scene.but(**{kind: (*getattr(scene, kind), column)})
    return scene if certain else Scene()


def _moves_with(move: Array, other: Array) -> bool:
    """Whether they go the same way when both move, at much the same speed."""
    speed, other_speed = np.linalg.norm(move, axis=1), np.linalg.norm(other, axis=1)
    along = (move * other).sum()
    return bool(along > _FOLLOWS * (speed @ other_speed) > 0 and 0.3 < along / (speed @ speed) < 5)


def _differences(values: Array, points: tuple[int, ...]) -> Array:
    """Columns that are one point's coordinate less another's."""
    some = values[:: len(values) // _MOST_COMPARED + 1]
    gaps = [some[:, a + axis] - some[:, b + axis] for a in points for b in points if a != b for axis in XYZ]
    return np.asarray(equal_columns(some, np.reshape(gaps, (-1, len(some))).T, 1e-3).any(axis=1))


def _grippers(episodes: Episodes, values: Array, actions: Actions, free: Array) -> list[int]:
    """For each gripper, the column that best follows its command, and any that nearly does."""
    found = np.zeros(len(free), bool)
    for action in actions.grippers:
        sent = episodes.actions[:, [action]]
        felt = np.hstack([felt_commands(sent, episodes.steps, 0, lag) for lag in _LAGS])
        following = np.abs(_correlations(values, felt)).max(axis=1) * free
        found |= following > max(0.9 * following.max(), _FOLLOWS / 2)
    return list(map(int, np.flatnonzero(found)))
