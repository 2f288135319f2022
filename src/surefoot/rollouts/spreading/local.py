"""Worker processes on this machine. Each has a pipe of its own, so that its death costs only its own item.

loky 3.7, even with an executor for each worker, hangs if one dies as it answers or after it has forked, and
at exit if one has a thread left. The tests of workers have each case.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread

from surefoot.rollouts.spreading.jobs import WORKER_VARIABLES, Died

_idle: list["_Worker"] = []  # kept for the next piece of work, since starting one takes seconds


class Processes:
    def __init__(self, work: bytes, slots: int, gpu: bool, keep: bool = True) -> None:
        """Without `keep`, its workers serve no other work afterwards, and end when it is closed."""
        self.slots, self._work, self._idle = slots, work, _idle if keep else []
        variables = os.environ | WORKER_VARIABLES | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        gpus = [{"CUDA_VISIBLE_DEVICES": name} for name in visible_gpus()] if gpu else [{}]
        self._free = [variables | gpus[slot % len(gpus)] for slot in range(slots)]
        self._busy: dict[Future[bytes], _Worker] = {}
        for stale in [worker for worker in _idle if not any(map(worker.suits, self._free))]:
            _idle.remove(stale)
            stale.kill()

    def submit(self, item: bytes) -> Future[bytes]:
        variables = self._free.pop(0)
        if worker := next((worker for worker in self._idle + _idle if worker.suits(variables)), None):
            (self._idle if worker in self._idle else _idle).remove(worker)
        future = Future[bytes]()
        self._busy[future] = worker = worker or _Worker(variables)
        Thread(target=worker.ask, args=(self._work, item, future), daemon=True).start()
        return future

    def answer(self, finished: Future[bytes]) -> bytes | Died:
        worker = self._busy.pop(finished)
        self._free.append(worker.variables)
        if finished.exception():
            code = worker.kill()
            return Died(str(signal.strsignal(-code)) if code < 0 else f"exit code {code}")
        self._idle.append(worker)
        return finished.result()

    def close(self) -> None:
        for worker in [*self._busy.values(), *(() if self._idle is _idle else self._idle)]:
            worker.kill()


def visible_gpus() -> list[str]:
    if named := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return named.split(",")
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


class _Worker:
    """It leads a process group of its own: Ctrl-C reaches only the parent, which ends the whole group."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.variables, self._folder, self._work = variables, Path.cwd(), b""
        watched, self._lifeline = (os.fdopen(end, mode) for end, mode in zip(os.pipe(), "rw", strict=True))
        with watched:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("child.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=variables,
                start_new_session=True,
                pass_fds=[watched.fileno()] if sys.platform == "linux" else [],
            )
            if sys.platform == "linux":
                _kill_on_close(watched.fileno(), self._process.pid)

    def suits(self, variables: dict[str, str]) -> bool:
        return (self.variables, self._folder) == (variables, Path.cwd()) and self._process.poll() is None

    def ask(self, work: bytes, item: bytes, answer: Future[bytes]) -> None:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        try:
            pickle.dump((b"" if work == self._work else work, item), requests)
            requests.flush()
            self._work = work
            answer.set_result(pickle.load(answers))
        except Exception as error:
            answer.set_exception(error)

    def kill(self) -> int:
        """Its exit code, which is its own if it had ended already."""
        if sys.platform != "win32" and self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        for pipe in filter(None, (self._lifeline, self._process.stdin)):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()


def _kill_on_close(pipe: int, group: int) -> None:
    """Have Linux end the group when this process dies, even if native code has hung with Python's lock."""
    import fcntl

    fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


@atexit.register
def dismiss() -> None:
    """End the workers that wait for more work."""
    while _idle:
        _idle.pop().kill()
