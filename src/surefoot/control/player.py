"""The player: one agent's state through a batch of episodes, and the decisions that it takes."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.control import controllers
from surefoot.control.executors import EXECUTORS, Stage
from surefoot.control.executors.commit import step_of
from surefoot.control.variation import vary
from surefoot.encoding.encoder import Situations

if TYPE_CHECKING:
    from surefoot.control.agent import Agent


class Decided(NamedTuple):
    """The decisions that some rows took at one step. After `rows`, the fields are those of `Decisions`."""

    rows: Array
    steps: Array
    candidates: Array
    probabilities: Array
    played: Array
    routes: Array
    forecasts: Array


class Player:
    """Plays one episode for each seed, all in step. A row's draws depend only on its seed and the step."""

    def __init__(self, agent: "Agent", seeds: Array, deadline: int | None, limits: Array | None) -> None:
        self._agent, self._seeds, self._forecaster = agent, seeds, agent.valid_forecaster
        critics = [critic.settings for critic in (self._forecaster, agent.chooser) if critic]
        self._deadline = deadline or (critics[0].deadline if critics else 0)
        self._judged = max((settings.horizon for settings in critics), default=1)
        low, high = np.full((2, agent.layout.action_dim), [[-np.inf], [np.inf]], np.float32)
        for known in (agent.layout.action_limits, limits):
            if known is not None:
                low, high = np.maximum(low, np.array(known)[:, 0]), np.minimum(high, np.array(known)[:, 1])
        stage = Stage(agent.encoder, len(seeds), agent.playing.horizon, agent.longest_horizon, low, high)
        self._executor = EXECUTORS[agent.playing.executor](stage)
        self._range = np.array([agent.encoder.actions.low, agent.encoder.actions.high], np.float32)
        self._previous: Array | None = None
        self._step = 0

    def act(self, observations: Array, live: Array) -> tuple[Array, Decided | None]:
        """(B, A) commands for (B, O) observations, and the decisions behind them, if any were taken."""
        previous = observations if self._previous is None else self._previous
        rows = np.flatnonzero(self._executor.due(observations) & live)
        decided = self._decide(rows, Situations(observations[rows], previous[rows])) if len(rows) else None
        commands = self._executor.command(observations)
        self._previous, self._step = observations, self._step + 1
        return commands, decided

    def _decide(self, rows: Array, at: Situations) -> Decided:
        agent, playing, draws = self._agent, self._agent.playing, Draws.at(self._seeds[rows], self._step)
        request = self._executor.request(rows)
        count, length = max(request.count, playing.candidates), max(request.length, self._judged)
        proposal = agent.proposer.propose(at, replace(request, count=count, length=length), draws)
        chunks = proposal.chunks
        if not np.isfinite(chunks).all():
            raise SurefootError(
                f"At step {self._step} the observation is too far from any that the policy knows."
            )
        if playing.spread:
            chunks = vary(chunks, agent.encoder.actions, playing.spread, draws)
        chunks = np.clip(chunks, *self._range)

        allowed = np.ones((len(rows), count), bool)
        if (mismatch := self._executor.mismatch(rows, chunks)) is not None:
            last = count // 4 if agent.chooser else 0  # a chooser is left some room to choose
            allowed = mismatch <= np.partition(mismatch, last, axis=1)[:, last, None]
        steps_left = self._deadline - self._step
        if agent.chooser:
            probabilities = controllers.q_greedy(allowed, agent.chooser.judge(at, steps_left, chunks))
        else:
            probabilities = controllers.sample(allowed)
        probabilities = controllers.explore(probabilities, playing.epsilon)
        played = controllers.pick(probabilities, draws.uniform("play")) if count > 1 else np.zeros_like(rows)

        self._executor.start(rows, at.observations, replace(proposal, chunks=chunks), played)
        forecasts = np.full(len(rows), np.nan)
        if self._forecaster:
            forecasts = self._forecaster.judge(at, steps_left, step_of(chunks, played)[:, None])[:, 0]
        recorded = chunks[:, :, : max(playing.horizon, self._judged)]
        routes = step_of(proposal.routes, played)
        return Decided(
            rows, np.full(len(rows), self._step), recorded, probabilities, played, routes, forecasts
        )
