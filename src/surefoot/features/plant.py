"""The plant: how rate commands move part of the observation, identified from episodes.

v[t] = v[t−1] + (u[t − delay] − v[t−1]) / (1 + lag)
y[t+1] = y[t] + matrix · v[t] + noise · ξ                y is some columns of the observation
"""

from functools import lru_cache
from itertools import product
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from surefoot.base.compiled import compiled
from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes
from surefoot.features.features import wrap
from surefoot.features.repeats import repeated_columns

RESPONSES = tuple(product(range(5), (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0)))  # (delay, lag), in steps
_LEAST_EXPLAINED = 0.5  # of a column's motion, for it to count as driven
_MOST_FRAMES = 30_000  # enough to identify a plant


class Plant(Settings):
    columns: tuple[int, ...]
    wraps: tuple[bool, ...]  # which of them are wrapping angles
    matrix: tuple[tuple[float, ...], ...]  # (D, A)
    delay: int = Field(ge=0, le=1000)  # steps
    lag: NonNegativeFloat  # steps
    noise: tuple[float, ...]  # (D,) standard deviation of one step's unexplained motion
    explained: float  # the least share of a column's motion that the commands explain

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if not self.columns or {len(self.wraps), len(self.matrix), len(self.noise)} != {len(self.columns)}:
            raise ValueError("wraps, matrix and noise need one entry for each column")
        return self

    @property
    def map(self) -> Array:
        return np.array(self.matrix)

    def moves(self, commands: Array) -> Array:
        """(..., D) the motion that (..., A) commands cause, once they have taken effect."""
        return np.asarray(commands @ self.map.T)

    def commands(self, moves: Array) -> Array:
        """(..., A) the least commands that cause (..., D) moves."""
        return np.asarray(moves @ _inverse(self.matrix).T)

    def wrapped(self, differences: Array) -> Array:
        """(..., D) differences of poses, taking angles the short way round."""
        return np.where(self.wraps, wrap(differences), differences) if any(self.wraps) else differences


def identify(episodes: Episodes, angles: tuple[int, ...], columns: tuple[int, ...] = ()) -> Plant | None:
    """The plant that best explains these columns, or those that the actions drive. None if there are none."""
    sample = episodes.holding(
        episodes.items[: np.searchsorted(np.cumsum(episodes.lengths), _MOST_FRAMES) + 1]
    )
    moves = (sample.observations - sample.previous)[sample.steps > 0].astype(np.float64)
    moves[:, angles] = wrap(moves[:, angles])
    if len(moves) < 5 * sample.schema.action_dim:
        return None
    motion = np.square(moves).mean(axis=0)

    def explain(delay: int, lag: float) -> tuple[Array, Array]:
        felt = felt_commands(sample.actions, sample.steps, delay, lag)[sample.remaining > 1]
        matrix = np.linalg.lstsq(felt.T @ felt, felt.T @ moves)[0].T
        return matrix, np.square(moves - felt @ matrix.T).mean(axis=0)

    fits = [explain(*response) for response in RESPONSES]
    unexplained = np.divide(
        [e for _, e in fits], motion, out=np.ones((len(fits), len(motion))), where=motion > 0
    )
    if not columns:
        best = unexplained.argmin(axis=0)
        rows = np.array([fits[fit][0][column] for column, fit in enumerate(best)])
        unexplained[:, repeated_columns(sample)] = 1
        unexplained[:, moves.var(axis=0) < 1e-6 * motion] = 1  # a clock
        columns = _driven(rows * np.sqrt(np.square(sample.actions).mean(axis=0)), unexplained.min(axis=0))
    if not columns:
        return None
    chosen = int(np.log(unexplained[:, columns] + 1e-12).sum(axis=1).argmin())
    matrix, errors = fits[chosen]
    return Plant(
        columns=columns,
        wraps=tuple(column in angles for column in columns),
        matrix=matrix[list(columns)].tolist(),
        delay=RESPONSES[chosen][0],
        lag=RESPONSES[chosen][1],
        noise=np.sqrt(errors[list(columns)]).tolist(),
        explained=1 - unexplained[chosen, columns].max(),
    )


@lru_cache(maxsize=8)
def _inverse(matrix: tuple[tuple[float, ...], ...]) -> Array:
    return np.linalg.pinv(matrix)


@compiled
def felt_commands(commands: Array, steps: Array, delay: int, lag: float) -> Array:
    """(frames, A) commands after delay and lag, which is v above. Each episode starts from rest."""
    felt = np.empty(commands.shape)
    for frame in range(len(commands)):
        for axis in range(commands.shape[1]):
            arrived = commands[frame - delay, axis] if steps[frame] >= delay else 0.0
            before = felt[frame - 1, axis] if steps[frame] else 0.0
            felt[frame, axis] = before + (arrived - before) / (1 + lag)
    return felt


def _driven(rows: Array, unexplained: Array) -> tuple[int, ...]:
    """The best-explained columns that the actions can move independently of each other."""
    chosen: list[int] = []
    for column in np.argsort(unexplained, kind="stable"):
        if 1 - unexplained[column] < _LEAST_EXPLAINED:
            break
        trial = rows[[*chosen, column]]
        if np.linalg.matrix_rank(trial / np.linalg.norm(trial, axis=1, keepdims=True), tol=0.1) > len(chosen):
            chosen.append(int(column))
    return tuple(sorted(chosen))
