"""A local worker's program. It reads (work, item) from standard input, and writes each answer back."""

import os
import pickle
import signal
import sys
from queue import Empty, SimpleQueue
from threading import Thread
from typing import BinaryIO

_IDLE_SECONDS = 300


def main() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # an environment may print
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=answers.close)  # or a helper process would hide this one's death
    jobs = SimpleQueue[tuple[bytes, bytes]]()
    Thread(target=_listen, args=(requests, jobs), daemon=True).start()
    from surefoot.rollouts.spreading.jobs import perform

    work = b""
    try:
        while True:
            new, item = jobs.get(timeout=_IDLE_SECONDS)
            work = new or work
            pickle.dump(perform(work, item), answers)
            answers.flush()
    except (Empty, BrokenPipeError):
        _end()


def _listen(requests: BinaryIO, jobs: SimpleQueue[tuple[bytes, bytes]]) -> None:
    """The input ends when the parent does, however it dies."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        _end()


def _end() -> None:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # with any simulator that it has started
    os._exit(0)


if __name__ == "__main__":
    main()
