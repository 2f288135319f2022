"""Workers on a Ray cluster that is already running. Nothing here starts one."""

import logging
from concurrent.futures import Future
from types import ModuleType
from typing import Any

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.progress import announce
from surefoot.base.source import source_hash
from surefoot.rollouts.spreading.jobs import Died, pack, perform
from surefoot.rollouts.spreading.loose import LooseFiles


class Cluster:
    slots = 10_000  # Ray queues them, and an autoscaler grows to meet the queue

    def __init__(self, work: bytes, address: str, gpu: bool) -> None:
        self._ray = ray = connect(address)
        if (needed := "GPU" if gpu else "CPU") not in ray.cluster_resources():
            announce(f"The cluster has no {needed} yet, so the work waits for one to join.")
        self._task = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=0)(_perform)
        self._work = ray.put(work), ray.put(LooseFiles.imported())  # sent once to each machine
        self._running: dict[Future[bytes], Any] = {}

    def submit(self, item: bytes) -> Future[bytes]:
        reference = self._task.remote(*self._work, item, source_hash())
        future: Future[bytes] = reference.future()
        self._running[future] = reference
        return future

    def answer(self, finished: Future[bytes]) -> bytes | Died:
        del self._running[finished]
        errors = self._ray.exceptions
        try:
            return finished.result()
        except (errors.WorkerCrashedError, errors.OutOfMemoryError) as error:
            return Died(type(error).__name__)
        except (errors.NodeDiedError, errors.LocalRayletDiedError, errors.ObjectLostError):
            return Died("its machine was lost")
        except (errors.RayError, ConnectionError) as error:
            raise SurefootError(
                f"The cluster could not do the work: {str(error).strip().splitlines()[-1]} "
                "Check that it is up, and that every machine has Surefoot."
            ) from error

    def close(self) -> None:
        for reference in self._running.values():
            self._ray.cancel(reference, force=True)


def connect(address: str) -> ModuleType:
    """Ray, connected. `ray` is the cluster of RAY_ADDRESS or of this machine, or one joined already."""
    ray = import_extra("ray", "ray")
    if not ray.is_initialized():
        try:
            ray.init(
                "auto" if address == "ray" else address, log_to_driver=False, logging_level=logging.ERROR
            )
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise SurefootError(
                f"Cannot join the Ray cluster of --workers {address}: {str(error).splitlines()[0]} "
                "Start one with `ray start --head`, or give a number of local workers."
            ) from error
    return ray


def _perform(work: bytes, files: LooseFiles, item: bytes, code: str) -> bytes:
    if code != source_hash():
        refusal = "A machine of the cluster has another version of Surefoot. Install the same on all."
        return pack((None, SurefootError(refusal)))
    files.install()
    return perform(work, item)
