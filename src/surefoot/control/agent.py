"""The agent: a proposer, a controller and an executor, with or without critics."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.base.draws import check_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location, Settings
from surefoot.control.executors import EXECUTORS
from surefoot.control.executors.commit import require_known_actions
from surefoot.control.faults import blame
from surefoot.control.guard import Guard
from surefoot.control.identity import identity_of
from surefoot.control.late import LatePlayer
from surefoot.control.observations import flatten, layout_of, require_finite, unmatched_keys, with_cameras
from surefoot.control.player import Decided, Player
from surefoot.control.playing import Playing
from surefoot.control.screening import Screen
from surefoot.control.trained import as_trained, guard_from
from surefoot.encoding.encoder import Encoder
from surefoot.episodes.model import Schema
from surefoot.policies.foreign.head import ForeignHead
from surefoot.policies.kernel import KernelHead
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
    guard: Guard | None = None  # None where nothing is known of the robot
    device: str = "cpu"  # on which its cameras' frames are embedded
    success_probability: float | None = field(default=None, init=False)  # as of the latest decision
    alarm: bool | None = field(default=None, init=False)  # whether that has been low or unknown since reset
    decided: Decided | None = field(default=None, init=False)  # what took effect at the latest step, if any
    seen: Array | None = field(default=None, init=False)  # the latest observation, as `observe` gave it
    _start: tuple[Array, int | None, Array | None] | None = field(default=None, init=False)
    _player: Player | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        encoder, features = self.encoder, self.encoder.features + self.encoder.goal
        columns = [*encoder.angles, *(feature.highest_column for feature in features)]
        inside = all(0 <= column < self.layout.observation_dim for column in columns)
        if not (encoder.is_blank or (inside and encoder.actions.fit_in(self.layout))):
            raise SurefootError("The agent's features or actions do not suit its own columns. Fit it again.")
        if self.guard and not self.guard.fits_in(self.layout):
            raise SurefootError("The agent's guard does not suit its own columns. Fit it again.")
        EXECUTORS[self.playing.executor].check(self.encoder, self.proposer)
        if self.playing.spread:
            require_known_actions(self.encoder, "--spread")
        steps = [self.playing.reach, *(c.settings.horizon for c in (self.chooser, self.forecaster) if c)]
        if max(steps) > self.longest_horizon:
            raise SurefootError(
                f"A horizon{' and delay' if self.playing.delay else ''} of {max(steps)} is longer than this "
                f"agent's chunks of {self.longest_horizon} steps. Choose a shorter one, or fit longer chunks."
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
        self._start, self._player = (np.array([seed]), deadline, limits), None
        self.success_probability = self.alarm = self.decided = self.seen = None

    def act(self, observation: Any) -> Array:
        """The command for this step, given the environment's raw observation."""
        player = self._player or self._playing(observation)
        try:
            self.seen = self.observe(observation)
            commands, self.decided = player.act(self.seen[None], _ONE, self._kept(observation))
        except SurefootError:
            if self.valid_forecaster:
                self.success_probability, self.alarm = None, True
            raise
        if self.forecaster and self.decided and (forecaster := self.valid_forecaster):
            stated, alarm = float(self.decided.forecasts[0]), forecaster.settings.alarm
            self.success_probability = None if math.isnan(stated) else stated
            if alarm or math.isnan(stated):
                self.alarm = self.alarm or not (alarm and stated >= alarm.threshold)
        command: Array = commands[0]
        return command

    def decide(self, observation: Any, previous: Any = None, step: int = 0) -> Array:
        """A whole horizon's commands at once, in place of `act`. `previous` was observed a step earlier."""
        if not self.playing.open_loop:
            raise SurefootError("This agent looks at every step, so call act() once a step.")
        player = self._playing(observation)
        player.previous = None if previous is None else (self.observe(previous)[None], self._kept(previous))
        player.step, player.executor.terms[:] = step, 0
        first = self.act(observation)[None]
        assert self.seen is not None
        return np.vstack([first, *player.go_on(self.seen[None], first, self.playing.horizon - 1)])

    @property
    def steps(self) -> int:
        """How many have been played since `reset`."""
        return self._player.step if self._player else 0

    def _playing(self, observation: Any) -> Player:
        if self._start is None:
            raise SurefootError("Call agent.reset() before an episode's first act().")
        if self._player is None:
            if (met := self.meeting(observation)) is not self:
                vars(self).pop("identity", None)
                vars(self).update({f.name: getattr(met, f.name) for f in fields(self) if f.init})
            self._player = self.player(*self._start)
        return self._player

    def observe(self, observation: Any) -> Array:
        """A raw observation as the agent's numbers, embeddings included. `act` takes these too."""
        layout = self.encoder.layout
        values, names = flatten(observation, layout), layout.observation_names
        if layout.cameras:
            values = with_cameras(values[None], [observation], layout, self.device)[0]
        if len(values) != len(names):
            raise SurefootError(
                f"The observation has {len(values)} numbers, and this agent needs {len(names)}."
            )
        require_finite(values, names, "The observation")
        return values

    def screen(self, observation: Any) -> None:
        """Refuse an observation that could not start an episode of this robot's."""
        if self.guard:
            numbers, keys = flatten(observation, self.layout), unmatched_keys(observation, self.layout)
            for cause in (
                Screen(self.guard, self.layout.observation_names).faults(numbers[None], None, keys).values()
            ):
                blame([0], cause)

    def _kept(self, observation: Any) -> list[Any]:
        """A foreign policy gets a copy, as it may read it after the caller has reused the original."""
        return [deepcopy(observation) if isinstance(self.proposer, ForeignHead) else observation]

    def player(self, seeds: Array, deadline: int | None, limits: Array | None) -> Player:
        return (LatePlayer if self.playing.delay else Player)(self, seeds, deadline, limits)

    def meeting(self, observation: Any, layout: Schema | None = None) -> "Agent":
        """Itself, once a foreign policy has been tried on an observation to learn the sizes."""
        if self.foreign is None or self.foreign.settings.shape:
            return self
        head = self.foreign.tried_on(observation)
        assert head.settings.shape is not None
        length, size = head.settings.shape
        encoder, recorded = self.encoder, head.policy.recorded
        if encoder.is_blank:
            encoder = Encoder.blank(as_trained(layout or layout_of(observation, size), recorded))
        if size != encoder.layout.action_dim:
            raise SurefootError(
                f"{head.settings.source} gives actions of {size} numbers, not {encoder.layout.action_dim}. "
                "A chunk has the shape (steps, action size)."
            )
        guard = self.guard or guard_from(recorded, encoder.layout)
        usual = head.settings.preset.horizon or min(self.fitted_horizon, length)
        playing = self.playing.but(horizon=usual if self.playing.horizon == self.fitted_horizon else None)
        return replace(
            self, encoder=encoder, proposer=head, playing=playing, fitted_horizon=usual, guard=guard
        )

    def but(self, *, executor: str | None = None, horizon: int | None = None, **playing: Any) -> "Agent":
        """A copy that plays differently. Another executor brings its usual horizon, unless one is given."""
        if playing.get("spread"):
            playing.setdefault("spread_on_hardware", True)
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
    def foreign(self) -> ForeignHead | None:
        return self.proposer if isinstance(self.proposer, ForeignHead) else None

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
        """A hash of all that shapes its behaviour, but for the guard, which acts only on the unusual."""
        playing = self.playing.but(spread_on_hardware=False)
        settings: list[Settings] = [self.encoder, playing, self.proposer.settings]
        head = self.proposer
        weights, task = [head.fingerprint if isinstance(head, KernelHead) else head.weights()], ""
        if self.foreign:  # what is learnt about it changes nothing, until that is used to vary or steer
            used = playing.spread or not EXECUTORS[playing.executor].open_loop
            settings, task = settings[:2] if used else [playing], self.foreign.settings.task or ""
        if self.chooser:
            settings.append(self.chooser.settings)
            weights.append(self.chooser.weights())
        return identity_of(settings, task, weights)
