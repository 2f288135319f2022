"""The page of `sweep`."""

from collections.abc import Callable

import numpy as np

from surefoot.evaluation.rollout import Row, Sweep
from surefoot.reports import charts
from surefoot.reports.charts import Spec
from surefoot.reports.page import Chart, Fact, Page, Section, Table, ends, rate
from surefoot.tasks.drawings.shapes import INK


def sweep_page(sweep: Sweep) -> Page:
    best, others = sweep.best, [row for row in sweep.rows if row is not sweep.best]
    level = [_name(row) for row in others if row.difference_interval[1] >= 0]
    same = "the same " * all(row.openings.match(best.openings) for row in others)
    detail = f"Each setting played {same}{best.episodes:,} episodes."
    if level:
        listed = ", ".join(level[:6]) + (f" and {len(level) - 6} more" if len(level) > 6 else "")
        detail += f" Chance could explain its lead over {listed}."
    elif others:
        detail += " It leads every other by more than chance could explain."
    worst = min(sweep.rows, key=lambda row: row.success_rate)
    facts = [
        Fact("Best success", rate(best.success_rate), ends(best.interval)),
        Fact("Horizon", str(best.horizon), f"{best.draws:.1f} decisions an episode"),
        Fact("Executor", best.executor),
        Fact("Worst success", rate(worst.success_rate), _name(worst)),
    ]
    costs = "Each decision is a chance to change route, and to jerk the command."
    if best.route_changes is None:
        costs += " The routes have no tags, so a sharp turn at a decision counts as a change."
    changes = _against_horizon(sweep, _changes)
    jumps = _against_horizon(sweep, lambda row: row.boundaries.jump, "{}, at a boundary")
    jumps += _against_horizon(sweep, lambda row: row.boundaries.within, "{}, inside a chunk", "dot")
    x = charts.horizons([row.horizon for row in sweep.rows])
    drawn = [
        Chart("Route changes", charts.figure(changes, x, charts.axis("In an episode", rangemode="tozero"))),
        Chart(
            "Jump in the command",
            charts.figure(jumps, x, charts.axis("In the action's units", rangemode="tozero")),
        ),
    ]
    rows = [
        (
            _name(row),
            (f"{rate(row.success_rate)} ({ends(row.interval)})", row.success_rate),
            "best" if row is best else f"{100 * row.difference:+.1f} ({ends(row.difference_interval, '+')})",
            f"{row.draws:.1f}",
            f"{_changes(row):.1f}",
        )
        for row in sweep.rows
    ]
    headings = "Setting", "Success", "Against the best, in points", "Decisions", "Route changes"
    sections = [
        Section("Success against horizon", ["The ring marks the best."], [Chart("", success_chart(sweep))]),
        Section("What deciding costs", [costs], drawn),
        Section("Every setting", table=Table(headings, rows)),
    ]
    conclusion = f"A horizon of {best.horizon} with {best.way} did best: {rate(best.success_rate)} success."
    return Page("Sweep", sweep.env, conclusion, detail, facts, sections, sweep.notes())


def success_chart(sweep: Sweep) -> Spec:
    traces = [
        charts.dots(
            [row.horizon for row in rows],
            [100 * row.success_rate for row in rows],
            colour,
            executor,
            100 * np.array([row.interval for row in rows]),
            joined=True,
        )
        for executor, colour, rows in _by_executor(sweep)
    ]
    ring = charts.dots(
        [sweep.best.horizon], [100 * sweep.best.success_rate], INK, symbol="circle-open", size=17
    )
    x = charts.horizons([row.horizon for row in sweep.rows])
    return charts.figure([*traces, ring], x, charts.axis("Success", ticksuffix=" %"), height=330)


def _against_horizon(
    sweep: Sweep, value: Callable[[Row], float | None], name: str = "{}", dash: str = "solid"
) -> list[Spec]:
    return [
        charts.dots(
            [row.horizon for row in rows],
            np.array(list(map(value, rows))),
            colour,
            name.format(executor),
            joined=True,
        )
        | {"line": {"color": colour, "dash": dash}}
        for executor, colour, rows in _by_executor(sweep)
    ]


def _by_executor(sweep: Sweep) -> list[tuple[str, str, list[Row]]]:
    rows = sorted(sweep.rows, key=lambda row: row.horizon)
    executors = zip(dict.fromkeys(row.way for row in sweep.rows), charts.SERIES, strict=False)
    return [(name, colour, [row for row in rows if row.way == name]) for name, colour in executors]


def _changes(row: Row) -> float:
    return row.boundaries.swerves if row.route_changes is None else row.route_changes


def _name(row: Row) -> str:
    return f"{row.way} at {row.horizon}"
