"""One client's episodes. A stock client never says where they start, nor shows the steps between requests."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.agents.observations import flatten, require_finite, state_of
from surefoot.agents.watch import require_own
from surefoot.base.draws import named_seed
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.observations import STATE
from surefoot.policies.wrapped.keys import KeyMap
from surefoot.serving.gaps import Follower, Gap, jumped, with_numbers
from surefoot.serving.requests import OBSERVATION_KEYS, OPTIONAL_KEYS, Hints, check_prompt, observation_in
from surefoot.serving.stock import ALOHA, SIMULATED_ALOHA, Client, recognise

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    """What is served, the same for every client."""

    agent: Agent
    every_step: bool  # whether the user asked for replies of one row
    given_deadline: int | None
    seed: int
    horizon: int | None = None  # the steps that the user says each client plays
    rename: KeyMap = ()

    @cached_property
    def deadline(self) -> int | None:
        critic = self.agent.valid_forecaster or self.agent.chooser
        return self.given_deadline or (critic.settings.deadline if critic else None)

    @property
    def chunked(self) -> bool:
        return self.agent.playing.open_loop and not self.every_step

    @property
    def rows(self) -> int:
        """Of a reply to a client that reads the metadata."""
        return self.agent.playing.horizon if self.chunked else 1

    def suited(self, agent: Agent, client: Client | None) -> tuple[Agent, int]:
        """The agent with the rows that a client needs, and how many of those the client plays."""
        own, longest = agent.playing.horizon, agent.policy.length
        if client is None or self.every_step:
            if self.chunked and own < self.rows:
                _log.warning(f"The policy's chunks have only {own} steps. Serve it with --horizon {own}.")
            return agent, own if self.chunked else 1
        if not self.chunked:
            raise SurefootError(
                f"openpi's {client.name} client plays chunks, and this agent looks at every step. Serve it "
                "with --executor commit and no delay, or with --every-step to a client that plays one row."
            )
        plays = self.horizon or client.plays
        if client is SIMULATED_ALOHA and own == ALOHA.plays:
            plays = own
        if client is ALOHA and plays > longest >= SIMULATED_ALOHA.plays:
            plays = SIMULATED_ALOHA.plays
            _log.warning(f"Chunks have {longest} steps. Give ALOHA's client an action horizon of {plays}.")
        if (rows := max(plays, client.rows or own)) > longest:
            raise SurefootError(
                f"openpi's {client.name} client needs {rows} rows, and this agent's chunks have {longest}. "
                "Fit longer ones, or give the client a shorter horizon and serve with that --horizon."
            )
        agent = agent.but(horizon=rows)  # its odds are those of playing every row
        return agent if plays == rows else replace(agent, forecaster=None), plays

    def metadata(self) -> dict[str, Any]:
        layout = self.agent.layout
        return {
            "action_horizon": self.rows,
            "action_names": layout.action_names,
            "observation_names": layout.number_names,
            "cameras": [*dict.fromkeys([*(camera.name for camera in layout.cameras), *self.agent.cameras])],
            "observation_keys": OBSERVATION_KEYS,
            "optional_keys": OPTIONAL_KEYS,
            "fps": layout.fps,
            "deadline": self.deadline,
            "forecasts": self.agent.valid_forecaster is not None,
        }


class _Answered(NamedTuple):
    step: int
    observation: Any
    numbers: Array
    commands: Array  # those that the client is taken to play


class Session:
    def __init__(self, service: Service, number: int) -> None:
        self._service, self._number = service, number
        self._agent, self._follower = replace(service.agent), Follower(service.agent.encoder)
        self._last: _Answered | None = None
        self._plays = service.rows
        self._episodes = 0
        self._seed: int | None = None  # the latest that the client gave
        self._guessing = True  # until the client shows that it marks its episodes

    @np.errstate(over="ignore")  # what overflows float32 is refused as infinite
    def answer(self, request: dict[Any, Any]) -> dict[str, Any]:
        service, started = self._service, perf_counter()
        check_prompt(request, self._agent)
        hints, client = Hints.of(request), recognise(request)
        observation = observation_in(request, service.agent, client, service.rename)
        if self._last is None:
            counts_steps = hints.step is not None and not (client and client.rows)
            self._meet(observation, None if counts_steps else client)
        agent, numbers = self._agent, self._numbers(observation)
        self._guessing &= hints.reset is None and hints.step is None
        last = self._last if self._continues(hints, numbers) else None
        if last is None:
            self._start_episode(hints.seed)
        step = last.step + len(last.commands) if last else 0
        if service.chunked:
            step = step if hints.step is None else hints.step
            previous = self._previous(request, last, step, observation, numbers)
            if agent.layout.cameras and not (agent.policy.reads_raw or agent.cameras):  # embed only once
                if last is None and agent.guard:
                    require_own(agent.guard, agent.layout, observation)
                observation = numbers
            commands = agent.decide(observation, previous, step)
        else:
            commands = agent.act(observation)[None]
        self._last = _Answered(step, observation, numbers, commands[: self._plays])
        return {
            "actions": commands,
            "success_probability": agent.success_probability,
            "alarm": agent.alarm,
            "step": step,
            "policy_timing": {"infer_ms": 1000 * (perf_counter() - started)},
        }

    def _meet(self, observation: Any, client: Client | None) -> None:
        """A wrapped policy shows its sizes only now."""
        agent = self._agent.meeting(observation)
        self._agent, self._plays = self._service.suited(agent, client)
        self._follower = Follower(self._agent.encoder)

    def _numbers(self, observation: Any) -> Array:
        """The observation as the agent lays it out. Cameras give zeros where it embeds them itself."""
        agent, layout = self._agent, self._agent.layout
        if self._service.chunked and not agent.policy.reads_raw:
            return state_of(observation, layout, agent.device)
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
        return not jumped(self._agent.encoder, Gap(last.numbers, last.commands, numbers))

    def _start_episode(self, seed: int | None) -> None:
        own_seed = named_seed(self._service.seed, f"client {self._number}, episode {self._episodes}")
        self._agent.reset(own_seed if seed is None else seed, deadline=self._service.deadline)
        self._follower.rest()
        self._seed, self._episodes = seed, self._episodes + 1

    def _previous(
        self, request: dict[Any, Any], last: _Answered | None, step: int, observation: Any, numbers: Array
    ) -> Any:
        """The observation one step ago: the client's, or an estimate. None where there was no such step."""
        agent = self._agent
        if (given := request.get("previous")) is not None:
            client, rename = recognise(given) if isinstance(given, dict) else None, self._service.rename
            if isinstance(given, dict) and (client or rename):
                given = observation_in(given, self._service.agent, client, rename)
            return given if step else None
        if last is None or not 0 < step - last.step <= len(last.commands):
            return None
        if agent.policy.reads_raw and step - last.step == 1:
            return last.observation
        estimate = self._follower.previous(Gap(last.numbers, last.commands[: step - last.step], numbers))
        return with_numbers(observation, estimate, agent.layout) if agent.policy.reads_raw else estimate


def warm_up(service: Service) -> None:
    """A first decision loads compiled code that no robot should wait for. It has no frames to show."""
    agent, layout = service.agent, service.agent.layout
    if not (agent.policy.reads_raw or agent.cameras):
        start = np.zeros((1, layout.observation_dim), np.float32)
        if agent.guard:
            start[0, agent.guard.columns] = np.add(agent.guard.low, agent.guard.high) / 2
        for each in replace(agent, guard=None), agent:  # the guard may refuse what was never recorded
            player = each.player(np.zeros(1, int), service.deadline, None)
            with suppress(SurefootError):
                for _ in range(2):
                    player.act({STATE: start}, np.ones(1, bool))
