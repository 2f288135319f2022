"""Seeing from the objects: a scene's points as their differences, and other scenes that teach the same.

Each point has a place where it settles beside the hand: an object where it is held, and a goal where it is
reached. Differences are taken from there, on one scale, so that zero means "in place" for every pair.
"""

from itertools import combinations
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes
from surefoot.episodes.observations import PREVIOUS, STATE, Observation
from surefoot.features.actions import Actions
from surefoot.features.features import Feature
from surefoot.features.scene import XYZ, Scene

_LENSES = 1 / 3, 1 / 12  # the widths of the magnified views, in units
_FAINT = 0.3  # the weight of the hand's speed, and of its place in the room if a goal is observed
_HELD = 0.25  # units from its place, within which an object goes where the hand goes
_NUDGE = 0.3  # units, at most


class Relations(Settings):
    scene: Scene
    settled: tuple[tuple[float, float, float], ...]  # each point, less the hand
    unit: PositiveFloat  # how much the differences vary
    speed: PositiveFloat  # the hand's usual step
    gain: float  # the hand's step for a command of 1, if those are rates; otherwise 0

    @classmethod
    def fit(cls, scene: Scene, episodes: Episodes, actions: Actions) -> Self:
        assert scene.commands is not None
        columns = np.add.outer(scene.points, XYZ)
        points = episodes.observations[:, columns].astype(np.float64)
        moves, offsets = points - episodes.previous[:, columns], points - points[:, :1]
        speeds, carried = np.linalg.norm(moves, axis=2), 1 + len(scene.objects)
        settled = np.zeros((len(columns), 3))
        for i in range(1, carried):
            together = np.minimum(speeds[:, i], speeds[:, 0]) ** 2 + 1e-30
            settled[i] = np.quantile(offsets[:, i], 0.5, axis=0, weights=together, method="inverted_cdf")
        done = np.array([not episode.outcome.failed for episode in episodes])
        ends = points[episodes.remaining == 1][done if done.any() else ~done]
        for i in range(carried, len(columns)):
            gaps = np.median(ends[:, [i]] - ends[:, :carried], axis=0)
            first = 1 if scene.objects else 0  # the hand reaches a goal only where there is no object
            nearest = first + np.linalg.norm(gaps[first:], axis=1).argmin()
            settled[i] = settled[nearest] + gaps[nearest]
        spread = np.mean([(points[:, i] - points[:, j]).var(axis=0) for i, j in _pairs(scene)])
        sent = episodes.actions[:, scene.commands + XYZ]
        speed = np.sqrt(np.square(moves[:, 0]).mean())
        gain = speed / np.sqrt(np.square(sent).mean()) if actions.kind == "rates" else 0
        return cls(scene=scene, settled=settled.tolist(), unit=spread**0.5, speed=speed, gain=gain)

    @property
    def columns(self) -> Array:
        """(P, 3) of the points."""
        return np.add.outer(self.scene.points, XYZ)

    def features(self, episodes: Episodes) -> tuple[Feature, ...]:
        """Each is scaled by how much it should matter, so they are not to be standardised."""
        scene, columns, unit = self.scene, self.columns.tolist(), self.unit
        mean, deviation = episodes.observations.mean(axis=0), episodes.observations.std(axis=0)
        features = [Feature(columns=columns[0], change=True, unit=self.speed / _FAINT)]
        for i, j in _pairs(scene):
            place = np.subtract(self.settled[i], self.settled[j]).tolist()
            offset = Feature(columns=columns[i], minus=columns[j], point=place)
            across = Feature(columns=columns[i][:2], minus=columns[j][:2], point=place[:2], length=True)
            features.append(offset.but(unit=unit))
            features += [each.but(squash=lens * unit) for each in (offset, across) for lens in _LENSES]

        # Any other number is as often an angle as not, whose tremor would mislead if it were magnified.
        units = {int(c): max(deviation[c], 1) for c in np.flatnonzero(deviation > 0)}
        for column in (*self.columns.flat, *scene.repeats, *scene.derived):
            units.pop(column, None)
        units |= {column: deviation[column] for column in scene.grippers}
        units |= dict.fromkeys(columns[0][:2], unit / _FAINT if scene.goals else unit)
        units |= {z: unit for *_, z in columns[: 1 + len(scene.objects)]}
        return (*features, *(Feature(columns=[c], point=[mean[c]], unit=u) for c, u in units.items()))

    def mirrored(self, batch: Observation, rng: np.random.Generator) -> dict[str, Array]:
        """Each row of a batch as it would be with left and right, or near and far, swapped round the hand."""
        assert self.scene.commands is not None
        signs = np.ones((len(batch[STATE]), 1, 3), np.float32)
        signs[..., :2] = rng.choice([-1, 1], signs[..., :2].shape)
        changed = {key: batch[key].copy() for key in (STATE, PREVIOUS, "chunks")}
        centres = batch[STATE][:, self.columns[:1]] + np.array(self.settled, np.float32)
        for key in (STATE, PREVIOUS):
            changed[key][:, self.columns] = centres + signs * (batch[key][:, self.columns] - centres)
        changed["chunks"][..., self.scene.commands + XYZ] *= signs
        return {**batch, **changed}

    def nudged(self, batch: Observation, rng: np.random.Generator) -> dict[str, Array]:
        """With the hand and what it holds pushed off course, and chunks that lead back at its usual speed."""
        assert self.scene.commands is not None
        points, rows = batch[STATE][:, self.columns], len(batch[STATE])
        shifts = _NUDGE * self.unit * rng.random((rows, 1, 1)) * rng.standard_normal((rows, 1, 3))
        held = np.linalg.norm(points - points[:, :1] - self.settled, axis=2) < _HELD * self.unit
        held[:, 1 + len(self.scene.objects) :] = False
        changed = {key: batch[key].copy() for key in (STATE, PREVIOUS, "chunks")}
        for key in (STATE, PREVIOUS):
            changed[key][:, self.columns] += held[..., None] * shifts
        rate, steps = min(1.5 * self.speed / self.unit, 0.25), np.arange(changed["chunks"].shape[1])[:, None]
        back = rate * (1 - rate) ** steps / self.gain if self.gain else 1 - (1 - rate) ** (steps + 1)
        changed["chunks"][..., self.scene.commands + XYZ] -= back * shifts
        return {**batch, **changed}


def _pairs(scene: Scene) -> list[tuple[int, int]]:
    return list(combinations(range(len(scene.points)), 2))
