"""The lab's work: the setting in view is played here, and its curve and the critic in worker processes."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Generic, TypeVar

import joblib

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.evaluation.forks import Windows, forked, probe
from surefoot.rollouts.spreading.jobs import Died, pack, unpack
from surefoot.rollouts.spreading.local import Processes, dismiss
from surefoot.tasks.showcase import BENCH
from surefoot.web.measuring import Players, Point
from surefoot.web.settings import HORIZONS, Setting, WayName

Item = TypeVar("Item")
Result = TypeVar("Result")

CRITIC_BUDGET = 300  # episodes
_MOST_WORKERS, _MOST_KEPT, _PROBES = 4, 5_000, 40


class Bench:
    def __init__(self, seed: int = 0, critic_budget: int = CRITIC_BUDGET) -> None:
        self._players, self._critic_budget = Players.fitted(seed), critic_budget
        self._critic = _Background(self._players.taught, 1)
        self._points = _Background(self._players.point, min(joblib.cpu_count(), _MOST_WORKERS))
        self.curve(Setting(), 0)  # which starts the workers
        self.window = float(Windows.where(self.at_fork(BENCH.routes), BENCH.routes).lengths.mean())

    def ready(self, way: WayName) -> bool:
        """Whether this way can be played yet. Asking for the critic starts its training."""
        if way == "critic" and not self._players.critic:
            taught: list[Agent] = self._critic.results([self._critic_budget], 0)
            if not taught:
                return False
            self._players = replace(self._players, critic=taught[0])
            self._points.close()
            self._points = _Background(self._players.point, self._points.slots)
        return True

    def play(self, setting: Setting) -> tuple[Point, Episodes]:
        point, played = self._players.play(setting)
        self._points.keep(setting, point)
        return point, played

    def point(self, setting: Setting) -> Point:
        return self._points.known.get(setting) or self.play(setting)[0]

    def curve(self, setting: Setting, seconds: float) -> list[Point]:
        """A point for each of the horizons, or for the first few if these seconds are not enough."""
        return self._points.results([setting.but(horizon=horizon) for horizon in HORIZONS], seconds)

    def at_fork(self, episodes: Episodes) -> Array:
        agent = self._players.mean
        return forked(probe(agent.policy, episodes, _PROBES, 1), agent.encoder.actions, episodes.observations)

    def close(self) -> None:
        self._critic.close()
        self._points.close()
        dismiss()


class _Background(Generic[Item, Result]):
    """Work that is started only while it is asked for, so that what has gone stale is never queued."""

    def __init__(self, work: Callable[[Item], Result], slots: int) -> None:
        self.slots, self._workers = slots, Processes(pack(work), slots, gpu=False)
        self.known: dict[Item, Result] = {}
        self._running: dict[Future[bytes], Item] = {}

    def results(self, items: Sequence[Item], seconds: float) -> list[Result]:
        """Those of the first items, as far as all are known after these seconds."""
        end = time.perf_counter() + seconds
        while missing := [item for item in items if item not in self.known]:
            waiting = [item for item in missing if item not in self._running.values()]
            for item in waiting[: self.slots - len(self._running)]:
                self._running[self._workers.submit(pack(item))] = item
            finished, _ = wait(self._running, max(end - time.perf_counter(), 0), FIRST_COMPLETED)
            if not finished:
                items = items[: items.index(missing[0])]
            for future in finished:
                item, answer = self._running.pop(future), self._workers.answer(future)
                if isinstance(answer, Died):
                    raise SurefootError(
                        f"A worker of the lab died ({answer.how}). Move a control to try again."
                    )
                self.keep(item, unpack(answer))
        return [self.known[item] for item in items]

    def keep(self, item: Item, result: Result) -> None:
        self.known[item] = result
        if len(self.known) > _MOST_KEPT:
            del self.known[next(iter(self.known))]

    def close(self) -> None:
        self._workers.close()
