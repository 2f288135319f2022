"""The pages of `score` and `improve`."""

from dataclasses import replace

import numpy as np

from surefoot.episodes.model import Outcome
from surefoot.learning.improve import Improvement
from surefoot.learning.reliability import Stated
from surefoot.learning.scoring import Score
from surefoot.reports import charts
from surefoot.reports.charts import Measure, Spec
from surefoot.reports.page import Chart, Fact, Page, Section, ends, rate, some
from surefoot.reports.reels import WATCHED, assorted, reels_of
from surefoot.tasks.drawings.shapes import BLUE, GREY, ORANGE, RED
from surefoot.workflows.reporting.episodes import watch

_SCARCE = 10  # episodes of one outcome
_MARGIN = 0.01  # of the baseline's Brier score, which the whole interval must clear
_CURVES, _MOST_POINTS = 20, 300  # of each outcome; in each


def score_page(score: Score, seconds: float = np.inf) -> Page:
    stated, reels = score.stated, []
    assert stated is not None
    indices = {episode: index for index, episode in enumerate(stated.episodes)}
    shown = assorted(stated.episodes, WATCHED)
    for episode, reel in zip(shown, reels_of(shown, stated.schema, seconds=seconds), strict=True):
        forecasts = list(zip(*(values.tolist() for values in stated.through(indices[episode])), strict=True))
        reels.append(replace(reel, forecasts=forecasts, threshold=stated.threshold))
    baseline = min(score.prior_brier, score.time_brier)
    facts = [
        Fact("Brier score", f"{score.brier:.3f}", "lower is better"),
        Fact("Best baseline", f"{baseline:.3f}", "a constant, or the time alone"),
        Fact("Calibration error", f"{100 * score.ece:.1f} points", "from the real rate, on average"),
    ]
    if score.alarm and score.alarm.recall is not None:
        lead = f"{score.alarm.lead_steps:.0f} steps ahead, on average"
        facts.append(Fact("Failures caught", rate(score.alarm.recall), lead))
    left_out = f" {score.left_out:,} more were left out, as seen or unlabelled." if score.left_out else ""
    detail = (
        f"It was judged on {score.decisions:,} decisions of {score.episodes:,} episodes that it has not seen."
    )
    sections = [*forecast_sections(score), watch(reels)]
    return Page("Critic", stated.source, verdict_on(score), detail + left_out, facts, sections)


def improvement_page(result: Improvement, seconds: float) -> Page:
    conclusion, stop, detail = result.verdict.partition(". ")
    if not result.rounds:
        return Page("Improvement", "", conclusion + stop.strip(), detail, [], [])
    same = [r for r in result.rounds if r.agent.identity == result.agent.identity]
    first, shown = result.rounds[0], (same or result.rounds)[-1]
    facts = [Fact("Before", rate(first.success_rate), ends(first.interval))]
    if result.success_after is not None:
        facts.append(Fact("After", rate(result.success_after), ends(shown.interval) if same else ""))
    facts.append(
        Fact("Episodes used", f"{result.episodes_used:,}", f"in {some(len(result.rounds), 'round')}")
    )
    sections = [rounds_section(result)] if len(result.rounds) > 1 else []
    if score := result.forecast:
        facts.append(Fact("Brier score", f"{score.brier:.3f}", f"{score.prior_brier:.3f} for a constant"))
        sections += forecast_sections(score)
    reels = reels_of(assorted(shown.played, WATCHED), shown.played.schema, result.agent, seconds)
    sections.append(
        watch(reels, "These are the saved agent's." if same else "These are what it learnt from.")
    )
    return Page("Improvement", first.played.source, conclusion + stop.strip(), detail, facts, sections)


def rounds_section(result: Improvement) -> Section:
    measures = []
    for index, each in enumerate(result.rounds):
        colour = BLUE if each.agent.identity == result.agent.identity else GREY
        measures.append(Measure.of_share(f"{index}: {each.plays}", each.success_rate, each.interval, colour))
    said = (
        "Each round plays new episodes. Those that vary or explore take risks on purpose, so that the critic "
        "can learn. The blue one was kept, and the dotted line is where it started."
    )
    chart = charts.forest(measures, "Success, %", at=100 * result.rounds[0].success_rate)
    return Section("Gain by round", [said], [Chart("", chart)])


def forecast_sections(score: Score) -> list[Section]:
    assert score.stated is not None
    measures = [
        Measure("The critic", score.brier, score.brier_interval),
        Measure("Time alone", score.time_brier, colour=GREY),
        Measure("A constant", score.prior_brier, colour=GREY),
    ]
    scores = charts.forest(measures, "Brier score; lower is better", ".3f", height=300)
    scores["layout"]["xaxis"]["rangemode"] = "tozero"
    trust = Section(
        "Can its odds be trusted?",
        [
            verdict_on(score),
            f"On the diagonal, what it states is what happens. It is {100 * score.ece:.1f} points off on "
            f"average, and its log loss is {score.nll:.3f}. A larger dot holds more decisions.",
        ],
        [Chart("Stated against real", _reliability(score.stated)), Chart("Beside the baselines", scores)],
    )
    groups = (("Successes", True, BLUE), ("Failures", False, ORANGE))
    curves = [chart for group in groups for chart in _curves(score.stated, *group)]
    return [trust, Section("Its odds through an episode", [_alarm(score)], curves)]


def verdict_on(score: Score) -> str:
    """One sentence. It claims a difference only with a real margin, and has its own caveat."""
    assert score.stated is not None
    baseline = min(score.prior_brier, score.time_brier)
    low, high = (end / baseline for end in score.gap_interval or (-np.inf, np.inf))
    failures = sum(episode.outcome.failed for episode in score.stated.episodes)
    fewer, kind = min((failures, "failure"), (score.episodes - failures, "successful episode"))
    caveat = f", with only {some(fewer, kind)} to judge by" * (fewer < _SCARCE)
    if low > _MARGIN:
        return f"The critic's odds are worse than a simple baseline's{caveat}."
    if score.plain_rate:
        return f"The critic states the plain success rate, as its network showed no more skill{caveat}."
    if high < -_MARGIN and not caveat:
        return (
            f"The critic beats both baselines: its Brier score is {rate(1 - score.brier / baseline)} lower "
            f"(95 % interval, {rate(-high)} to {rate(-low)})."
        )
    return f"The critic's odds are not clearly better than a simple baseline's{caveat}."


def _alarm(score: Score) -> str:
    if score.stated is None or score.stated.threshold is None:
        return (
            "A good critic's odds stay high in a success, and fall early in a failure. This one has no alarm."
        )
    said = f"A cross marks the alarm: the odds fell below the line, at {rate(score.stated.threshold)}."
    if score.alarm and score.alarm.recall is not None:
        said += f" It catches {rate(score.alarm.recall)} of failures, "
        said += f"{score.alarm.lead_steps:.0f} steps ahead on average."
    if score.alarm and score.alarm.false_alarms is not None:
        said += f" It sounds in {rate(score.alarm.false_alarms)} of successes."
    return said


def _reliability(stated: Stated) -> Spec:
    bins = stated.reliability()
    x, y, *intervals = 100 * np.array([(each.stated, each.observed, *each.interval) for each in bins]).T
    sizes = 6 + 14 * np.sqrt([each.decisions / len(stated.owners) for each in bins])
    traces = [
        charts.line([0, 100], [0, 100], GREY, dash="dot", width=1.5),
        charts.dots(x, y, BLUE, intervals=np.transpose(intervals), size=sizes, opacity=1),
    ]
    return charts.figure(traces, charts.per_cent("Stated odds"), charts.per_cent("Real success"))


def _curves(stated: Stated, title: str, won: bool, colour: str) -> list[Chart]:
    indices = [i for i, episode in enumerate(stated.episodes) if (episode.outcome is Outcome.SUCCESS) == won]
    lines, alarms = [], []
    for steps, odds in map(stated.through, indices[:_CURVES]):
        kept = slice(None, None, -(-len(steps) // _MOST_POINTS))
        lines.append(charts.line(steps[kept], 100 * odds[kept], colour + "80", width=1.3))
        alarms += [(steps[at], 100 * odds[at]) for at in np.flatnonzero(odds < (stated.threshold or 0))[:1]]
    x, y = np.reshape(alarms, (-1, 2)).T
    marks = [] if stated.threshold is None else [charts.rule("y", 100 * stated.threshold, colour=RED)]
    traces = [*lines, charts.dots(x, y, RED, symbol="x", size=8)]
    figure = charts.figure(traces, charts.axis("Step"), charts.per_cent("Stated odds"), marks, 270)
    shown = f"the first {_CURVES} of {len(indices):,}" if len(indices) > _CURVES else f"all {len(indices)}"
    return [Chart(f"{title}: {shown}", figure)] if indices else []
