"""Faults: an environment or a policy that raises, hangs or gives NaN costs only the episode concerned.

Every call of a user's code is made inside `blaming`. While the rollout loop keeps a `Faults`, that notes the
cause and goes on. Anywhere else, as in `agent.act`, errors pass and there is no time limit.
"""

import faulthandler
import math
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import FrameType, TracebackType

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce

TIMEOUT = 120.0  # seconds for one reset, step or chunk
PATIENCE = 8  # episodes that may all break off at the start, before playing on is pointless
_GRACE = 60.0  # seconds more, after which a worker that is stuck in native code ends itself
_LONGEST_ALARM = 1e8  # seconds; the timer takes no more


class _Hang(BaseException):
    """Not an `Exception`, so that a user's loop of retries does not swallow it."""


class Refusal(SurefootError):
    """A mistake that would spoil every episode, and so ends the run from inside `blaming` too."""


class Faults:
    """Why some rows of a batch broke off. Once the first `patience` rows all have, it stops the run."""

    def __init__(self, size: int, timeout: float, patience: int = 0) -> None:
        self.timeout, self._patience = timeout, patience
        self.causes: dict[int, str] = {}
        self.sound = np.ones(size, bool)
        self.step: int | None = None
        self._alarmed: int | None = None  # the thread that an alarm interrupts
        self._expendable = bool(os.environ.get("SUREFOOT_WORKER"))
        self._ends_at = -math.inf

    @contextmanager
    def kept(self) -> Iterator["Faults"]:
        with ExitStack() as undo:
            undo.callback(_kept.reset, _kept.set(self))
            # Python runs a signal's handler only on the main thread, and Windows has no alarm.
            if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
                self._alarmed = threading.get_ident()
                undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, _interrupt))
                undo.callback(signal.setitimer, signal.ITIMER_REAL, *signal.setitimer(signal.ITIMER_REAL, 0))
            if self._expendable:
                undo.callback(faulthandler.cancel_dump_traceback_later)
            yield self

    def set_alarm(self, seconds: float) -> bool:
        """Whether it could. It rings again and again, in case the code hangs as it cleans up."""
        if seconds > _LONGEST_ALARM or threading.get_ident() != self._alarmed:
            return False
        if self._expendable and abs(time.monotonic() + seconds + _GRACE - self._ends_at) > _GRACE / 4:
            self._ends_at = time.monotonic() + seconds + _GRACE  # seldom moved, since that starts a thread
            faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=2)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
        return True

    def note(self, row: int, what: str) -> None:
        self.causes.setdefault(row, _cause(self.step, what))
        self.sound[row] = False
        if 0 < self._patience <= len(self.sound) and not self.sound[: self._patience].any():
            raise SurefootError(
                f"{PATIENCE} episodes in a row broke off, so the run stopped. {self.causes[row]}"
            )


_kept = ContextVar[Faults | None]("faults", default=None)


class unblamed:
    """Errors pass, though a loop further out keeps a `Faults`: its rows are not this block's."""

    def __enter__(self) -> None:
        self._token = _kept.set(None)

    def __exit__(self, *error: object) -> None:
        _kept.reset(self._token)


def blame(rows: Iterable[int], what: str, step: int | None = None) -> None:
    """Break off these rows' episodes, or else raise. The loop knows the `step` for itself."""
    faults = _kept.get()
    for row in rows:
        if faults is None:
            raise SurefootError(_cause(step, what))
        faults.note(int(row), what)


def _cause(step: int | None, what: str) -> str:
    return f"At {'the start' if step is None else f'step {step}'} {what}"


def allowance(calls: float = 1) -> float:
    """The seconds that so many calls may take."""
    faults = _kept.get()
    return faults.timeout * calls if faults else math.inf


def silence(culprit: str, seconds: float) -> str:
    return f"{culprit} gave no answer in {seconds:g} s. If it needs longer, raise --timeout."


class blaming:
    """If the block raises, or outlasts the time for so many `calls`, it is left and `rows` are broken off."""

    def __init__(self, rows: Iterable[int], culprit: str, calls: float = 1) -> None:
        self._rows, self._culprit, self._seconds = rows, culprit, allowance(calls)

    def __enter__(self) -> None:
        faults = _kept.get()
        self._timed = faults is not None and faults.set_alarm(self._seconds)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if self._timed:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if not isinstance(error, Exception | _Hang) or isinstance(error, Refusal) or _kept.get() is None:
            return False
        if isinstance(error, _Hang):
            what = silence(self._culprit, self._seconds)
            announce(f"An episode broke off: {what}")
        elif isinstance(error, SurefootError):
            what = f"{self._culprit} failed: {error}"
        else:
            what = f"{self._culprit} raised {type(error).__name__}: {error}"
        blame(self._rows, " ".join(what.split())[:500])
        return True


@contextmanager
def limited(culprit: str, timeout: float, calls: int = 1) -> Iterator[None]:
    """For a call outside any episode: a fault is an error."""
    with Faults(1, timeout).kept() as faults, blaming([0], culprit, calls):
        yield
    if faults.causes:
        raise SurefootError(faults.causes[0])


def _interrupt(number: int, frame: FrameType | None) -> None:
    if frame is None or frame.f_globals is not globals():  # else the call has ended just in time
        raise _Hang
