"""The page of `advise`."""

from dataclasses import astuple

import numpy as np

from surefoot.evaluation.advice import Advice
from surefoot.reports import charts
from surefoot.reports.charts import Spec
from surefoot.reports.page import Chart, Fact, Page, Section, some
from surefoot.tasks.drawings.shapes import AMBER, BLUE, GREEN, GREY, INK, ORANGE, RED

_PURPLE = charts.SERIES[3]


def advice_page(advice: Advice) -> Page:
    evidence, lower, upper = advice.evidence, advice.lower, advice.upper
    top = upper or evidence.longest
    if not advice.feasible:
        detail = "No horizon meets both bounds, so this one is a compromise."
    elif lower == top:
        detail = "The bounds leave no other choice."
    else:
        detail = f"Any horizon from {lower} to {top} should work. The shortest strays least."
    too_few = "or it dithers or stalls" if lower > 1 else "it may decide at every step"
    most = (_steps(upper), "or it strays") if upper else ("No limit", f"in a chunk of {top}")
    facts = [
        Fact("Horizon", _steps(advice.horizon), f"{advice.seconds:.2f} seconds" if advice.seconds else ""),
        Fact("At least", _steps(lower), too_few),
        Fact("At most", *most),
        Fact("Executor", advice.executor, f"--executor {advice.executor}"),
    ]
    runs = {
        ("Fork", AMBER): map(astuple, advice.forks),
        ("Pause", _PURPLE): map(astuple, evidence.pauses),
    }
    found = f"{some(len(advice.forks), 'fork')} and {some(len(evidence.pauses), 'pause')}"
    sections = [
        Section("The range of horizons", [_sentence(advice.upper_reason)], [Chart("", _range(advice))]),
        Section(
            "Forks and pauses",
            [
                f"It met {found} in a sample of {some(len(evidence.lengths), 'episode')}.",
                _sentence(advice.lower_reason),
            ],
            [Chart("", charts.strips(evidence.lengths, runs))],
        ),
        Section(
            "How to play it",
            [
                f"Use the executor {advice.executor}: {advice.executor_reason}.",
                f"In LeRobot, set n_action_steps={advice.horizon}. To check it, run surefoot sweep.",
            ],
        ),
    ]
    conclusion = f"Play {_steps(advice.horizon)} of each chunk."
    return Page("Advice", evidence.source, conclusion, detail, facts, sections, advice.notes)


def _range(advice: Advice) -> Spec:
    misses, lower, longest = advice.evidence.misses, advice.lower, advice.evidence.longest
    upper, end = advice.upper or longest, max(longest, lower)
    end = min(end, max(3 * upper, 2 * lower, 12))
    misses = misses[:end]

    def zone(first: int, last: int, label: str, colour: str) -> list[Spec]:
        roomy = last - first + 1 > end / 6
        return [charts.span(first - 0.5, last + 0.5, label * roomy, colour)] if first <= last else []

    marks = [
        *zone(1, lower - 1, "too short", ORANGE),
        *zone(lower, min(upper, end), "good", GREEN),
        *zone(upper + 1, end, "too long", RED),
        charts.rule("y", advice.room, f"room: {advice.room:.3g}", GREY, "dash"),
        charts.rule("x", advice.horizon, f"advised: {advice.horizon}", INK, "solid"),
    ]
    x = charts.axis("Horizon, in steps", range=[0.5, end + 0.5], showgrid=False, tickformat="d")
    y = charts.axis("Miss, in the observation's units", range=[0, 1.2 * max(advice.room, *misses, 1e-9)])
    return charts.figure(
        [charts.dots(np.arange(len(misses)) + 1, misses, BLUE, joined=True, size=4)], x, y, marks
    )


def _steps(count: int) -> str:
    return some(count, "step")


def _sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:]}."
