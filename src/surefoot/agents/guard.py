"""The guard: what the recordings say of a robot, against which every observation and command is checked.

A command leads its joint's observed position by little more than any did in the recordings, so a parked arm
eases in. An observation that cannot be this robot's is refused. One that is merely new is not.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes, Schema
from surefoot.episodes.names import joint
from surefoot.features.actions import Actions
from surefoot.features.support import Support, extremes

Statistics = Mapping[str, Array]  # min, max, mean and std, each with an entry for every number

_MOST_FRAMES = 200_000
_USUAL, _OVER_USUAL, _OVER_MOST = 0.999, 1.5, 1.25  # a quantile of the recorded leads, and the margins
_SHARE_OF_RANGE = 0.25  # for a lead that no frames show. Teleoperated arms reach a quarter to a half


class Joint(Settings):
    """An action that is a position: staying put is scale·column + offset."""

    action: NonNegativeInt
    column: NonNegativeInt
    scale: float = 1.0
    offset: float = 0.0
    lead: NonNegativeFloat  # the most by which a command may differ from that
    speed: NonNegativeFloat  # the most that it moves in a step


class Guard(Settings):
    columns: tuple[NonNegativeInt, ...]  # those of the observation that it knows
    low: tuple[float, ...]  # their recorded range
    high: tuple[float, ...]
    least: tuple[float, float]  # the smallest recorded `magnitudes`
    joints: tuple[Joint, ...] = ()
    episodes: NonNegativeInt = 0  # that it was made from; 0 for a summary
    support: Support | None = None

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        sizes = {len(self.low), len(self.high), len(self.support.low if self.support else self.low)}
        if sizes != {len(self.columns)} or not {each.column for each in self.joints} <= {*self.columns}:
            raise ValueError("low, high, the support and the joints must suit the columns")
        return self

    def fits_in(self, layout: Schema) -> bool:
        actions = [each.action for each in self.joints]
        return max(self.columns) < layout.observation_dim and max(actions, default=0) < layout.action_dim

    @classmethod
    def of(cls, episodes: Episodes, actions: Actions) -> "Guard | None":
        """From recordings. None if nothing in them moves but what cameras see."""
        if not (size := len(episodes.schema.number_names)):
            return None
        low, high = extremes([e.observations for e in episodes if len(e)], size)
        if (low == high).all():
            return None
        sample = episodes.sample(max(_MOST_FRAMES * 32 // max(size, 32), 1))
        joints, seen = _joints(sample, actions), sample.observations[:, :size]
        sizes = magnitudes(seen, seen[:, [each.column for each in joints]])
        # Where the recordings themselves come near zero, nothing but zero itself is too small.
        least = np.where(sizes.min(axis=0) > np.median(sizes, axis=0) / 10, 1, 1e-6) * sizes.min(axis=0)
        return cls(
            columns=range(size),
            low=low.tolist(),
            high=high.tolist(),
            least=least.tolist(),
            joints=joints,
            episodes=len(episodes),
            support=Support.of(sample),
        )

    @classmethod
    def of_summary(
        cls, columns: Array, observed: Statistics, acted: Statistics | None, pairs: Mapping[int, int]
    ) -> "Guard":
        """From a checkpoint's statistics of some `columns`. `pairs` has the place among those of the joint
        that each action might command. They are positions if most are distributed as their joints are.
        """
        joints = []
        if acted and pairs:
            own = {kind: values[list(pairs)] for kind, values in acted.items()}
            seen = {kind: values[list(pairs.values())] for kind, values in observed.items()}
            spans, apart = seen["max"] - seen["min"], np.abs(own["mean"] - seen["mean"])
            beyond = np.maximum(np.maximum(own["max"] - seen["max"], seen["min"] - own["min"]), 0)
            alike = (apart <= seen["std"] / 2) & (np.abs(own["std"] - seen["std"]) <= seen["std"] / 2)
            # A gripper is sent past what it holds, and shows that by a lasting gap.
            leads = _eased(np.maximum(_SHARE_OF_RANGE * spans + beyond, 8 * apart))
            if 2 * alike.sum() > np.count_nonzero(own["std"]):
                joints = [
                    Joint(action=action, column=columns[place], lead=lead, speed=lead)
                    for (action, place), lead in zip(pairs.items(), leads, strict=True)
                ]
        usual = np.hypot(observed["mean"], observed["std"])[None] / 3
        return cls(
            columns=columns.tolist(),
            low=observed["min"].tolist(),
            high=observed["max"].tolist(),
            least=magnitudes(usual, usual[:, np.isin(columns, [each.column for each in joints])])[0].tolist(),
            joints=joints,
        )

    @classmethod
    def of_actions(cls, actions: Actions) -> "Guard | None":
        """From what an agent of format version 1 holds: the range of its positions, and how far they lead."""
        paired = [(i, *anchor) for i, anchor in enumerate(actions.anchors) if anchor[1]]
        if not paired:
            return None
        ends = np.array([(np.array([actions.low[i], actions.high[i]]) - b) / a for i, _, a, b in paired])
        leads = [3 * actions.route_size[i] + 3 * actions.step_size[i] for i, *_ in paired]
        usual = np.abs(ends).max(axis=1)[None] / 6
        return cls(
            columns=[column for _, column, *_ in paired],
            low=ends.min(axis=1).tolist(),
            high=ends.max(axis=1).tolist(),
            least=magnitudes(usual, usual)[0].tolist(),
            joints=[
                Joint(action=i, column=column, scale=scale, offset=offset, lead=lead, speed=lead)
                for (i, column, scale, offset), lead in zip(paired, leads, strict=True)
            ],
        )


def magnitudes(numbers: Array, joints: Array) -> Array:
    """(B, 2) each row's largest number; and the upper quartile of its joints, which no gripper sways."""
    sizes = (
        np.sort(np.abs(joints))[:, -(-3 * (joints.shape[1] - 1) // 4)] if joints.size else 0 * numbers[:, 0]
    )
    return np.stack([np.abs(numbers).max(axis=1), sizes], axis=1, dtype=float)


def _joints(episodes: Episodes, actions: Actions) -> list[Joint]:
    pairs, schema = _pairs(episodes, actions), episodes.schema
    pairs = {i: pair for i, pair in pairs.items() if ".vel" not in schema.action_names[i]}
    if not pairs:
        return []
    columns, scales, offsets = (list(part) for part in zip(*pairs.values(), strict=True))
    poses, commands = episodes.observations[:, columns] * scales + offsets, episodes.actions[:, list(pairs)]
    steps = [np.abs(np.diff(each, axis=0))[episodes.steps[1:] > 0] for each in (poses, commands)]
    speeds = _eased(_most(np.maximum(*steps)))
    leads = np.maximum(_eased(_most(np.abs(commands - poses))), speeds)
    return [
        Joint(action=i, column=column, scale=scale, offset=offset, lead=lead, speed=speed)
        for (i, (column, scale, offset)), lead, speed in zip(pairs.items(), leads, speeds, strict=True)
    ]


def _pairs(episodes: Episodes, actions: Actions) -> dict[int, tuple[int, float, float]]:
    """Each position's column, scale and offset: its namesake's, or else the one that it follows."""
    schema, seen, sent = episodes.schema, episodes.observations, episodes.actions
    size = len(schema.number_names)
    pairs = {i: anchor for i, anchor in enumerate(actions.anchors) if anchor[1] and anchor[0] < size}
    shifts = Counter(column - i for i, (column, *_) in pairs.items()).most_common(1)
    joints = [joint(name) for name in schema.number_names]
    for i, name in enumerate(schema.action_names):
        stated = ".pos" in name and actions.reason != "as stated"
        if joint(name) in joints and (actions.kind == "positions" or stated):
            column = joints.index(joint(name))
        elif i not in pairs and shifts and 0 <= i + shifts[0][0] < size:  # a parked joint, in its place
            column = i + shifts[0][0]
        else:
            continue
        if np.abs(sent[:, i] - seen[:, column]).mean() <= 0.5 * np.abs(seen[:, column]).max():
            pairs[i] = column, 1.0, 0.0
    return dict(sorted(pairs.items()))


def _most(values: Array) -> Array:
    """A limit for each column. One wild frame does not set it."""
    if not len(values):
        return np.zeros(values.shape[1])
    usual, most = np.quantile(values, [_USUAL, 1], axis=0)
    return np.asarray(np.minimum(_OVER_USUAL * usual, _OVER_MOST * most))


def _eased(limits: Array) -> Array:
    """A joint that hardly moved in the recordings must still be able to ease in."""
    return np.maximum(limits, np.median(limits[limits > 0]) / 20) if limits.any() else limits
