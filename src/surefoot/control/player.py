"""The player: one agent's state through a batch of episodes, and the decisions that it takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from surefoot.base.draws import Draws
from surefoot.base.types import Array
from surefoot.control import controllers
from surefoot.control.executors import EXECUTORS, Stage
from surefoot.control.executors.commit import clipped, step_of
from surefoot.control.faults import blame, blaming
from surefoot.control.observations import all_finite
from surefoot.control.variation import vary
from surefoot.control.watch import Watch
from surefoot.encoding.encoder import Situations
from surefoot.policies.foreign.head import ForeignHead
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

    def only(self, kept: Array) -> "Decided":
        return Decided(*(field[kept] for field in self))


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
        self._low, self._high = np.array((low, high) if agent.foreign else recorded, np.float32)
        self._watch = agent.guard and Watch(agent.guard, agent.layout, low, high)
        self.previous: tuple[Array, Raw] | None = None
        self.step = 0

    def act(self, observations: Array, live: Array, raw: Raw = None) -> tuple[Array, Decided | None]:
        """(B, A) commands for (B, O) observations, and the decisions that take effect now, if any."""
        if self._watch:
            self._watch.screen(observations, live, raw, self.step)
        previous, raw_previous = self.previous or (observations, raw)
        decided = self.advance(Situations(observations, previous, raw, raw_previous), live)
        commands = self.command(observations)
        if self._watch:
            self._watch.limit(commands, observations, live, self.step)
        self.previous, self.step = (observations, raw), self.step + 1
        return commands, decided

    def go_on(self, observations: Array, commands: Array, steps: int) -> Iterator[Array]:
        """The commands of so many more steps, none of which is observed."""
        for _ in range(steps):
            sent, commands = commands, self.command(observations)
            if self._watch:
                observations = self._watch.following(observations, sent)
                self._watch.limit(commands, observations, np.ones(len(commands), bool), self.step)
            yield commands

    def advance(self, at: Situations, live: Array) -> Decided | None:
        rows = (self.executor.due(at.observations) & live).nonzero()[0]
        if not len(rows):
            return None
        at = at if len(rows) == len(live) else at.only(rows)
        return self.start(self.choose(rows, at, self.request(rows), self.step))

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
        agent, playing, draws = self.agent, self.agent.playing, Draws.at(self._seeds.take(rows), step)
        count, length = max(request.count, playing.candidates), max(request.length, self._judged)
        if (count, length) != (request.count, request.length):
            request = replace(request, count=count, length=length)
        if isinstance(agent.proposer, ForeignHead):
            proposal = _propose_apart(agent.proposer, rows, at, request, draws)
        else:
            proposal = agent.proposer.propose(at, request, draws)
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
        steps_left, (played, probabilities, forecasts) = self._deadline - step, _lone(len(rows))
        if count > 1:
            probabilities = self._chances(at, steps_left, chunks, misfits)
            played = controllers.pick(probabilities, draws.uniform("play"))
        if self._forecaster:
            forecasts = self._forecaster.forecast(at, step, self._deadline, step_of(chunks, played))
        judged, routes = chunks[:, :, : self._judged], step_of(proposal.routes, played)
        decided = Decided(
            rows, np.array(step).repeat(len(rows)), judged, probabilities, played, routes, forecasts
        )
        return Choice(decided, at.observations, Proposal(chunks, proposal.routes, proposal.corrections))

    def _chances(self, at: Situations, steps_left: int, chunks: Array, misfits: Array | None) -> Array:
        """(rows, K) the probability of playing each candidate."""
        chooser, allowed = self.agent.chooser, np.ones(chunks.shape[:2], bool)
        if misfits is not None:
            last = chunks.shape[1] // 4 if chooser else 0  # a chooser is left some room to choose
            allowed = misfits <= np.sort(misfits)[:, last, None]
        if chooser:
            probabilities = controllers.q_greedy(allowed, chooser.judge(at, steps_left, chunks))
        else:
            probabilities = controllers.sample(allowed)
        return controllers.explore(probabilities, self.agent.playing.epsilon)


def _propose_apart(
    head: ForeignHead, rows: Array, at: Situations, request: Request, draws: Draws
) -> Proposal:
    """A user's policy is asked for each episode alone, so that a fault costs only that one.

    One that takes a batch is seeded, so it is first asked for all together.
    """
    calls = 1 if head.settings.deterministic else request.count
    if head.policy.batched and len(rows) > 1:
        with blaming((), "the policy", calls * len(rows)):
            return head.propose(at, request, draws)
    assert head.settings.shape is not None
    chunks = np.zeros((len(rows), request.count, request.length, head.settings.shape[1]), np.float32)
    for alone in np.arange(len(rows))[:, None]:
        with blaming(rows[alone], "the policy", calls):
            chunks[alone] = head.propose(at.only(alone), request, Draws(draws.keys[alone])).chunks
    return Proposal(chunks, np.full(chunks.shape[:2], -1))


@lru_cache(maxsize=512)
def _lone(rows: int) -> tuple[Array, Array, Array]:
    """What is played, its probability and its forecast, with one candidate and no critic. They are shared."""
    return np.zeros(rows, int), np.ones((rows, 1)), np.full(rows, np.nan)
