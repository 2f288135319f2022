"""Spreading rollouts over worker processes.

Seeds are cut into the same blocks however many workers there are, and a block runs on one thread, so the
episodes do not depend on the number of workers.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import joblib
import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.progress import bar
from surefoot.base.types import Array
from surefoot.control.environment import Environment
from surefoot.control.loop import Actor, play
from surefoot.episodes.model import Episode, Episodes

_BLOCK, _VECTOR_BLOCK = 25, 500
_WORTH_SPREADING = 8.0  # seconds of work, below which starting workers costs more than it saves


def collect(
    actor: Actor, env: Environment, seeds: Array, workers: int | None = None, candidates: bool = True
) -> Episodes:
    """One episode for each seed, in order. `workers=None` uses every core once the job proves long."""
    if workers is not None and workers < 1:
        raise SurefootError(f"The number of workers must be at least 1 (got {workers}).")
    layout, size = env.layout(actor.layout), _VECTOR_BLOCK if env.vectorised else _BLOCK
    blocks = np.split(seeds, range(size, len(seeds), size))
    episodes: list[Episode] = []
    reported = False
    with bar(f"Playing {env.id}", len(seeds)) as advance:
        for played, said in _run(actor, env, blocks, workers, candidates):
            episodes += played
            reported |= said
            advance(len(played))
    if not reported:
        raise SurefootError(
            f'{env.id} never set info["is_success"], so success cannot be told from failure. '
            "Have its step() set it."
        )
    return Episodes(tuple(episodes), layout, f"the rollouts in {env.id}")


def _run(
    actor: Actor, env: Environment, blocks: list[Array], workers: int | None, candidates: bool
) -> Iterator[tuple[list[Episode], bool]]:
    while blocks and (workers in (None, 1) or len(blocks) == 1):
        started = time.perf_counter()
        yield _block(actor, env, blocks.pop(0), candidates)
        if workers is None and (time.perf_counter() - started) * len(blocks) > _WORTH_SPREADING:
            workers = joblib.cpu_count()
    if blocks:
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            pool = joblib.Parallel(min(workers or 1, len(blocks)), return_as="generator", max_nbytes=None)
            yield from pool(joblib.delayed(_block)(actor, env, seeds, candidates) for seeds in blocks)


def _block(actor: Actor, env: Environment, seeds: Array, candidates: bool) -> tuple[list[Episode], bool]:
    with _one_thread():
        return play(actor, env, seeds, candidates)


@contextmanager
def _one_thread() -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
