"""What the lab's page shows of a setting. The page only paints it."""

from math import isfinite
from typing import Any

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episode, Episodes, Outcome
from surefoot.evaluation.forks import Windows
from surefoot.reports import charts
from surefoot.reports.charts import Spec
from surefoot.reports.page import Scene, ends, rate
from surefoot.tasks.drawings import drawing_of
from surefoot.tasks.drawings.shapes import BLUE, GREEN, GREY, INK, ORANGE, RED, Shape, box
from surefoot.tasks.showcase import BENCH
from surefoot.web.bench import Bench
from surefoot.web.measuring import Point
from surefoot.web.settings import COURSES, LONGEST, WAYS, Setting

_DRAWN = 12  # courses
_ROUTES = (BLUE, ORANGE)


def courses(bench: Bench, setting: Setting) -> dict[str, Any]:
    """The verdict and readouts of all the courses, and the paths and strips of the first few."""
    (point, played), budget = bench.play(setting), setting.budget
    readouts = {
        "success": (rate(point.success), ends(point.interval)),
        "collisions": (str(point.collisions), f"of {COURSES} courses"),
        "changes": (f"{point.route_changes:.1f}", "in a course"),
        "draws": (f"{point.draws:.0f}", "in a course"),
        "drift": (
            "none" if point.drift is None else f"{point.drift:.2f} cm",
            f"law: {setting.law.rms(setting.horizon):.2f} cm",
        ),
        "budget": (
            f"{budget:.1f}" if isfinite(budget) else "none",
            "steps" if isfinite(budget) else "nothing drifts",
        ),
    }
    drawn = played.holding(played.items[:_DRAWN])
    course, strips = _scenes(drawn, bench.at_fork(drawn))
    return {"verdict": _verdict(bench, setting), "readouts": readouts, "course": course, "strips": strips}


def figures(bench: Bench, setting: Setting) -> dict[str, Spec]:
    """The charts against H, as far as the curve is known."""
    points, now = bench.curve(setting, 0), bench.point(setting)
    if not points:
        return {}
    x = charts.horizons((1, 2, 4, 8, 16, LONGEST))
    swept, fine = [point.horizon for point in points], np.geomspace(1, LONGEST, 60)
    window = charts.rule("x", bench.window, "fork window", GREY)
    window["label"]["xanchor"] = "right" if bench.window <= setting.budget else "left"
    budget = charts.rule("x", setting.budget, "budget", INK)
    budget["label"]["xanchor"] = (
        "left" if bench.window <= setting.budget < 25 or setting.budget < 1.6 else "right"
    )
    budgets = [budget] if WAYS[setting.way].blind and 1 <= setting.budget <= LONGEST else []
    changes = [
        charts.dots(swept, [p.route_changes for p in points], INK, joined=True, size=5),
        _ring(now.horizon, now.route_changes),
    ]
    drift = [
        charts.line(fine, [setting.law.rms(horizon) for horizon in fine], BLUE, "the law"),
        charts.dots(swept, np.array([p.drift for p in points]), INK, "measured", size=6),
        _ring(now.horizon, now.drift),
    ]
    room = charts.rule("y", BENCH.room, "room", RED)
    tallest = 1.15 * max(BENCH.room, setting.law.rms(LONGEST), *(point.drift or 0 for point in points))
    lowest = 50 if min(point.interval[0] for point in (*points, now)) > 0.55 else 0
    return {
        "success": charts.figure(
            _success(points, now), x, charts.per_cent("", lowest), [window, *budgets], 270
        ),
        "changes": charts.figure(
            changes, x, charts.axis(rangemode="nonnegative"), [window | {"label": {}}], 220
        ),
        "drift": charts.figure(
            drift,
            x,
            charts.axis(range=[0, tallest]),
            [room, *(mark | {"label": {}} for mark in budgets)],
            220,
        ),
    }


def _verdict(bench: Bench, setting: Setting) -> str:
    horizon, budget, way = setting.horizon, setting.budget, WAYS[setting.way]
    if not way.blind:
        return way.says + " It looks at every step, so the budget does not bind."
    short, long = horizon < bench.window and way.executor == "commit", horizon > budget
    dithers = f"shorter than a fork window ({bench.window:.1f} steps), so it draws again inside a fork"
    strays = f"over the budget ({budget:.1f} steps), so drift can use up the room"
    if short or long:
        return f"H = {horizon} is {', and '.join([dithers] * short + [strays] * long)}."
    outlasts = "outlasts a fork window, and " * (way.executor == "commit")
    return f"H = {horizon} {outlasts}is within the drift budget."


def _success(points: list[Point], now: Point) -> list[Spec]:
    swept = np.array([point.horizon for point in points])
    rates, *intervals = 100 * np.array([(point.success, *point.interval) for point in points]).T
    fine = np.union1d(np.geomspace(1, swept[-1], 120), swept)
    between, level = np.interp(np.log(fine), np.log(swept), rates), rates[0]
    colours = np.select([rates > level, rates < level], [GREEN, RED], INK).tolist()
    return [
        charts.area(fine, level, np.maximum(between, level), GREEN + "40"),
        charts.area(fine, level, np.minimum(between, level), RED + "38"),
        charts.line([1, LONGEST], [level, level], GREY, dash="dash", width=1),
        charts.dots(swept, rates, colours, intervals=np.transpose(intervals), joined=True),
        _ring(now.horizon, 100 * now.success),
    ]


def _ring(horizon: int, value: float | None) -> Spec:
    return charts.dots([horizon], np.array([value]), INK, symbol="circle-open", size=16)


def _scenes(played: Episodes, at_fork: Array) -> tuple[Scene, Scene]:
    """The course, and under it a strip for each path on the same x."""
    drawings = [drawing for episode in played if (drawing := drawing_of(episode))]
    forks, course, strips = Windows.where(at_fork, played), drawings[0].backdrop(), []
    for row, (episode, drawing) in enumerate(zip(played, drawings, strict=True)):
        path, own = drawing.path, played.owners[forks.starts] == row
        assert path is not None and episode.decisions  # noqa: PT018
        for start, length in zip(played.steps[forks.starts[own]], forks.lengths[own], strict=True):
            xs = path[start : start + length + 1, 0]
            strips.append(box(xs.min(), row + 0.04, xs.max(), row + 0.96, INK + "2c"))
        for start, end, route in _runs(episode):
            course.append(Shape("line", path[start : end + 1], _ROUTES[route] + "c0", 1.5))
            strips.append(
                box(path[start, 0], row + 0.33, path[start : end + 1, 0].max(), row + 0.67, _ROUTES[route])
            )
        if episode.outcome is Outcome.FAILURE:
            course.append(Shape("cross", path[-1:], RED, 2.5))
            strips.append(Shape("cross", [(path[-1, 0], row + 0.5)], RED, 2))
    left, _, right, _ = bounds = drawings[0].bounds
    course.sort(key=lambda shape: shape.kind == "cross")
    return Scene("", bounds, course), Scene("", (left, 0, right, len(played)), strips)


def _runs(episode: Episode) -> list[tuple[int, int, int]]:
    """The start, end and route of each stretch with one route in force."""
    assert episode.decisions
    first = np.flatnonzero(np.diff(episode.decisions.routes, prepend=-1))
    starts, routes = episode.decisions.steps[first].tolist(), episode.decisions.routes[first].tolist()
    return list(zip(starts, [*starts[1:], len(episode)], routes, strict=True))
