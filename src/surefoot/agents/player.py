"""The player: one agent's state through a batch of episodes, and the decisions that it takes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surefoot.agents import controllers
from surefoot.agents.executors import EXECUTORS, Stage
from surefoot.agents.executors.commit import clipped, step_of
from surefoot.agents.faults import blame, blaming
from surefoot.agents.observations import all_finite, live_frames
from surefoot.agents.parts import Parts
from surefoot.agents.variation import vary
from surefoot.agents.watch import Watch
from surefoot.base.draws import Draws
from surefoot.base.types import Array
from surefoot.episodes.observations import PREVIOUS, PREVIOUS_RAW, RAW, STATE, Observation, take
from surefoot.policies.policy import Proposal, Request


class Decided(NamedTuple):
    """The decisions that some rows took at one step. After `rows`, the fields are those of `Decisions`."""

    rows: Array
    steps: Array
    candidates: Array
    probabilities: Array
    played: Array
    routes: Array
    forecasts: Array

    def only(self, kept: Array) -> "Decided":
        return Decided(*(field[kept] for field in self))


class Choice(NamedTuple):
    """A decision, with what the executor needs to start on it."""

    decided: Decided
    states: Array
    proposal: Proposal


class Player:
    """Plays one episode for each seed, all in step. A row's draws depend only on its seed and the step."""

    def __init__(self, agent: Parts, seeds: Array, deadline: int | None, limits: Array | None) -> None:
        self.agent, self._seeds, self._forecaster = agent, seeds, agent.valid_forecaster
        critics = [critic.settings for critic in (self._forecaster, agent.chooser) if critic]
        self._deadline = deadline or (critics[0].deadline if critics else 0)
        self._judged = max([agent.playing.reach, *(settings.horizon for settings in critics)])
        low, high = np.full((2, agent.layout.action_dim), [[-np.inf], [np.inf]], np.float32)
        for known in (agent.layout.action_limits, limits):
            if known is not None:
                low, high = np.maximum(low, np.array(known)[:, 0]), np.minimum(high, np.array(known)[:, 1])
        playing, longest = agent.playing, agent.policy.length
        spare = (longest if playing.background else playing.reach) - playing.horizon
        stage = Stage(agent.encoder, len(seeds), playing.horizon, longest, low, high, spare)
        self.executor = EXECUTORS[playing.executor](stage)
        recorded = agent.encoder.actions.low, agent.encoder.actions.high
        self._low, self._high = np.array(recorded if agent.policy.fitted else (low, high), np.float32)
        self._controller = playing.controller or ("q_greedy" if agent.chooser else "sample")
        self._watch = agent.guard and Watch(agent.guard, agent.layout, low, high)
        self.previous: Observation | None = None
        self.step = 0

    def act(self, observation: Observation, live: Array) -> tuple[Array, Decided | None]:
        """(B, A) commands, and the decisions that take effect now, if any."""
        states = observation[STATE]
        if self._watch:
            self._watch.screen(states, live, observation.get(RAW), self.step)
        decided = self.advance(observation, live)
        commands = self.command(states)
        if self._watch:
            self._watch.limit(commands, states, live, self.step)
        self.previous, self.step = observation, self.step + 1
        return commands, decided

    def go_on(self, observations: Array, commands: Array, steps: int) -> Iterator[Array]:
        """The commands of so many more steps, none of which is observed."""
        for _ in range(steps):
            sent, commands = commands, self.command(observations)
            if self._watch:
                observations = self._watch.following(observations, sent)
                self._watch.limit(commands, observations, np.ones(len(commands), bool), self.step)
            yield commands

    def advance(self, observation: Observation, live: Array) -> Decided | None:
        rows = (self.executor.due(observation[STATE]) & live).nonzero()[0]
        if not len(rows):
            return None
        return self.start(self.choose(rows, self.shown(observation, rows), self.request(rows), self.step))

    def shown(self, observation: Observation, rows: Array) -> Observation:
        """These rows, with what was seen a step earlier, and the frames that its models read."""
        before = self.previous or observation
        whole = {**observation, PREVIOUS: before[STATE]}
        if RAW in observation:
            whole[PREVIOUS_RAW] = before.get(RAW, observation[RAW])
        shown = whole if len(rows) == len(self._seeds) else take(whole, rows)
        if cameras := self.agent.cameras:
            shown |= live_frames(shown.get(RAW, shown[STATE]), cameras)
        return shown

    def request(self, rows: Array) -> Request:
        return self.executor.request(rows)

    def command(self, observations: Array) -> Array:
        return self.executor.command(observations)

    def start(self, choice: Choice) -> Decided:
        self.executor.start(choice.decided.rows, choice.states, choice.proposal, choice.decided.played)
        return choice.decided

    def choose(
        self,
        rows: Array,
        observation: Observation,
        request: Request,
        step: int,
        mismatch: Callable[[Array], Array | None] | None = None,
    ) -> Choice:
        """Draw candidates and pick one. It changes nothing, so it can run while commands are sent."""
        agent, playing, draws = self.agent, self.agent.playing, Draws.at(self._seeds.take(rows), step)
        count, length = max(request.count, playing.candidates), max(request.length, self._judged)
        if (count, length, ranked := self._controller != "q_greedy") != (request.count, request.length, True):
            request = replace(request, count=count, length=length, ranked=ranked)
        if agent.policy.may_fail:
            proposal = _propose_apart(agent, rows, observation, request, draws)
        else:
            proposal = agent.policy.propose(observation, request, draws)
        chunks = proposal.chunks
        if not all_finite(chunks):
            broken = np.asarray(~np.isfinite(chunks).all(axis=(1, 2, 3)))
            blame(rows[broken], "the policy gave a chunk with NaN or infinity, which was not sent.", step)
            chunks = np.where(broken[:, None, None, None], 0, chunks)
        if playing.spread:
            chunks = vary(chunks, agent.encoder.actions, playing.spread, draws)
        chunks = clipped(chunks, self._low, self._high)

        misfits = mismatch(chunks) if mismatch else self.executor.mismatch(rows, chunks)
        if request.opening is not None:  # the critics judge what will really be sent
            chunks[:, :, : request.opening.shape[1]] = request.opening[:, None]
        proposal = Proposal(chunks, proposal.routes, proposal.corrections, proposal.offered, proposal.prior)
        played, probabilities, forecasts = _lone(len(rows))
        if chunks.shape[1] > 1:
            probabilities = self._chances(observation, step, proposal, misfits)
            played = controllers.pick(probabilities, draws.uniform("play"))
        if self._forecaster:
            forecasts = self._forecaster.forecast(observation, step_of(chunks, played), step, self._deadline)
        judged, routes = chunks[:, :, : self._judged], step_of(proposal.routes, played)
        decided = Decided(
            rows, np.array(step).repeat(len(rows)), judged, probabilities, played, routes, forecasts
        )
        return Choice(decided, observation[STATE], proposal)

    def _chances(
        self, observation: Observation, step: int, proposal: Proposal, misfits: Array | None
    ) -> Array:
        """(rows, K) the probability of playing each candidate."""
        chunks, chooser = proposal.chunks, self.agent.chooser if self._controller == "q_greedy" else None
        allowed = np.ones(chunks.shape[:2], bool) if proposal.offered is None else proposal.offered
        if misfits is not None:
            last = chunks.shape[1] // 4 if chooser else 0  # a chooser is left some room to choose
            allowed = misfits <= np.sort(misfits)[:, last, None]
        scores = np.ones(allowed.shape) if proposal.prior is None else proposal.prior
        if chooser and (free := allowed.sum(axis=1) > 1).any():  # a forced move needs no critic
            asked = observation if free.all() else take(observation, free)
            scores[free] = chooser.logits(asked, chunks[free], self._deadline - step)
        if self._controller == "sample":
            probabilities = controllers.sample(allowed * scores)
        else:
            probabilities = controllers.q_greedy(allowed, scores)
        return controllers.explore(probabilities, self.agent.playing.epsilon, proposal.offered)


def _propose_apart(
    agent: Parts, rows: Array, observation: Observation, request: Request, draws: Draws
) -> Proposal:
    """A user's policy is asked for each episode alone, so that a fault costs only that one.

    One that takes a batch is first asked for all together.
    """
    policy = agent.policy
    calls = 1 if policy.deterministic else request.count
    if policy.batched and len(rows) > 1:
        with blaming((), "the policy", calls * len(rows)):
            return policy.propose(observation, request, draws)
    chunks = np.zeros((len(rows), request.count, request.length, agent.layout.action_dim), np.float32)
    for alone in np.arange(len(rows))[:, None]:
        with blaming(rows[alone], "the policy", calls):
            chunks[alone] = policy.propose(take(observation, alone), request, Draws(draws.keys[alone])).chunks
    return Proposal.of(chunks)


@lru_cache(maxsize=512)
def _lone(rows: int) -> tuple[Array, Array, Array]:
    """What is played, its probability and its forecast, with one candidate and no critic. They are shared."""
    return np.zeros(rows, int), np.ones((rows, 1)), np.full(rows, np.nan)
