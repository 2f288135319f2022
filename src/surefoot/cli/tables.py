"""Results as a person reads them."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Column, Table


def facts(named: Mapping[str, object]) -> Table:
    """Names beside their values. A value of `None` is left out."""
    grid = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in named.items():
        if value is not None:
            grid.add_row(name, str(value))
    return grid


def table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        grid.add_row(*map(str, row))
    return grid


def rate(share: float, interval: tuple[float, float], sign: str = "") -> str:
    """A share and its 95 % interval, in per cent."""
    return f"{100 * share:{sign}.1f} % ({100 * interval[0]:{sign}.1f} to {100 * interval[1]:{sign}.1f})"
