"""The one agent, for robots and games: a policy, a controller and an executor, with or without critics."""

import math
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefoot.agents import storage
from surefoot.agents.delay import LatePlayer
from surefoot.agents.faults import unblamed
from surefoot.agents.observations import state_of
from surefoot.agents.parts import Parts
from surefoot.agents.player import Decided, Player
from surefoot.base.draws import check_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.episodes.observations import RAW, STATE, Observation, objects
from surefoot.episodes.views import Views

_ONE = np.ones(1, bool)


@dataclass
class Live:
    """The episode that `act` is playing."""

    start: tuple[Array, int | None, Array | None] | None = None  # its seed, deadline and action space
    agent: "Agent | None" = None  # as it plays, once its policy has been tried
    player: Player | None = None
    state: Array | None = None  # the latest observation, as numbers
    decided: Decided | None = None  # what took effect at the latest step, if any
    success_probability: float | None = None
    alarm: bool | None = None

    @property
    def steps(self) -> int:
        return self.player.step if self.player else 0


@dataclass(frozen=True, eq=False, repr=False)
class Agent(Parts):
    """Call `reset` at the start of each episode, then `act` once a step."""

    live: Live = field(default_factory=Live, init=False)

    def reset(
        self, seed: int | None = None, *, deadline: int | None = None, action_space: Any = None
    ) -> None:
        """Start an episode. With the environment's seed, it plays as it does in `rollout`.

        `deadline` defaults to the one that its critics were trained under. Commands keep inside a Box
        `action_space`, as well as inside the one that the recordings name.
        """
        seed = int(np.random.default_rng().integers(2**63)) if seed is None else check_seed(seed)
        box, live = hasattr(action_space, "low"), self.live
        limits = np.c_[action_space.low.ravel(), action_space.high.ravel()] if box else None
        live.start = np.array([seed]), deadline, limits
        live.player = live.state = live.decided = live.success_probability = live.alarm = None

    def act(self, observation: Any) -> Any:
        """This step's command, or the index of a game's move, given the environment's raw observation."""
        with unblamed():
            commands = self._step(observation)
        return int(commands[0, 0]) if self.plays_games else commands[0]

    def decide(self, observation: Any, previous: Any = None, step: int = 0) -> Array:
        """A whole horizon's commands at once, in place of `act`. `previous` was observed a step earlier."""
        if not self.playing.open_loop:
            raise SurefootError("This agent looks at every step, so call act() once a step.")
        player = self._started(observation)
        player.previous = None if previous is None else _observed(player.agent, previous)
        player.step, player.executor.terms[:] = step, 0
        with unblamed():
            first = self._step(observation)
            assert self.live.state is not None
            return np.vstack([first, *player.go_on(self.live.state, first, player.agent.playing.horizon - 1)])

    @property
    def success_probability(self) -> float | None:
        """As of the latest decision. None without a forecaster, or where that does not know."""
        return self.live.success_probability

    @property
    def alarm(self) -> bool | None:
        """Whether that has been too low, or unknown, in this episode."""
        return self.live.alarm

    def player(self, seeds: Array, deadline: int | None, limits: Array | None) -> Player:
        return (LatePlayer if self.playing.delay else Player)(self, seeds, deadline, limits)

    def save(self, path: Location, overwrite: bool = False) -> None:
        storage.save(self.live.agent or self, path, overwrite)

    def _started(self, observation: Any) -> Player:
        live = self.live
        if live.start is None:
            raise SurefootError("Call agent.reset() before an episode's first act().")
        if live.player is None:
            agent = live.agent or self.meeting(observation)
            live.agent, live.player = None if agent is self else agent, agent.player(*live.start)
        return live.player

    def _step(self, observation: Any) -> Array:
        live = self.live
        player = live.player or self._started(observation)
        forecaster = player.agent.valid_forecaster
        try:
            observed = _observed(player.agent, observation)
            live.state, (commands, live.decided) = observed[STATE], player.act(observed, _ONE)
        except SurefootError:
            if forecaster:
                live.success_probability, live.alarm = None, True
            raise
        if forecaster and live.decided:
            stated, alarm = float(live.decided.forecasts[0]), forecaster.settings.alarm
            live.success_probability = None if math.isnan(stated) else stated
            if alarm or math.isnan(stated):
                live.alarm = live.alarm or not (alarm and stated >= alarm.threshold)
        return commands


def load(path: Location, device: str = "cpu") -> Agent:
    """Open a saved agent, or a game model as one. It runs on the CPU unless `device` says otherwise."""
    return storage.load(Agent, path, device)


def _observed(agent: Parts, raw: Any) -> Observation:
    if agent.plays_games:
        return Views.of([raw]).observation()
    observed = {STATE: state_of(raw, agent.layout, agent.device)[None]}
    if agent.policy.reads_raw:  # perhaps after the caller has reused the original
        observed[RAW] = objects([deepcopy(raw)])
    elif not isinstance(raw, np.ndarray) or raw.ndim == 3:  # a dictionary, or an image
        observed[RAW] = objects([raw])
    return observed
