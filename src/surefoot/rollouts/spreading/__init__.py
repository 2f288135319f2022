"""Doing one piece of work on many items: in this process, in local ones, or on a Ray cluster.

Work runs on one thread wherever it is, and touches no file of the caller's, so its results do not depend
on the engine or on the number of workers.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

from surefoot.base.errors import SurefootError
from surefoot.rollouts.spreading.jobs import Died, Engine, one_thread, pack, unpack
from surefoot.rollouts.spreading.local import Processes, visible_gpus

Item = TypeVar("Item")
Result = TypeVar("Result")
# A number of local processes; "ray" or "ray://HOST:PORT" for a cluster; or None for every core.
Workers: TypeAlias = int | str | None

_WORTH_SPREADING = 8.0  # seconds of work, below which starting workers costs more than it saves
_TRIES = 3
_LOADED = time.monotonic()


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    workers: Workers,
    *,
    gpu: bool = False,
    parts: Callable[[Item], Sequence[Item]] = lambda _: (),
) -> Generator[tuple[Item, Result | Died], None, None]:
    """Each item with its result, once, as it finishes. Close the iterator to stop the workers.

    An item whose worker dies is tried again. One that keeps killing them is replaced by its `parts`, and
    if it has none its result is `Died`. With `gpu`, each worker sees one GPU.
    """
    check_workers(workers)
    waiting, packed = deque(items), b""
    if workers in (None, 1):
        with one_thread():
            while waiting and not packed:
                started, item = time.perf_counter(), waiting.popleft()
                yield item, work(item)
                if workers is None and _worth_spreading(time.perf_counter() - started, len(waiting)):
                    with suppress(SurefootError):  # what cannot be sent stays here
                        packed = pack(work)
    if waiting:
        with closing(_engine(packed or pack(work), workers, gpu)) as engine:
            yield from _persist(engine, waiting, parts)


def age() -> float:
    """The seconds since this module was loaded, which is as a command begins its work."""
    return time.monotonic() - _LOADED


def check_workers(workers: Workers) -> None:
    if not (workers is None or is_cluster(workers) or (not isinstance(workers, str) and workers >= 1)):
        raise SurefootError(
            f"The number of workers must be at least 1, or else ray or ray://HOST:PORT (got {workers!r})."
        )


def is_cluster(workers: Workers) -> bool:
    return isinstance(workers, str) and (workers == "ray" or workers.startswith("ray://"))


def count_gpus(workers: Workers) -> int:
    """Those of the cluster, or else of this machine."""
    if not isinstance(workers, str):
        return len(visible_gpus())
    from surefoot.rollouts.spreading.cluster import connect

    return int(connect(workers).cluster_resources().get("GPU", 0))


def _worth_spreading(seconds: float, left: int) -> bool:
    return left > 1 and seconds * left > _WORTH_SPREADING and _cores() > 1


def _cores() -> int:
    import joblib  # which knows of affinity and of a container's quota

    return int(joblib.cpu_count())


def _engine(work: bytes, workers: Workers, gpu: bool) -> Engine:
    if isinstance(workers, str):
        from surefoot.rollouts.spreading.cluster import Cluster

        return Cluster(work, workers, gpu)
    return Processes(work, workers or _cores(), gpu)


def _persist(
    engine: Engine, items: Sequence[Item], parts: Callable[[Item], Sequence[Item]]
) -> Iterator[tuple[Item, Any]]:
    """An item is with one worker at a time, so none is lost or done twice."""
    waiting = deque((item, _TRIES) for item in items)
    running: dict[Future[bytes], tuple[Item, int]] = {}
    finished = SimpleQueue[Future[bytes]]()
    while waiting or running:
        while waiting and len(running) < engine.slots:
            future = engine.submit(pack(waiting[0][0]))
            running[future] = waiting.popleft()
            future.add_done_callback(finished.put)
        item, tries = running.pop(future := finished.get())
        if not isinstance(answer := engine.answer(future), Died):
            yield item, unpack(answer)
        elif tries > 1:
            waiting.appendleft((item, tries - 1))
        elif smaller := parts(item):
            waiting.extendleft((part, 1 if parts(part) else _TRIES - 1) for part in smaller)
        else:
            yield item, answer
