"""Keeping standard output for the answer alone."""

import os
import sys
from functools import cache
from typing import TextIO


def answer_stream() -> TextIO:
    """Where the answer goes. All else that is written to the process's standard output goes to its errors.

    That is never undone, since C flushes its buffers, and simulators say goodbye, as the process exits.
    """
    return _diverted() if sys.stdout and sys.stdout is sys.__stdout__ else sys.stdout


@cache
def _diverted() -> TextIO:
    sys.stdout.flush()
    errors = 2 if sys.__stderr__ else os.open(os.devnull, os.O_WRONLY)
    answer = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(errors, 1)
    return answer
