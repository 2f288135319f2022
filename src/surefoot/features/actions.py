"""What actions mean: positions to reach, or rates to move at."""

import re
from typing import Literal, TypeAlias

import numpy as np

from surefoot.base.compiled import compiled
from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes, Schema
from surefoot.episodes.windows import Plans
from surefoot.features.plant import Plant, identify
from surefoot.features.repeats import repeated_columns

ActionKind: TypeAlias = Literal["positions", "rates"]
Anchor: TypeAlias = tuple[int, float, float]  # a column, a scale and an offset

# Two plans take the same route if, so many steps on, they are within this share of a typical travel.
ROUTE_STEPS, ROUTE_RADIUS = 12, 0.4
_GRIPPER = re.compile(r"grip|jaw|claw", re.IGNORECASE)
_SAMPLE = 20_000  # frames that statistics are taken from
_MOST_FRAMES = 500_000  # that those are spread over


class Actions(Settings):
    kind: ActionKind
    reason: str  # why, in words
    low: tuple[float, ...]  # the recorded range
    high: tuple[float, ...]
    anchors: tuple[Anchor, ...] = ()  # positions: "stay here" is scale·column + offset
    plant: Plant | None = None  # rates: what they drive, if it is observed
    step_size: tuple[float, ...] = ()  # root mean square of one step's travel
    route_size: tuple[float, ...] = ()  # root mean square of the travel in ROUTE_STEPS
    grippers: tuple[int, ...] = ()  # the actions that open and close something

    @property
    def roles(self) -> tuple[str, ...]:
        """Whether each action is a position, a rate or a gripper."""
        usual = self.kind.removesuffix("s")
        return tuple("gripper" if i in self.grippers else usual for i in range(len(self.low)))

    def fit_in(self, layout: Schema) -> bool:
        """Whether every size and column suits the layout. Compiled code relies on that."""
        size, plant = layout.action_dim, self.plant
        by_action = [self.low, self.high, self.step_size, self.route_size, self.anchors or self.low]
        columns = [column for column, _, _ in self.anchors]
        if plant:
            by_action, columns = [*by_action, *plant.matrix], [*columns, *plant.columns]
        return {*map(len, by_action)} == {size} and all(0 <= c < layout.observation_dim for c in columns)

    def anchor(self, observations: Array) -> Array:
        """(B, A) the action that stays where it is."""
        if not self.anchors:
            return np.zeros((len(observations), len(self.low)), np.float32)
        columns, scales, offsets = zip(*self.anchors, strict=True)
        return np.asarray(observations[:, columns] * scales + offsets, np.float32)

    def travel(self, observations: Array, chunks: Array) -> Array:
        """How far (B, ..., L, A) chunks have led from their start by each step, in the actions' units."""
        if self.kind == "rates":
            return running_sums(chunks)
        return np.asarray(
            chunks - np.expand_dims(self.anchor(observations), tuple(range(1, chunks.ndim - 1)))
        )

    def travelled(self, before: Array, after: Array) -> Array | None:
        """(B, A) the travel that leads from some observations to others, or None if it cannot be seen."""
        if self.plant:
            return self.plant.commands(self.plant.wrapped((after - before)[:, self.plant.columns]))
        return self.anchor(after) - self.anchor(before) if self.anchors else None

    def observed_part(self, travel: Array) -> Array:
        """(..., A) travel without what leaves no trace in the observation."""
        if self.plant:
            return self.plant.commands(self.plant.moves(travel))
        return np.where([scale != 0 for _, scale, _ in self.anchors] or False, travel, 0)

    def moves(self, travel: Array) -> Array:
        """(..., D) the observed part of (..., A) travel, in the observation's units; else all of it."""
        if self.plant:
            return self.plant.moves(travel)
        scales = np.array([scale for _, scale, _ in self.anchors], np.float32)
        return travel.compress(scales != 0, axis=-1) / scales[scales != 0] if scales.any() else travel

    @property
    def pose_columns(self) -> tuple[int, ...]:
        """The D columns of the observation that the actions move."""
        return (
            self.plant.columns if self.plant else tuple(column for column, scale, _ in self.anchors if scale)
        )

    @property
    def route_units(self) -> Array:
        """(A,) factors that give a typical plan's travel in ROUTE_STEPS a length of 1."""
        size = np.array(self.route_size, np.float32)
        return np.asarray(1 / np.where(size > 0, size * np.count_nonzero(size) ** 0.5, np.inf), np.float32)

    def destinations(self, observations: Array, chunks: Array) -> Array:
        """(B, ..., A) where chunks lead in ROUTE_STEPS, in route units."""
        return np.asarray(
            self.travel(observations, chunks[..., :ROUTE_STEPS, :])[..., -1, :] * self.route_units
        )


def running_sums(chunks: Array) -> Array:
    """Along the steps of (..., L, A) chunks, as float32. `np.cumsum` slows `adaptive` by a quarter."""
    sums = chunks.astype(np.float32, order="C")
    _accumulate(sums.ravel(), chunks.shape[-2], chunks.shape[-1])
    return sums


@compiled
def _accumulate(cells: Array, length: int, width: int) -> None:
    for chunk in range(0, len(cells), max(length * width, 1)):
        for axis in range(width):
            total = np.float32(0)
            for step in range(length):
                cell = np.uint64(chunk + step * width + axis)
                cells[cell] = total = total + cells[cell]


def understand_actions(
    episodes: Episodes, angles: tuple[int, ...], kind: ActionKind | None = None
) -> Actions:
    """Work out what the actions mean, unless `kind` says."""
    commanded = (Plans.of(batch).commands for batch in episodes.batches())
    extremes = np.vstack([(commands.min(axis=0), commands.max(axis=0)) for commands in commanded])
    episodes = episodes.sample(_MOST_FRAMES)
    frames = np.arange(0, episodes.frames, -(-episodes.frames // _SAMPLE))
    observations, actions = episodes.observations[frames], episodes.actions[frames]
    moving, repeats = int(np.count_nonzero(_in_use(episodes))), repeated_columns(episodes)
    anchors, alike, related = _anchors(observations, actions, repeats)
    plant = (
        None if kind == "positions" or (kind is None and 2 * alike > moving) else identify(episodes, angles)
    )
    if not plant and 2 * related <= moving:  # a pose may equal the last command, if it gets there in a step
        anchors, alike, related = _anchors(observations, actions, ())
    if kind:
        reason = "as stated"
    elif plant:
        names = ", ".join(episodes.schema.observation_names[column] for column in plant.columns)
        kind, reason = "rates", f"they explain {plant.explained:.0%} or more of each step's change in {names}"
    elif 2 * related > moving:
        kind, reason = "positions", f"{related} of the {moving} that move follow a column of the observation"
    else:
        kind, reason = "rates", "they do not follow the observation, though no column changes at their rate"

    plans = Plans.of(episodes)
    meaning = Actions(
        kind=kind,
        reason=reason,
        low=extremes.min(axis=0).tolist(),
        high=extremes.max(axis=0).tolist(),
        anchors=anchors if kind == "positions" else (),
        plant=plant,
        grippers=_grippers(episodes),
    )
    travel = meaning.travel(observations, plans.chunks(frames, ROUTE_STEPS)[0]).astype(np.float64)
    step, route = np.sqrt(np.square([travel[:, 1] - travel[:, 0], travel[:, -1]]).mean(axis=1))
    return meaning.but(step_size=step.tolist(), route_size=np.where(step > 0, route, 0).tolist())


def _grippers(episodes: Episodes) -> tuple[int, ...]:
    """Actions that are named so, or that hold a level for long and then jump, while most others do not."""
    names, sent = episodes.schema.action_names, episodes.actions
    changes = np.abs(np.diff(sent, axis=0))[episodes.steps[1:] > 0]
    moving = changes > 0.02 * np.ptp(sent, axis=0)
    jumps = (changes > 0.4 * np.ptp(sent, axis=0)).sum(axis=0)
    holds = (moving.sum(axis=0) < 0.2 * len(moving)) & (jumps > 0.5 * moving.sum(axis=0))
    named = [bool(_GRIPPER.search(name)) for name in names]
    found = named if any(named) else holds & (2 * holds.sum() < len(names))
    return tuple(np.flatnonzero(found).tolist())


def _in_use(episodes: Episodes) -> Array:
    """(A,) whether each action moves, and does not merely jitter round a parked pose."""
    sent, spreads = episodes.actions, episodes.actions.std(axis=0)
    jitter = np.diff(sent, axis=0).std(axis=0) > spreads if len(sent) > 1 else False
    return np.asarray((np.ptp(sent, axis=0) > 0) & ~(jitter & (spreads < 0.05 * spreads.max())))


def _anchors(
    observations: Array, actions: Array, unusable: tuple[int, ...]
) -> tuple[tuple[Anchor, ...], int, int]:
    """Each action's anchor; how many are a column as it stands; and how many are one in any units."""
    anchors, alike, related = [], 0, 0
    columns = np.delete(np.arange(observations.shape[1]), unusable)
    observations = observations[:, columns].astype(np.float64)
    centred, spreads = observations - observations.mean(axis=0), observations.std(axis=0)
    for action in actions.T.astype(np.float64):
        gaps = np.sqrt(np.square(observations - action[:, None]).mean(axis=0))
        covariances = centred.T @ (action - action.mean()) / len(action)
        correlations = np.abs(covariances) / np.maximum(spreads * action.std(), 1e-30)
        if gaps.min(initial=np.inf) < 0.5 * action.std():
            anchors.append((int(columns[gaps.argmin()]), 1.0, 0.0))
            alike, related = alike + 1, related + 1
        elif correlations.max(initial=0) > 0.9:
            best = int(correlations.argmax())
            scale = covariances[best] / spreads[best] ** 2
            anchors.append((int(columns[best]), scale, action.mean() - scale * observations[:, best].mean()))
            related += 1
        else:
            anchors.append((0, 0.0, action.mean()))
    return tuple(anchors), alike, related
