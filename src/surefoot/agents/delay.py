"""Playing on while the next chunk is worked out.

step        0  1  2  3  4  5  6  7  8  9  10       with a horizon of 4 and a delay of 3
asked       A           B           C              A is waited for, since nothing moves before it
played      A0 A1 A2 A3 A4 A5 A6 B3 B4 B5 B6       B starts at the steps consumed since it was asked for

B is drawn to open with A4 A5 A6, which are sent meanwhile, so the two join without a jump. Chunks are in
the robot's own units, never relative to a pose, so they share one frame.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import replace
from functools import partial

import numpy as np

from surefoot.agents.faults import allowance, blame, silence
from surefoot.agents.player import Choice, Decided, Player
from surefoot.base.types import Array
from surefoot.episodes.observations import STATE, Observation
from surefoot.policies.policy import Request

_CANDIDATES = 16  # among which to look for one that joins


class LatePlayer(Player):
    """Each decision arrives `delay` steps after it was asked for or, in the background, when it is ready."""

    _awaited: Future[Choice] | None = None
    _asked = 0  # the age of the chunk in force when the next was asked for
    _since = _allowed = 0.0  # when that was, and the seconds that it may take

    def advance(self, observation: Observation, live: Array) -> Decided | None:
        if self.step == 0:
            return super().advance(observation, live)
        decided = self._receive(live)
        if self._awaited is None and self.executor.due(observation[STATE])[live].all():
            self._ask(np.flatnonzero(live), observation)
        return decided

    def request(self, rows: Array) -> Request:
        request, agent = super().request(rows), self.agent
        return request if agent.policy.slow or agent.policy.joins else replace(request, count=_CANDIDATES)

    def command(self, observations: Array) -> Array:
        run_out = self._age >= self.executor.length
        commands = super().command(observations)
        stage = self.executor.stage
        return np.clip(0 * commands, stage.low, stage.high, dtype=np.float32) if run_out else commands

    @property
    def _age(self) -> int:
        """Of the chunk in force. Live rows decide together, and those that have ended grow older."""
        return int(self.executor.ages.min())

    def _ask(self, rows: Array, observation: Observation) -> None:
        agent, executor, self._asked = self.agent, self.executor, self._age
        steps = np.minimum(self._asked + np.arange(agent.playing.delay), executor.length - 1)
        opening = executor.chunks[rows[:, None], steps]
        request = replace(self.request(rows), opening=opening)

        def mismatch(chunks: Array) -> Array | None:
            if agent.policy.joins:
                return None
            return np.asarray(np.square(chunks[:, :, : len(steps)] - opening[:, None]).sum(axis=(2, 3)))

        choose = partial(self.choose, rows, self.shown(observation, rows), request, self.step, mismatch)
        self._awaited, self._since = Future(), time.monotonic()
        self._allowed = allowance(len(rows) * max(request.count, agent.playing.candidates))
        if agent.playing.background:  # a daemon, so that a policy that hangs cannot keep the process alive
            job = partial(copy_context().run, _settle, self._awaited, choose)
            threading.Thread(target=job, name="inference", daemon=True).start()
        else:
            self._awaited.set_result(choose())

    def _receive(self, live: Array) -> Decided | None:
        if self._awaited is None:
            return None
        playing, consumed = self.agent.playing, min(self._age, self.executor.length) - self._asked
        # With nothing left to play, rates stop the robot. Any other robot holds still if it is sent nothing.
        needed = self._age >= self.executor.length and not self.agent.encoder.actions.plant
        if not (playing.background or needed or consumed >= playing.delay):
            return None
        left = min(self._since + self._allowed - time.monotonic(), threading.TIMEOUT_MAX)
        if not wait([self._awaited], left if needed else 0).done:
            if needed or left <= 0:
                blame(np.flatnonzero(live), silence("the policy", self._allowed))
            return None
        choice, self._awaited = self._awaited.result(), None
        decided = self.start(choice)
        self.executor.ages[decided.rows] = consumed
        return decided.only(live[decided.rows])


def _settle(future: Future[Choice], choose: Callable[[], Choice]) -> None:
    try:
        future.set_result(choose())
    except BaseException as error:
        future.set_exception(error)
