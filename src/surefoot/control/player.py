"""The player: one agent's state through a batch of episodes, and the decisions that it takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.control import controllers
from surefoot.control.executors import EXECUTORS, Stage
from surefoot.control.executors.commit import step_of
from surefoot.control.variation import vary
from surefoot.encoding.encoder import Situations
from surefoot.policies.proposer import Proposal, Request

if TYPE_CHECKING:
    from surefoot.control.agent import Agent

Raw = Sequence[Any] | None  # each row's observation as the environment gave it


class Decided(NamedTuple):
    """The decisions that some rows took at one step. After `rows`, the fields are those of `Decisions`."""

    rows: Array
    steps: Array
    candidates: Array
    probabilities: Array
    played: Array
    routes: Array
    forecasts: Array


class Choice(NamedTuple):
    """A decision, with what the executor needs to start on it."""

    decided: Decided
    observations: Array
    proposal: Proposal


class Player:
    """Plays one episode for each seed, all in step. A row's draws depend only on its seed and the step."""

    def __init__(self, agent: "Agent", seeds: Array, deadline: int | None, limits: Array | None) -> None:
        self.agent, self._seeds, self._forecaster = agent, seeds, agent.valid_forecaster
        critics = [critic.settings for critic in (self._forecaster, agent.chooser) if critic]
        self._deadline = deadline or (critics[0].deadline if critics else 0)
        self._judged = max([agent.playing.reach, *(settings.horizon for settings in critics)])
        low, high = np.full((2, agent.layout.action_dim), [[-np.inf], [np.inf]], np.float32)
        for known in (agent.layout.action_limits, limits):
            if known is not None:
                low, high = np.maximum(low, np.array(known)[:, 0]), np.minimum(high, np.array(known)[:, 1])
        playing, longest = agent.playing, agent.longest_horizon
        spare = (longest if playing.background else playing.reach) - playing.horizon
        stage = Stage(agent.encoder, len(seeds), playing.horizon, longest, low, high, spare)
        self.executor = EXECUTORS[playing.executor](stage)
        recorded = agent.encoder.actions.low, agent.encoder.actions.high
        self._range = np.array((low, high) if agent.foreign else recorded, np.float32)
        self.previous: tuple[Array, Raw] | None = None
        self.step = 0

    def act(self, observations: Array, live: Array, raw: Raw = None) -> tuple[Array, Decided | None]:
        """(B, A) commands for (B, O) observations, and the decisions that take effect now, if any."""
        previous, raw_previous = self.previous or (observations, raw)
        decided = self.advance(Situations(observations, previous, raw, raw_previous), live)
        commands = self.command(observations)
        self.previous, self.step = (observations, raw), self.step + 1
        return commands, decided

    def advance(self, at: Situations, live: Array) -> Decided | None:
        rows = np.flatnonzero(self.executor.due(at.observations) & live)
        if not len(rows):
            return None
        return self.start(self.choose(rows, at.only(rows), self.request(rows), self.step))

    def request(self, rows: Array) -> Request:
        return self.executor.request(rows)

    def command(self, observations: Array) -> Array:
        return self.executor.command(observations)

    def start(self, choice: Choice) -> Decided:
        self.executor.start(choice.decided.rows, choice.observations, choice.proposal, choice.decided.played)
        return choice.decided

    def choose(
        self,
        rows: Array,
        at: Situations,
        request: Request,
        step: int,
        mismatch: Callable[[Array], Array | None] | None = None,
    ) -> Choice:
        """Draw candidates and pick one. It changes nothing, so it can run while commands are sent."""
        agent, playing, draws = self.agent, self.agent.playing, Draws.at(self._seeds[rows], step)
        count, length = max(request.count, playing.candidates), max(request.length, self._judged)
        proposal = agent.proposer.propose(at, replace(request, count=count, length=length), draws)
        chunks = proposal.chunks
        if not np.isfinite(chunks).all():
            raise SurefootError(
                f"At step {step} the policy gave a chunk with NaN or infinity, which was not sent."
            )
        if playing.spread:
            chunks = vary(chunks, agent.encoder.actions, playing.spread, draws)
        chunks = np.clip(chunks, *self._range)

        allowed = np.ones((len(rows), count), bool)
        if (misfits := (mismatch or partial(self.executor.mismatch, rows))(chunks)) is not None:
            last = count // 4 if agent.chooser else 0  # a chooser is left some room to choose
            allowed = misfits <= np.partition(misfits, last, axis=1)[:, last, None]
        if request.opening is not None:  # the critics judge what will really be sent
            chunks[:, :, : request.opening.shape[1]] = request.opening[:, None]
        steps_left = self._deadline - step
        if agent.chooser:
            probabilities = controllers.q_greedy(allowed, agent.chooser.judge(at, steps_left, chunks))
        else:
            probabilities = controllers.sample(allowed)
        probabilities = controllers.explore(probabilities, playing.epsilon)
        played = controllers.pick(probabilities, draws.uniform("play")) if count > 1 else np.zeros_like(rows)

        forecasts = np.full(len(rows), np.nan)
        if self._forecaster:
            forecasts = self._forecaster.judge(at, steps_left, step_of(chunks, played)[:, None])[:, 0]
        steps, routes = np.full(len(rows), step), step_of(proposal.routes, played)
        decided = Decided(rows, steps, chunks[:, :, : self._judged], probabilities, played, routes, forecasts)
        return Choice(decided, at.observations, replace(proposal, chunks=chunks))
