"""The figures that reports are made of."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from plotly import graph_objects as go

from surefoot.analysis.statistics import Interval
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"  # apart for colour-blind readers too
_LAYOUT = {"template": "plotly_white", "margin": {"l": 50, "r": 10, "t": 30, "b": 40}}
_MOST_PATHS = 80


def paths(
    episodes: Episodes, point: Callable[[Array], Array], obstacles: Iterable[tuple[float, float, float]]
) -> go.Figure:
    """The first episodes' paths in the plane, by outcome, with a cross where each failure ended."""
    figure, shown = go.Figure(layout=_LAYOUT), episodes.items[:_MOST_PATHS]
    for name, colour, group in (
        ("unlabelled", _GREY, [e for e in shown if not e.outcome.known]),
        ("succeeded", _BLUE, [e for e in shown if e.outcome.known and not e.outcome.failed]),
        ("failed", _ORANGE, [e for e in shown if e.outcome.failed]),
    ):
        if not group:
            continue
        lines = [point(episode.observations) for episode in group]
        x, y = np.vstack([np.vstack([line, [np.nan, np.nan]]) for line in lines]).astype(np.float32).T
        line = {"color": colour, "width": 1}
        figure.add_scatter(x=x, y=y, name=f"{len(group)} {name}", line=line, opacity=0.5, hoverinfo="skip")
        if name == "failed":
            x, y = np.array([line[-1] for line in lines]).T
            figure.add_scatter(
                x=x, y=y, mode="markers", marker={"color": colour, "symbol": "x"}, showlegend=False
            )
    for x, y, radius in obstacles:
        box = {"x0": x - radius, "x1": x + radius, "y0": y - radius, "y1": y + radius}
        figure.add_shape(type="circle", fillcolor="#dddddd", line_width=0, layer="below", **box)
    legend = {"orientation": "h", "y": 1.15}
    return figure.update_layout(height=300, showlegend=True, legend=legend, yaxis_scaleanchor="x")


def rates(measured: Mapping[str, tuple[float, Interval]]) -> go.Figure:
    """A bar for each named success rate, with its interval."""
    shares, lows, highs = 100 * np.array([(share, *interval) for share, interval in measured.values()]).T
    bars = go.Bar(
        x=shares,
        y=list(measured),
        orientation="h",
        error_x={"array": highs - shares, "arrayminus": shares - lows},
        text=[f"{share:.1f} %" for share in shares],
        textposition="inside",
        insidetextanchor="start",
        marker_color=_BLUE,
        hoverinfo="skip",
    )
    figure = go.Figure(bars, layout=_LAYOUT).update_xaxes(range=(0, 100), title="Success, % (95 % interval)")
    return figure.update_yaxes(autorange="reversed").update_layout(height=90 + 32 * len(measured))
