"""The page of `summarize`."""

from surefoot.base.balanced import Estimate
from surefoot.reports import charts
from surefoot.reports.charts import Measure
from surefoot.reports.page import Chart, Fact, Page, Section, Table, ends, rate, some
from surefoot.reports.reels import reels_of
from surefoot.tasks.drawings.shapes import BLUE, GREY, ORANGE
from surefoot.workflows.experiments.summary import PlayRow, Summary
from surefoot.workflows.reporting.episodes import watch

_SPLITS = {"test": "Test cases", "ood": "Out of distribution"}


def experiment_page(summary: Summary, seconds: float) -> Page:
    conclusion, _, detail = summary.verdict.partition(". ")
    facts, sections, primary = [], [], summary.primary
    if primary and (lead := primary.against_control):
        control = next(row for row in summary.rows("test", "all") if row.name == summary.control)
        facts = [
            Fact("Difference, points", f"{100 * lead.mean:+.1f}", ends(lead.interval, "+")),
            Fact(primary.name, rate(primary.success.mean), ends(primary.success.interval)),
            Fact(control.name, rate(control.success.mean), ends(control.success.interval)),
            Fact("Test cases", f"{primary.cases:,}", f"with {some(len(summary.seeds), 'training seed')}"),
        ]
        sections.append(_declared(summary, primary))
    games = bool(summary.rows("test", "game"))
    if summary.play:
        weighed = " Games weigh equally." if games else ""
        said = f"Every player met the same cases.{weighed} A tick is one training seed."
        sections.append(Section("Arms side by side", [said], _success(summary, "all")))
    if games:
        sections += [
            Section("By game", charts=_success(summary, "game")),
            Section("By map size", ["Success in per cent, with its interval."], table=_sizes(summary)),
        ]
    if summary.forecasts:
        said = "The Brier score of each critic's odds, on the same held-out episodes. Lower is better."
        sections.append(Section("Stated odds", [said], _briers(summary)))
    if summary.sample:
        reels = reels_of(summary.sample.items, summary.sample.schema, seconds=seconds)
        sections.append(watch(reels, f"These are test cases of {primary.name if primary else 'an arm'}."))
    warnings = [f"Unfinished: {', '.join(summary.missing)}."] if summary.missing else []
    return Page("Experiment", summary.folder, f"{conclusion.rstrip('.')}.", detail, facts, sections, warnings)


def _declared(summary: Summary, primary: PlayRow) -> Section:
    own = [row for row in summary.play if row.name == primary.name and row.by in ("all", "game")]
    measures = [
        _measure(
            f"{row.split}, {'all cases' if row.by == 'all' else row.group}",
            row.against_control,
            BLUE if row is primary else GREY,
        )
        for row in sorted(own, key=lambda row: (row.split != "test", row.by != "all"))
        if row.against_control
    ]
    said = (
        f"Only the first row was declared beforehand. Right of the line, {primary.name} wins more than "
        f"{summary.control}; an interval that crosses it shows no difference. A tick is one training seed."
    )
    chart = charts.forest(measures, "Difference in success, in points", "+.1f", at=0)
    return Section("The declared comparison", [said], [Chart("", chart)])


def _success(summary: Summary, by: str) -> list[Chart]:
    drawn = []
    for split, title in _SPLITS.items():
        rows = summary.rows(split, by)
        for group, cases in {row.group: row.cases for row in rows}.items():
            own = [_measure(r.name, r.success, _colour(summary, r.name)) for r in rows if r.group == group]
            chart = charts.forest(own, "Success, %")
            chart["layout"]["xaxis"]["range"] = [-3, 103]
            drawn.append(Chart(f"{title}{'' if by == 'all' else f', {group}'} ({cases:,})", chart))
    return drawn


def _sizes(summary: Summary) -> Table:
    names = list(dict.fromkeys(row.name for row in summary.play))
    lines: dict[tuple[str, str], list[str | tuple[str, float]]] = {}
    for row in (row for split in _SPLITS for row in summary.rows(split, "size")):
        cells = lines.setdefault((row.split, row.group), [f"{row.group}, {row.split}", str(row.cases)])
        interval = row.success.interval
        reach = f" ({100 * interval[0]:.0f}–{100 * interval[1]:.0f})" if interval else ""
        cells.append((f"{100 * row.success.mean:.0f}{reach}", row.success.mean))
    return Table(["Map", "Cases", *names], list(lines.values()))


def _briers(summary: Summary) -> list[Chart]:
    drawn = []
    for split, title in _SPLITS.items():
        if rows := [row for row in summary.forecasts if row.split == split]:
            measures = [_measure(row.name, row.brier, _colour(summary, row.name), scale=1) for row in rows]
            chart = charts.forest(measures, "Brier score", ".3f")
            chart["layout"]["xaxis"]["rangemode"] = "nonnegative"
            drawn.append(Chart(title, chart))
    return drawn


def _colour(summary: Summary, name: str) -> str:
    if name == summary.control:
        return ORANGE
    return BLUE if summary.primary and name == summary.primary.name else GREY


def _measure(name: str, estimate: Estimate, colour: str, scale: float = 100) -> Measure:
    interval = estimate.interval and (scale * estimate.interval[0], scale * estimate.interval[1])
    seeds = [scale * value for value in estimate.by_seed] if len(estimate.by_seed) > 1 else []
    return Measure(name, scale * estimate.mean, interval, colour, seeds)
