"""A page: its conclusion first, then sections of charts, tables, scenes and a player. One file, offline."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from surefoot.base.errors import SurefootError
from surefoot.base.files import check_file, new_file
from surefoot.base.types import Location
from surefoot.reports.charts import Spec
from surefoot.reports.reels import Reel
from surefoot.tasks.drawings.shapes import Bounds, Shape

_PLAYER_BYTES = 8_000_000  # with Plotly's script, a page then stays under 15 MB


@dataclass(frozen=True)
class Fact:
    name: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    figure: Spec


@dataclass(frozen=True)
class Scene:
    title: str
    bounds: Bounds
    shapes: Sequence[Shape]


@dataclass(frozen=True)
class Table:
    """A cell is text, or text with a share that is drawn as a bar behind it."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | tuple[str, float]]]


@dataclass(frozen=True)
class Section:
    heading: str
    text: Sequence[str] = ()  # paragraphs
    charts: Sequence[Chart] = ()
    scenes: Sequence[Scene] = ()
    table: Table | None = None
    reels: Sequence[Reel] = ()  # for a player


@dataclass(frozen=True)
class Page:
    kind: str
    subject: str
    conclusion: str
    detail: str
    facts: Sequence[Fact]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()


def check_page(path: Location, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SurefootError(f"A report's name must end in .html (got {path}).")
    check_file(path, overwrite)


def write_page(page: Page, path: Location, overwrite: bool = False) -> None:
    check_page(path, overwrite)
    share = _PLAYER_BYTES // max(sum(len(section.reels) for section in page.sections), 1)
    sections = [replace(s, reels=[_within(reel, share) for reel in s.reels]) for s in page.sections]
    charted = any(section.charts for section in sections)
    html = render("reports/templates/report.html", charted, page=replace(page, sections=sections))
    with new_file(path, overwrite) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")  # a file's name may not be Unicode


def render(template: str, charted: bool, **values: Any) -> str:
    """Every value is escaped, as HTML or as JSON."""
    loader = FileSystemLoader(Path(__file__).parents[1])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.policies.update({"json.dumps_function": to_json, "json.dumps_kwargs": {}})
    return pages.get_template(template).render(plotly=get_plotlyjs() if charted else "", **values)


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)


def rate(share: float) -> str:
    return f"{100 * share:.1f}\N{NO-BREAK SPACE}%"


def some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def ends(interval: tuple[float, float] | None, sign: str = "") -> str:
    """An interval of shares, in points."""
    return " to ".join(f"{100 * end:{sign}.1f}" for end in interval or ())


def _plain(value: Any) -> Any:
    if isinstance(value, Shape):
        points = np.round(np.asarray(value.points, float), 4).tolist()
        return [value.kind, points, value.colour, value.size, value.text]
    if isinstance(value, bytes):
        return f"data:image/jpeg;base64,{b64encode(value).decode()}"
    return vars(value) if is_dataclass(value) else value.tolist()


def _within(reel: Reel, size: int) -> Reel:
    while len(reel.frames) > 2 and len(to_json(reel)) > size:
        reel = reel.thinned()
    return reel
