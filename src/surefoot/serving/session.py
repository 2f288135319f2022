"""One client's episodes. A stock client never says where they start, nor shows the steps between requests."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from surefoot.base.draws import named_seed
from surefoot.base.types import Array
from surefoot.control.agent import Agent
from surefoot.control.environment import check_deadline
from surefoot.control.observations import flatten, require_finite
from surefoot.serving.gaps import Follower, Gap, jumped
from surefoot.serving.requests import OBSERVATION_KEYS, OPTIONAL_KEYS, Hints, check_prompt, observation_in


@dataclass(frozen=True)
class Service:
    """What is served, the same for every client."""

    agent: Agent
    rows: int  # of a reply
    deadline: int | None
    seed: int

    @classmethod
    def of(cls, agent: Agent, every_step: bool, deadline: int | None, seed: int) -> "Service":
        check_deadline(deadline)
        critic, playing = agent.valid_forecaster or agent.chooser, agent.playing
        reads_more_than_numbers = agent.foreign or agent.layout.cameras  # which cannot be interpolated
        rows = 1 if every_step or not playing.open_loop or reads_more_than_numbers else playing.horizon
        return cls(agent, rows, deadline or (critic.settings.deadline if critic else None), seed)

    def metadata(self) -> dict[str, Any]:
        layout = self.agent.layout
        return {
            "action_horizon": self.rows,
            "action_names": layout.action_names,
            "observation_names": layout.number_names,
            "cameras": [camera.name for camera in layout.cameras],
            "observation_keys": OBSERVATION_KEYS,
            "optional_keys": OPTIONAL_KEYS,
            "fps": layout.fps,
            "deadline": self.deadline,
            "forecasts": self.agent.valid_forecaster is not None,
        }


class _Answered(NamedTuple):
    step: int
    numbers: Array
    commands: Array


class Session:
    def __init__(self, service: Service, number: int) -> None:
        self._service, self._number = service, number
        self._agent, self._follower = replace(service.agent), Follower(service.agent.encoder)
        self._last: _Answered | None = None
        self._episodes = 0
        self._seed: int | None = None  # the latest that the client gave
        self._guessing = True  # until the client shows that it marks its episodes

    @np.errstate(over="ignore")  # what overflows float32 is refused as infinite
    def answer(self, request: dict[Any, Any]) -> dict[str, Any]:
        agent, started = self._agent, perf_counter()
        check_prompt(request, agent)
        hints, observation = Hints.of(request), observation_in(request, agent)
        numbers = self._numbers(observation)
        self._guessing &= hints.reset is None and hints.step is None
        last = self._last if self._continues(hints, numbers) else None
        if last is None:
            self._start_episode(hints.seed)
        step = last.step + len(last.commands) if last else 0
        if self._service.rows == 1:
            commands = agent.act(observation)[None]
        else:
            step = step if hints.step is None else hints.step
            commands = agent.decide(observation, self._previous(request, last, step, numbers), step)
        self._last = _Answered(step, numbers, commands)
        return {
            "actions": commands,
            "success_probability": agent.success_probability,
            "alarm": agent.alarm,
            "step": step,
            "policy_timing": {"infer_ms": 1000 * (perf_counter() - started)},
        }

    def _numbers(self, observation: Any) -> Array:
        """The observation as the agent lays it out, with zeros for what its cameras see."""
        layout = self._service.agent.layout
        numbers = np.zeros(layout.observation_dim, np.float32)
        if names := layout.number_names:
            numbers[: len(names)] = flatten(observation, layout)
        require_finite(numbers, layout.observation_names, "The observation")
        return numbers

    def _continues(self, hints: Hints, numbers: Array) -> bool:
        last, deadline = self._last, self._service.deadline
        if last is None or hints.reset or hints.seed not in (None, self._seed):
            return False
        if not self._guessing:
            return hints.step is None or hints.step >= max(last.step, 1)
        if deadline and last.step + len(last.commands) >= deadline:
            return False
        return not jumped(self._service.agent.encoder, Gap(last.numbers, last.commands, numbers))

    def _start_episode(self, seed: int | None) -> None:
        own_seed = named_seed(self._service.seed, f"client {self._number}, episode {self._episodes}")
        self._agent.reset(own_seed if seed is None else seed, deadline=self._service.deadline)
        self._follower.rest()
        self._seed, self._episodes = seed, self._episodes + 1

    def _previous(self, request: dict[Any, Any], last: _Answered | None, step: int, numbers: Array) -> Any:
        """The observation one step ago: the client's, or an estimate. None where there was no such step."""
        if (given := request.get("previous")) is not None:
            return given if step else None
        if last is None or not 0 < step - last.step <= len(last.commands):
            return None
        return self._follower.previous(Gap(last.numbers, last.commands[: step - last.step], numbers))


def warm_up(service: Service) -> None:
    """A first decision loads compiled code that no robot should wait for. A foreign policy is not called."""
    if not (service.agent.foreign or service.agent.layout.cameras):
        Session(service, 0).answer({"state": np.zeros(service.agent.layout.observation_dim)})
