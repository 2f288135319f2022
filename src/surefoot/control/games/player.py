"""Deciding among a game's moves, for a batch of episodes; and the scripted teacher as an actor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.control import controllers
from surefoot.control.player import Decided
from surefoot.episodes.model import GAMES
from surefoot.episodes.views import Views


@dataclass
class GamePlayer:
    """Each move is a candidate of one step. A row's draws depend only on its seed and the decision."""

    seeds: Array
    policy: Callable[[Views], Array]  # (B, K) chances, before exploration
    epsilon: float
    forecast: Callable[[Views, Array, int], Array] | None = None  # of the moves played at a step
    step: int = 0

    def act(self, observations: Array, live: Array, raw: object = None) -> tuple[Array, Decided]:
        rows = np.flatnonzero(live)
        views = Views.of(observations[rows, 0])
        if not views.offered.any(axis=1).all():
            raise SurefootError("The observation offers no move: its episode is over. Reset the game.")
        probabilities = controllers.explore(self.policy(views), self.epsilon, views.offered)
        played = controllers.pick(probabilities, Draws.at(self.seeds[rows], self.step).uniform("play"))
        moves = np.indices(probabilities.shape, np.float32)[1, :, :, None, None]
        forecasts = self.forecast(views, played, self.step) if self.forecast else np.full(len(rows), np.nan)
        commands, steps = np.zeros((len(live), 1), np.float32), np.full(len(rows), self.step)
        commands[rows, 0], self.step = played, self.step + 1
        return commands, Decided(rows, steps, moves, probabilities, played, np.full(len(rows), -1), forecasts)


@dataclass(frozen=True)
class Teaching:
    """Each game's own teacher, which with an ε of 1 is random play."""

    epsilon: float
    layout = GAMES

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise SurefootError(f"--epsilon must be between 0 and 1 (got {self.epsilon}).")

    @property
    def identity(self) -> str:
        return f"teacher-{self.epsilon:g}"

    def player(self, seeds: Array, deadline: int, limits: Array) -> GamePlayer:
        return GamePlayer(seeds, _taught, self.epsilon)


def _taught(views: Views) -> Array:
    if views.teaching.shape != views.offered.shape or not views.are_taught():
        raise SurefootError(
            f"The teacher of {views.tasks[0]} must give each move a probability, and those of the offered "
            "moves must sum to 1. Fix its teach()."
        )
    return views.teaching
