"""Tracking: a chunk becomes target poses, which are steered to at every step.

Steering the pose itself oscillates under delay and lag. So this steers the point where the plant would
come to rest if commands stopped now, which answers a command at once: a Smith predictor. The delay, lag
and gain behind it are estimated during the episode, starting from those of the recordings.

It steers only the columns that really move at the commands' rate, each with one action. The other actions,
such as a gripper's, are played as planned. Such a robot touches things, and what holds it back held the
demonstrator back too. So it is taken to respond as recorded, and only errors beyond the recorded are mended.
"""

import numpy as np
from scipy.linalg import qr

from surefoot.agents.executors.commit import Commit, Stage, clipped, require_known_actions, step_of
from surefoot.base.compiled import compiled
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.features.actions import Actions, running_sums
from surefoot.features.encoder import Encoder
from surefoot.features.plant import RESPONSES, Plant
from surefoot.policies.policy import Policy, Proposal, Request

HEADROOM = 2.0  # commands keep to the recorded range, widened this many times about its middle
_STIFFNESS = 0.7  # the share of an error that one step removes
# Of a steered column's motion, this share may be unexplained, or so many times that of the best.
_UNEXPLAINED, _WORSE = 0.1, 4
_USUAL = 2  # deviations of the recorded error, at every step, that contact may account for
_APART = 0.3  # the least singular value of the steered columns' directions, each of length 1
_DELAYS, _LAGS = (np.array(column) for column in zip(*RESPONSES, strict=True))
_SHARES = 1 / (1 + _LAGS)  # of the way to a command that one step goes


def steered(actions: Actions) -> Plant:
    """The plant's columns that follow the commands closely and apart from each other, and their own actions.

    A carried object follows the hand only some of the time, and no column keeps up with a gripper's command.
    """
    plant = actions.plant
    assert plant is not None
    effects, noise = plant.map * actions.step_size, np.square(plant.noise)
    sizes = np.linalg.norm(effects, axis=1)
    unexplained, directions = noise / (noise + sizes**2), effects / sizes[:, None]
    rows: list[int] = []
    for row in np.argsort(unexplained, kind="stable").tolist():
        close = unexplained[row] <= max(_UNEXPLAINED, _WORSE * unexplained.min())
        if close and np.linalg.matrix_rank(directions[[*rows, row]], tol=_APART) > len(rows):
            rows = sorted([*rows, row])
    drivers = qr(directions[rows], mode="r", pivoting=True)[1][: len(rows)]
    matrix = np.where(np.isin(range(effects.shape[1]), drivers), plant.map[rows], 0)
    kept = {name: [getattr(plant, name)[row] for row in rows] for name in ("columns", "wraps", "noise")}
    return plant.but(matrix=matrix.tolist(), **kept)


def steers_all(actions: Actions, plant: Plant) -> bool:
    """Whether the `steered` plant has every column that the actions drive, and every action that varies."""
    assert actions.plant is not None
    idle = np.equal(actions.low, actions.high)
    return plant.columns == actions.plant.columns and bool((plant.map.any(axis=0) | idle).all())


class Track(Commit):
    """Steer along the chunk for `horizon` steps, so that noise does not add up."""

    usual_horizon = 12
    open_loop = False
    lookahead = int((_DELAYS + _LAGS).max()) + 1

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        assert self.actions.plant is not None
        self._plant = plant = steered(self.actions)
        self._touches = not steers_all(self.actions, plant)
        # Where more than the pose is observed, the recorded poses belong to other scenes.
        self._retraces = not self._touches and len(plant.columns) == stage.encoder.layout.observation_dim
        self._allowed = 0.0  # steps of latency
        self._targets = np.zeros((stage.size, self.length + 1, len(plant.columns)))
        self._response = _Response(
            plant, stage.size, np.linalg.norm(plant.map * self.actions.step_size, axis=1)
        )
        low, high = np.array(self.actions.low), np.array(self.actions.high)
        self._range = np.asarray((low + high + HEADROOM * np.array([low - high, high - low])) / 2, np.float32)

    @classmethod
    def check(cls, encoder: Encoder, policy: Policy) -> None:
        require_known_actions(encoder, "The executor track")
        if encoder.actions.kind == "positions":
            raise SurefootError(
                "The executor track is for actions that are rates. These are positions, which the robot "
                "already steers to, so errors do not add up. Use commit or coherent."
            )
        if encoder.actions.plant is None:
            raise SurefootError(
                "The executor track steers the part of the observation that the actions are rates of, and in "
                "the recordings no column changes at their rate. Record that state too, or use commit."
            )

    def request(self, rows: Array) -> Request:
        return Request(1, self.length, corrections=self._retraces)

    def start(self, rows: Array, observations: Array, proposal: Proposal, played: Array) -> None:
        super().start(rows, observations, proposal, played)
        travel = self._plant.moves(running_sums(self.chunks[rows]))
        offsets = np.concatenate([np.zeros_like(travel[:, :1]), travel], axis=1)
        if proposal.corrections is not None:
            offsets += step_of(proposal.corrections, played)[:, : self.length + 1]
        elif latency := self._plant.delay + self._plant.lag:
            # These are points of rest, not poses: the chunk allows for the recorded latency already.
            offsets += self._response.under_way()[rows, None]
            self._allowed = latency
        self._targets[rows] = offsets + observations[:, None, self._plant.columns]

    def command(self, observations: Array) -> Array:
        commands = super().command(observations)
        self._response.send(self._plant.moves(commands))
        return commands

    def _steer(self, observations: Array) -> Array:
        poses, planned = observations[:, self._plant.columns], step_of(self.chunks, self.ages)
        change = self._mend(poses) if self._touches else self._follow(poses) - self._plant.moves(planned)
        return clipped((planned + self._plant.commands(change))[:, None, None], *self._range)[:, 0]

    def _mend(self, poses: Array) -> Array:
        """(B, D) the move to add to the planned one."""
        errors = self._plant.wrapped(step_of(self._targets, self.ages) - poses - self._response.under_way())
        usual = _USUAL * self.ages[:, None] * self._plant.noise
        return np.asarray(_STIFFNESS * (errors - np.clip(errors, -usual, usual)))

    def _follow(self, poses: Array) -> Array:
        """(B, D) the move to command."""
        rest, gain, latency = self._response.see(poses)
        here, ahead = np.empty((2, *rest.shape))
        _targets_at(self._targets, self.ages + np.maximum(latency - self._allowed, 0), here, ahead)
        return np.asarray((ahead - here + _STIFFNESS * self._plant.wrapped(here - rest)) / gain)


@compiled
def _targets_at(targets: Array, times: Array, here: Array, ahead: Array) -> None:
    """The targets at fractional steps, and a step later. Past the chunk's end they carry straight on."""
    for row in range(len(times)):
        for out, time in (here, times[row]), (ahead, times[row] + 1):
            step = min(int(time), targets.shape[1] - 2)
            for axis in range(targets.shape[2]):
                before, after = targets[row, step, axis], targets[row, step + 1, axis]
                out[row, axis] = before + (time - step) * (after - before)


class _Response:
    """Each row's gain, delay and lag: the least-squares best of a bank of models run side by side."""

    def __init__(self, plant: Plant, size: int, typical_moves: Array) -> None:
        self._plant, self._units = plant, 1 / typical_moves
        self._sent = np.zeros((size, len(plant.columns), int(_DELAYS.max()) + 1))  # the latest first
        self._felt = np.zeros((size, len(plant.columns), len(RESPONSES)))
        self._energy, self._match = np.ones((2, size, len(RESPONSES)))  # as if one step had shown a gain of 1
        self._doubt = 0.02 * np.abs(_DELAYS + _LAGS - plant.delay - plant.lag)
        self._poses: Array | None = None

    def send(self, moves: Array) -> None:
        """Pass one more step's moves through every model's delay and lag."""
        self._sent[..., 1:] = self._sent[..., :-1]
        self._sent[..., 0] = moves
        self._felt += (self._sent[..., _DELAYS] - self._felt) * _SHARES

    def under_way(self) -> Array:
        """(B, D) the motion that has yet to show, if the plant responds as in the recordings."""
        model = int((np.abs(_DELAYS - self._plant.delay) + np.abs(_LAGS - self._plant.lag)).argmin())
        return np.asarray(
            _LAGS[model] * self._felt[..., model] + self._sent[..., : _DELAYS[model]].sum(axis=2)
        )

    def see(self, poses: Array) -> tuple[Array, Array, Array]:
        """The (B, D) point of rest, the (B, 1) gain, and the (B,) steps that a command takes to tell."""
        moved = self._plant.wrapped(poses - (poses if self._poses is None else self._poses)) * self._units
        coming, gain, latency = np.empty(poses.shape), np.empty(len(poses)), np.empty(len(poses))
        state = self._sent, self._felt, self._energy, self._match
        _fit(np.ascontiguousarray(moved), self._units, self._doubt, *state, coming, gain, latency)
        self._poses = poses
        return poses + gain[:, None] * coming, gain[:, None], latency


@compiled
def _fit(
    moved: Array,  # (B, D), in units
    units: Array,
    doubt: Array,
    sent: Array,
    felt: Array,
    energy: Array,
    match: Array,
    coming: Array,  # out (B, D) the motion that has been commanded and has yet to show
    gain: Array,  # out (B,)
    latency: Array,  # out (B,)
) -> None:
    merits = np.empty(len(doubt))
    for row in range(len(moved)):
        for axis in range(len(units)):
            unit, seen = units[axis], moved[row, axis]
            for model in range(len(doubt)):
                expected = felt[row, axis, model] * unit
                energy[row, model] += expected * expected
                match[row, model] += expected * seen
        for model in range(len(doubt)):
            merits[model] = match[row, model] * abs(match[row, model]) / energy[row, model] - doubt[model]
        best, most = 0, merits[0]
        for model in range(len(doubt)):
            if merits[model] > most:
                best, most = model, merits[model]
        gain[row] = min(max(match[row, best] / energy[row, best], 0.4), 2.5)
        latency[row] = _DELAYS[best] + _LAGS[best]
        for axis in range(len(units)):
            coming[row, axis] = _LAGS[best] * felt[row, axis, best]
            for age in range(_DELAYS[best]):
                coming[row, axis] += sent[row, axis, age]
