"""The agent: a proposer, a controller and an executor, with or without critics."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.base.draws import check_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.control.executors import EXECUTORS
from surefoot.control.observations import flatten, require_finite
from surefoot.control.player import Player
from surefoot.control.playing import Playing
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Schema
from surefoot.policies.proposer import Proposer

if TYPE_CHECKING:  # an agent with no network never imports PyTorch
    from surefoot.critics.critic import Critic

_ONE = np.ones(1, bool)


@dataclass(eq=False)
class Agent:
    """Call `reset` at the start of each episode, then `act` once a step."""

    encoder: Encoder
    proposer: Proposer
    playing: Playing
    fitted_horizon: int  # the horizon that `fit` chose for the executor commit
    chooser: "Critic | None" = None
    forecaster: "Critic | None" = None
    success_probability: float | None = field(default=None, init=False)  # as of the latest decision
    _player: Player | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        EXECUTORS[self.playing.executor].check(self.encoder, self.proposer)
        steps = [self.playing.horizon, *(c.settings.horizon for c in (self.chooser, self.forecaster) if c)]
        if max(steps) > self.longest_horizon:
            raise SurefootError(
                f"A horizon of {max(steps)} is longer than this agent's chunks of {self.longest_horizon} "
                "steps. Choose a shorter one, or fit with a greater --chunk."
            )

    def __repr__(self) -> str:
        critics = "".join(f", {role}" for role in ("chooser", "forecaster") if getattr(self, role))
        return f"<Agent: {self.proposer.settings.head} head, {self.playing}{critics}>"

    def reset(
        self, seed: int | None = None, *, deadline: int | None = None, action_space: Any = None
    ) -> None:
        """Start an episode. With the environment's seed, it plays as it does in `rollout`.

        `deadline` defaults to the one that its critics were trained under. Commands keep inside a Box
        `action_space`, as well as inside the one that the recordings name.
        """
        seed = int(np.random.default_rng().integers(2**63)) if seed is None else check_seed(seed)
        limits = None if action_space is None else np.c_[action_space.low.ravel(), action_space.high.ravel()]
        self._player, self.success_probability = self.player(np.array([seed]), deadline, limits), None

    def act(self, observation: Any) -> Array:
        """The command for this step, given the environment's raw observation."""
        if self._player is None:
            raise SurefootError("Call agent.reset() before an episode's first act().")
        names = self.layout.observation_names
        values = flatten(observation, names)
        if len(values) != len(names):
            raise SurefootError(
                f"The observation has {len(values)} numbers, and this agent needs {len(names)}."
            )
        require_finite(values, names, "The observation")
        commands, decided = self._player.act(values[None], _ONE)
        if decided and self.valid_forecaster:
            self.success_probability = float(decided.forecasts[0])
        return np.asarray(commands[0])

    def player(self, seeds: Array, deadline: int | None, limits: Array | None) -> Player:
        return Player(self, seeds, deadline, limits)

    def but(self, *, executor: str | None = None, horizon: int | None = None, **playing: Any) -> "Agent":
        """A copy that plays differently. Another executor brings its usual horizon, unless one is given."""
        changed = self.playing.but(executor=executor, horizon=horizon, **playing)
        if horizon is None and changed.executor != self.playing.executor:
            changed = changed.but(horizon=EXECUTORS[changed.executor].usual_horizon or self.fitted_horizon)
        return replace(self, playing=changed)

    def save(self, path: Location, overwrite: bool = False) -> None:
        from surefoot.control.storage import save

        save(self, path, overwrite)

    @property
    def layout(self) -> Schema:
        return self.encoder.layout

    @property
    def longest_horizon(self) -> int:
        return self.proposer.settings.length

    @property
    def valid_forecaster(self) -> "Critic | None":
        """The forecaster, so long as this is still the agent that it describes."""
        return (
            self.forecaster
            if self.forecaster and self.forecaster.settings.policies == (self.identity,)
            else None
        )

    @cached_property
    def identity(self) -> str:
        """A hash of all that shapes its behaviour."""
        settings = [self.encoder, self.playing, self.proposer.settings]
        weights = [self.proposer.weights()]
        if self.chooser:
            settings.append(self.chooser.settings)
            weights.append(self.chooser.weights())
        digest = hashlib.sha256(
            "".join(part.model_dump_json(exclude_defaults=True) for part in settings).encode()
        )
        for arrays in weights:
            for name in sorted(arrays):
                digest.update(arrays[name].tobytes())
        return digest.hexdigest()[:16]
