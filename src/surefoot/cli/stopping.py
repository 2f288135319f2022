"""Making Ctrl-C, and a polite kill, stop a command wherever it is."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def stoppable() -> Iterator[None]:
    """Inside this block both raise KeyboardInterrupt, so that workers are ended and a robot is released.

    Python drops an exception that is raised in a finaliser or a callback from C, as in Numba's compiler, and
    an import may turn it into another. The first is sent again, and the second is turned back.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    asked, hook = False, sys.unraisablehook

    def stop(*_: Any) -> None:
        nonlocal asked
        asked = True
        raise KeyboardInterrupt

    def dropped(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.02, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            hook(unraisable)

    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is not signal.SIG_IGN]
    earlier = {number: signal.signal(number, stop) for number in numbers}
    sys.unraisablehook = dropped
    try:
        yield
    except Exception as error:
        if asked:
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = hook
        for number, handler in earlier.items():
            signal.signal(number, handler)
