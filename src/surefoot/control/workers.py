"""Spreading rollouts over worker processes.

Seeds are cut into the same blocks however many workers there are, and a block runs on one thread, so the
episodes do not depend on the number of workers.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

import joblib

from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce, bar
from surefoot.base.types import Array
from surefoot.control.environment import Environment
from surefoot.control.loop import Actor, World, play
from surefoot.episodes.model import Episode, Episodes

T = TypeVar("T")
# A number of local processes; "ray" or "ray://HOST:PORT" for a cluster; or None for every core.
Workers: TypeAlias = int | str | None

_WORTH_SPREADING = 8.0  # seconds of work, below which starting workers costs more than it saves


def collect(
    actor: Actor, env: Environment, seeds: Array, workers: Workers = None, candidates: bool = True
) -> Episodes:
    """One episode for each seed, in order. `workers=None` uses every core once the job proves long."""
    layout, played = env.layout(actor.layout), env.resumed(actor.identity)
    try:
        if blocks := env.blocks(seeds[[seed not in played for seed in seeds.tolist()]]):
            new = play_blocks(actor, blocks, env.id, workers, candidates, live=env.hardware)
            played |= {episode.seed: episode for episode in new}
    except KeyboardInterrupt:
        if env.journal:
            announce(f"Stopped. The finished episodes are in {env.journal.path}: add --resume to go on.")
        raise
    return Episodes(tuple(played[seed] for seed in seeds.tolist()), layout, f"the rollouts in {env.id}")


def play_blocks(
    actor: Actor,
    blocks: Sequence[tuple[World, Array]],
    name: str,
    workers: Workers,
    candidates: bool,
    live: bool = False,
) -> list[Episode]:
    """The episodes of each world's seeds, in order. `live` ones are played here, on every thread."""
    episodes: list[Episode] = []
    reported = False
    jobs = [partial(play, actor, world, seeds, candidates) for world, seeds in blocks]
    with bar(f"Playing {name}", sum(len(seeds) for _, seeds in blocks)) as advance:
        for played, said in (job() for job in jobs) if live else spread(jobs, workers):
            episodes += played
            reported |= said
            advance(len(played))
    if not reported:
        raise SurefootError(
            f'{name} never set info["is_success"], so success cannot be told from failure. '
            "Have its step() set it."
        )
    return episodes


def spread(jobs: Sequence[Callable[[], T]], workers: Workers) -> Iterator[T]:
    """Each job's result, in order. A job runs on one thread, here or in a worker."""
    check_workers(workers)
    waiting = list(jobs)
    while waiting and (workers in (None, 1) or len(waiting) == 1):
        started = time.perf_counter()
        yield _run(waiting.pop(0))
        if workers is None and (time.perf_counter() - started) * len(waiting) > _WORTH_SPREADING:
            workers = joblib.cpu_count()
    if waiting:
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            pool = joblib.Parallel(min(workers or 1, len(waiting)), return_as="generator", max_nbytes=None)
            yield from pool(map(joblib.delayed(_run), waiting))


def check_workers(workers: Workers) -> None:
    if isinstance(workers, int) and workers < 1:
        raise SurefootError(f"The number of workers must be at least 1 (got {workers}).")


def _run(job: Callable[[], T]) -> T:
    with one_thread():
        return job()


@contextmanager
def one_thread() -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
