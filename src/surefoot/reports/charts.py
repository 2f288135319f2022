"""Charts, as the dictionaries that Plotly's script reads. Shares are drawn in per cent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from surefoot.base.statistics import Interval
from surefoot.tasks.drawings.shapes import AMBER, BLUE, GREEN, GREY, INK, ORANGE, PALE, RED

Spec: TypeAlias = dict[str, Any]

SERIES = (BLUE, ORANGE, GREEN, "#8a55c9", AMBER, RED)
_FONT = {"family": "system-ui, sans-serif", "size": 12.5, "color": INK}
_LONGEST_LABEL = 28


@dataclass(frozen=True)
class Measure:
    """A row of a `forest`."""

    name: str
    value: float
    interval: Interval | None = None
    colour: str = BLUE
    parts: Sequence[float] = ()  # such as each seed's value

    @classmethod
    def of_share(cls, name: str, share: float, interval: Interval, colour: str) -> "Measure":
        return cls(name, 100 * share, (100 * interval[0], 100 * interval[1]), colour)


def figure(traces: Iterable[Spec], x: Spec, y: Spec, marks: Iterable[Spec] = (), height: int = 300) -> Spec:
    """The page gives named traces a key of its own, since Plotly's legend fights a narrow chart for room."""
    layout = {
        "height": height,
        "margin": {"l": 10, "r": 12, "t": 8, "b": 10},
        "font": _FONT,
        "xaxis": x,
        "yaxis": y,
        "shapes": list(marks),
        "showlegend": False,
        "hovermode": "closest",
    }
    return {"data": list(traces), "layout": layout}


def axis(title: str = "", **options: Any) -> Spec:
    plain = {
        "automargin": True,
        "fixedrange": True,
        "zeroline": False,
        "tickangle": 0,
        "gridcolor": "#eceff4",
        "ticklabelstandoff": 4,
    }
    label = {"text": text(title), "standoff": 8, "font": {"color": "#5d6879", "size": 12.5}}
    return plain | {"title": label} | options


def per_cent(title: str, lowest: int = 0) -> Spec:
    return axis(title, range=[lowest - 3, 103], ticksuffix=" %", dtick=10 if lowest else 25)


def horizons(values: Sequence[int]) -> Spec:
    """Steps, on a scale of ratios, with ticks that leave each other room."""
    low, high = np.log10([min(values), max(values)])
    ticks = [min(values)]
    for value in sorted(values):
        ticks += [value] if np.log10(value / ticks[-1]) > (high - low) / 11 else []
    return axis("Horizon, in steps", type="log", tickvals=ticks, range=[low - 0.06, high + 0.06])


def rows(names: Sequence[str]) -> Spec:
    """The axis of rows 0, 1, …, from the top."""
    cut = [text(name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…") for name in names]
    return axis(tickvals=list(range(len(names))), ticktext=cut, range=[len(names) - 0.4, -0.6])


def line(
    x: ArrayLike, y: ArrayLike, colour: str, name: str = "", dash: str = "solid", width: float = 2
) -> Spec:
    style = {"color": colour, "width": width, "dash": dash}
    return {"x": x, "y": y, "mode": "lines", "line": style, "hoverinfo": "skip"} | _named(name)


def dots(
    x: ArrayLike,
    y: ArrayLike,
    colour: str | Sequence[str],
    name: str = "",
    intervals: ArrayLike | None = None,
    joined: bool = False,
    **marker: Any,
) -> Spec:
    trace = {
        "x": x,
        "y": y,
        "mode": "lines+markers" if joined else "markers",
        "marker": {"color": colour, "size": 7} | marker,
        "line": {"color": colour if isinstance(colour, str) else GREY, "width": 2},
        "hovertemplate": "%{x:.3~r}, %{y:.3~r}<extra></extra>",
    }
    if intervals is not None:
        trace["error_y"] = _whiskers(y, intervals, colour if isinstance(colour, str) else GREY)
    return trace | _named(name)


def area(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> Spec:
    x, low, high = np.broadcast_arrays(x, low, high)
    outline = line(np.r_[x, x[::-1]], np.r_[low, high[::-1]], colour, width=0)
    return outline | {"fill": "toself", "fillcolor": colour}


def rule(along: str, at: float, label: str = "", colour: str = GREY, dash: str = "dot") -> Spec:
    """A line across the chart at this value of x or y, labelled where it leaves the other axis."""
    place = {"textposition": "start", "textangle": 0, "padding": 3, "xanchor": "left", "yanchor": "bottom"}
    style = {"color": colour, "width": 1.5, "dash": dash}
    return _across(along, at, at) | {"type": "line", "line": style, "label": _label(label, colour) | place}


def span(start: float, end: float, label: str, colour: str) -> Spec:
    """A shaded range of x."""
    shade = {"type": "rect", "fillcolor": colour + "1c", "line": {"width": 0}, "layer": "below"}
    place = {"textposition": "top center", "yanchor": "top", "padding": 10}
    return _across("x", start, end) | shade | {"label": _label(label, colour) | place}


def forest(
    measures: Sequence[Measure],
    title: str,
    style: str = ".1f",
    at: float | None = None,
    height: int | None = None,
) -> Spec:
    """Each measure as a dot with its interval, and its value beside them. `at` marks a level."""
    traces = []
    for row, measure in enumerate(measures):
        dot = dots([measure.value], [row], measure.colour, size=10)
        dot["hovertemplate"] = "{:{style}} to {:{style}}<extra></extra>".format(
            *measure.interval or [measure.value] * 2, style=style
        )
        if measure.interval:
            dot["error_x"] = _whiskers([measure.value], [measure.interval], measure.colour)
        parts = dots(measure.parts, [row] * len(measure.parts), INK, symbol="line-ns-open", size=14)
        traces += [dot, parts | {"hoverinfo": "skip", "hovertemplate": None}]
    marks = [] if at is None else [rule("x", at)]
    height = height or 62 + 30 * len(measures)
    chart = figure(traces, axis(title, nticks=6), rows([m.name for m in measures]), marks, height)
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "xshift": 4, "showarrow": False}
    chart["layout"]["annotations"] = [
        beside | {"y": row, "text": format(measure.value, style)} for row, measure in enumerate(measures)
    ]
    chart["layout"]["margin"]["r"] = 52
    return chart


def strips(
    lengths: Mapping[str, int], kinds: Mapping[tuple[str, str], Iterable[tuple[str, int, int]]]
) -> Spec:
    """A bar for each named episode. Each kind, a name and a colour, has runs: episode, start and length."""
    row_of = {name: row for row, name in enumerate(lengths)}

    def bars(runs: Iterable[tuple[str, int, int]], colour: str) -> Spec:
        names, starts, sizes = list(zip(*runs, strict=True)) or ((), (), ())
        shape = {"type": "bar", "orientation": "h", "width": 0.6, "marker": {"color": colour}}
        hover = {"hovertemplate": "steps %{base} to %{x}<extra></extra>"}
        return shape | hover | {"y": [row_of[name] for name in names], "base": starts, "x": sizes}

    traces = [bars(((name, 0, length) for name, length in lengths.items()), PALE)]
    traces += [bars(runs, colour) | _named(name) for (name, colour), runs in kinds.items()]
    chart = figure(
        traces, axis("Step"), rows(list(lengths)) | {"showgrid": False}, height=70 + 24 * len(lengths)
    )
    chart["layout"]["barmode"] = "overlay"
    return chart


def text(words: str) -> str:
    """Plotly reads some tags in its labels, and decodes these entities."""
    return escape(words, quote=False)


def _named(name: str) -> Spec:
    return {"meta": name} if name else {}


def _label(words: str, colour: str) -> Spec:
    return {"text": text(words), "font": {"color": colour, "size": 12}}


def _across(along: str, start: float, end: float) -> Spec:
    other = "y" if along == "x" else "x"
    return {f"{along}0": start, f"{along}1": end, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}


def _whiskers(values: ArrayLike, intervals: ArrayLike, colour: str) -> Spec:
    below, above = np.abs(np.reshape(intervals, (-1, 2)) - np.reshape(values, (-1, 1))).T
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 0}
