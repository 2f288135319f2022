"""The agent that plays games: a game model and a controller, with or without a forecaster."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from surefoot.base.draws import check_seed
from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of, new_folder, open_folder
from surefoot.base.types import Array, Location, Settings
from surefoot.control import controllers
from surefoot.control.games.player import GamePlayer
from surefoot.control.playing import Choosing
from surefoot.critics.games.backbone import Kind
from surefoot.critics.games.model import GameModel, load_game_model
from surefoot.episodes.model import GAMES
from surefoot.episodes.views import Views

_ONE = np.ones(1, bool)


class _Saved(Settings):
    playing: Choosing
    forecaster: bool


@dataclass(eq=False)
class GameAgent:
    """Call `reset` at the start of each episode, then `act` once a step."""

    model: GameModel
    playing: Choosing
    forecaster: GameModel | None = None
    success_probability: float | None = field(default=None, init=False)  # as of the latest decision
    _player: GamePlayer | None = field(default=None, init=False, repr=False)
    layout = GAMES

    def __post_init__(self) -> None:
        if self.playing.controller == "q_greedy" and self.model.settings.training.stage == "sft":
            raise SurefootError(
                "q_greedy needs a critic, and this model has learnt only the teacher's choices. "
                "Use --controller sample or greedy, or train it with --stage critic."
            )

    @classmethod
    def of(cls, model: GameModel) -> "GameAgent":
        """A critic plays its best move, and a policy samples one."""
        critic = model.settings.training.stage == "critic"
        return cls(model, Choosing(controller="q_greedy" if critic else "sample"))

    def __repr__(self) -> str:
        return f"<GameAgent: {self.model.settings.training.backbone} backbone, {self.playing}>"

    def reset(self, seed: int | None = None) -> None:
        """Start an episode. With a recorded episode's `seed`, it plays as it did there."""
        seed = int(np.random.default_rng().integers(2**63)) if seed is None else check_seed(seed)
        self._player, self.success_probability = self.player(np.array([seed])), None

    def act(self, observation: Any) -> int:
        """The index of the move to play, given the game's raw observation."""
        if self._player is None:
            raise SurefootError("Call agent.reset() before an episode's first act().")
        batch = np.empty((1, 1), object)
        batch[0, 0] = observation
        _, decided = self._player.act(batch, _ONE)
        if self._player.forecast:
            self.success_probability = None if np.isnan(stated := decided.forecasts[0]) else float(stated)
        return int(decided.played[0])

    def player(self, seeds: Array, deadline: int | None = None, limits: Array | None = None) -> GamePlayer:
        forecast = self._forecast if self.valid_forecaster else None
        return GamePlayer(seeds, self._chances, self.playing.epsilon, forecast)

    def but(self, *, controller: str | None = None, epsilon: float | None = None) -> "GameAgent":
        """A copy that plays differently."""
        return replace(self, playing=self.playing.but(controller=controller, epsilon=epsilon))

    def save(self, path: Location, overwrite: bool = False) -> None:
        saved = _Saved(playing=self.playing, forecaster=self.forecaster is not None)
        with new_folder(path, "game agent", saved, overwrite) as folder:
            self.model.save(folder / "model")
            if self.forecaster:
                self.forecaster.save(folder / "forecaster")

    @property
    def valid_forecaster(self) -> GameModel | None:
        """The forecaster, so long as this is still the agent that it describes."""
        return (
            self.forecaster if self.forecaster and self.forecaster.settings.policy == self.identity else None
        )

    @cached_property
    def identity(self) -> str:
        """A hash of all that shapes its behaviour."""
        precision = self.model.settings.training.precision
        parts = f"{self.model.digest()} {precision} {self.playing.model_dump_json()}"
        return hashlib.sha256(parts.encode()).hexdigest()[:16]

    def _chances(self, views: Views) -> Array:
        self.model.settings.require_known(views)
        controller, scores = self.playing.controller, np.where(views.offered, 0, -np.inf)
        if (free := views.offered.sum(axis=1) > 1).any():  # a forced move needs no model
            kind: Kind = "boolean" if controller == "q_greedy" else "choice"
            scores[free] = self.model.answer(views[free], views.offered[free], kind)
        if not np.isfinite(scores[views.offered]).all():
            raise SurefootError("The model's scores are not finite. Train it with a lower learning rate.")
        if controller == "sample":
            return controllers.sample(softmax(scores, axis=1))
        return controllers.q_greedy(views.offered, scores)

    def _forecast(self, views: Views, played: Array, step: int) -> Array:
        assert self.forecaster is not None
        self.forecaster.settings.require_known(views)
        known = self.forecaster.settings.experience
        if known and views.tasks[0] not in known:
            return np.full(len(views), np.nan)
        if known and not known[views.tasks[0]].skilled:
            return np.asarray(known[views.tasks[0]].plain_rate(np.full(len(views), step)))
        asked = np.arange(views.offered.shape[1]) == played[:, None]
        return np.asarray(expit(self.forecaster.answer(views, asked, "boolean")[asked]))


def load_game_agent(path: Location, device: str = "cpu") -> GameAgent:
    """Open a game model's folder as an agent, or one that `attach` wrote."""
    if kind_of(path) != "game agent":
        return GameAgent.of(load_game_model(path, device))
    saved = open_folder(path, "game agent", _Saved)
    forecaster = load_game_model(Path(path, "forecaster"), device) if saved.forecaster else None
    return GameAgent(load_game_model(Path(path, "model"), device), saved.playing, forecaster)


def as_game_agent(agent: GameAgent | Location, device: str = "cpu") -> GameAgent:
    if isinstance(agent, str | PathLike) and kind_of(agent) != "agent":
        return load_game_agent(agent, device)
    if not isinstance(agent, GameAgent):
        raise SurefootError("Cases are played by a game model, and this is a robot's agent. Use --env.")
    return agent
