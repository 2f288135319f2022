"""Progress bars on standard error. The library is silent unless a caller turns them on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.segment import Segment

_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - set(b"\n\t"))


def printable(text: str) -> str:
    """Without the codes by which a name in a recording could command the terminal."""
    return text.translate(_CONTROLS)


class SafeConsole(Console):
    def render(self, *arguments: Any, **options: Any) -> Iterator[Segment]:
        for part in super().render(*arguments, **options):
            yield part if part.control else part._replace(text=printable(part.text))


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress bars and milestones for the work done inside this block."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    console = SafeConsole(stderr=True, soft_wrap=True)
    display = Progress(
        *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by so many units."""
    display = _display.get()
    if display is None:
        yield lambda _: None
        return
    task = display.add_task(description, total=total)
    try:
        yield lambda done: display.advance(task, done)
    finally:
        display.remove_task(task)


def announce(milestone: str) -> None:
    if display := _display.get():
        display.console.print(milestone, markup=False, highlight=False, emoji=False)
