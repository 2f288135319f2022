"""What a game's player sees at some decisions, as arrays with a row for each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.observations import STATE, Observation, join

_KEYS = {"tasks": "task", "states": "text"} | {
    name: name for name in ("moves", "descriptions", "offered", "facts", "teaching")
}


@dataclass(frozen=True, eq=False)
class Views:
    """T views of games with up to K moves. Texts are held in arrays of Python strings."""

    tasks: Array  # (T,)
    states: Array  # (T,)
    steps_left: Array  # (T,)
    moves: Array  # (T, K) ids, in alphabetical order
    descriptions: Array  # (T, K)
    offered: Array  # (T, K)
    facts: Array  # (T, K, F) what the text shows, as numbers
    teaching: Array  # (T, K) the teacher's probabilities, or zeros where no teacher was asked

    @classmethod
    def of(cls, observations: Iterable[Mapping[str, Any]]) -> "Views":
        """From the raw observations of one game."""
        seen = list(observations)

        def column(key: str, dtype: type) -> Array:
            return np.array([observation[key] for observation in seen], dtype)

        try:
            offered = column("offered", bool)
            views = cls(
                tasks=column("task", object),
                states=column("state", object),
                steps_left=column("steps_left", np.float32).ravel(),
                moves=column("moves", object),
                descriptions=column("descriptions", object),
                offered=offered,
                facts=column("facts", np.float32),
                teaching=column("teaching", np.float64) if "teaching" in seen[0] else np.zeros(offered.shape),
            )
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise SurefootError(
                "A game's observation is a dictionary with task, moves, state, descriptions, offered, "
                "steps_left and facts. Pass it on as the game gave it."
            ) from error
        if not np.isfinite(views.facts).all():
            raise SurefootError(f"The facts of {views.tasks[0]} must be finite numbers. Fix its view().")
        return views

    @classmethod
    def within(cls, observation: Observation) -> "Views":
        named = {field: observation[key] for field, key in _KEYS.items()}
        return cls(steps_left=observation[STATE][:, 0], **named)

    @classmethod
    def join(cls, parts: Sequence["Views"]) -> "Views":
        return cls(**join([vars(part) for part in parts]))

    def observation(self) -> dict[str, Array]:
        return {STATE: self.steps_left[:, None]} | {key: getattr(self, field) for field, key in _KEYS.items()}

    def are_taught(self) -> bool:
        """Whether each row of `teaching` is a distribution over the offered moves."""
        sound = (self.teaching >= 0) & (self.offered | (self.teaching == 0))
        return bool(sound.all() and np.allclose(self.teaching.sum(axis=1), 1))

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, rows: Array | slice) -> "Views":
        return Views(**{name: values[rows] for name, values in vars(self).items()})
