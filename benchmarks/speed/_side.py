"""Time one side of a row in this process: `python -m benchmarks.speed._side REQUEST RESULT_FILE`."""

import inspect
import json
import resource
import sys
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from time import perf_counter

from . import Done


def peak_bytes():
    """The largest resident size of this process, or of any one that it started and waited for."""
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(peaks) * (1 if sys.platform == "darwin" else 1024)


def timed(job):
    """Seconds per unit, and the job's note."""
    started = perf_counter()
    done = job()
    elapsed = perf_counter() - started
    done = done if isinstance(done, Done) else Done()
    return (elapsed if done.seconds is None else done.seconds) / done.count, done.note


def measure(module, name, side, label, quick):
    row = next(row for row in import_module(module).ROWS if row.name == name)
    made = getattr(row, side)(row.inputs[label])
    if side == "prepare":
        return {}
    with contextmanager(lambda: made)() if inspect.isgenerator(made) else nullcontext(made) as job:
        if row.warm_up and not quick:
            job()
        seconds, notes = zip(*(timed(job) for _ in range(1 if quick else row.repeats)), strict=True)
    return {"seconds": seconds, "note": notes[-1], "peak": peak_bytes()}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(measure(**json.loads(sys.argv[1]))))
