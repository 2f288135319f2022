"""The speed benchmarks: `python -m benchmarks.speed [ROW ...]`.

Any module here adds rows by listing them in `ROWS`. A peer may run in another interpreter, so a module
imports only the standard library and this package at its top, and all else inside its functions.

    def ours(frames):
        data = ...                  # set-up is not timed
        return lambda: work(data)   # the job is; `yield` it instead to clean up afterwards

    ROWS = [Row("read", "Reading", ours, {"Small": 1000, "Large": 10**6}, peer, "Its name", target=20)]
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRATCH = "SUREFOOT_SPEED_SCRATCH"


@dataclass(frozen=True)
class Row:
    """One piece of work, timed on each input. `ours`, `peer` and `prepare` each get a fresh process."""

    name: str
    work: str
    ours: Callable[[Any], Any]  # input -> the job to time, which may return a `Done`
    inputs: dict[str, Any]  # label -> input, smallest first; --quick takes only the first
    peer: Callable[[Any], Any] | None = None
    beside: str = ""  # what the peer is
    target: float | None = None  # the least ratio of the peer's time to ours
    prepare: Callable[[Any], None] | None = None  # input -> files in `scratch()`, outside time and memory
    unit: str = ""  # what `Done.count` counts
    repeats: int = 5
    warm_up: bool = True  # run the job once, untimed, first
    threads: int = 1
    peer_python: str | None = None  # the environment variable that names the peer's interpreter
    needs: tuple[str, ...] = ()  # environment variables without which the row is skipped


@dataclass(frozen=True)
class Done:
    """What a job may say of itself."""

    count: float = 1  # its time is given per unit
    note: str = ""  # shown beside its time: a recall, a success rate
    seconds: float | None = None  # its own timing, where only part of the job counts


def scratch() -> Path:
    """A folder that all rows of one run share, removed at its end."""
    return Path(os.environ[SCRATCH])


def public_data(name: str) -> Path:
    """A public recording. Its row lists SUREFOOT_TEST_DATA under `needs`."""
    return Path(os.environ["SUREFOOT_TEST_DATA"], name)


def command(*arguments: object) -> str:
    """Run `surefoot ARGUMENTS` and return what it printed."""
    line = [sys.executable, "-m", "surefoot", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
