"""Single keys from standard input, whether that is a terminal or a pipe."""

import os
import re
import select
import termios
import tty
from collections import deque
from contextlib import suppress
from typing import Any, Self

from surefoot.base.errors import SurefootError

_STDIN = 0
_ESCAPED = re.compile(r"\x1b[\[O][0-9;]*.")  # the up arrow ends in A, and must not abort


class Keys:
    """Inside its `with` block, a terminal gives each key at once and echoes none."""

    def __init__(self, needed: bool = True) -> None:
        self._needed = needed  # whether it is an error that standard input has closed

    def __enter__(self) -> Self:
        self._pressed = deque[str]()
        self._saved: list[Any] | None = termios.tcgetattr(_STDIN) if os.isatty(_STDIN) else None
        if self._saved:
            tty.setcbreak(_STDIN)
        return self

    def __exit__(self, *error: object) -> None:
        if self._saved:
            with suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(_STDIN, termios.TCSAFLUSH, self._saved)

    def poll(self, wanted: str) -> str | None:
        """The first of these keys that has been pressed. Any others before it are dropped."""
        while self._pressed or self._read(timeout=0):
            if (key := self._pressed.popleft()) in wanted:
                return key
        return None

    def wait(self, wanted: str) -> str:
        while (key := self.poll(wanted)) is None:
            self._read(timeout=None)
        return key

    def forget(self) -> None:
        """Drop what was typed ahead on a terminal. A pipe's keys are a script, and are kept."""
        if self._saved:
            termios.tcflush(_STDIN, termios.TCIFLUSH)
            self._pressed.clear()

    def _read(self, timeout: float | None) -> bool:
        if select.select([_STDIN], [], [], timeout)[0]:
            if not (typed := os.read(_STDIN, 4096)) and self._needed:
                raise SurefootError(
                    "Standard input has closed, so nobody can judge or stop the robot. Run this in a "
                    "terminal, or keep the pipe open."
                )
            self._pressed.extend(_ESCAPED.sub("", typed.decode(errors="ignore")).lower())
        return bool(self._pressed)
