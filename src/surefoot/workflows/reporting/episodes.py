"""Episodes on a page: their paths together, and a player for some of them."""

from collections import Counter
from collections.abc import Sequence

from surefoot.agents.agent import Agent
from surefoot.base.statistics import wilson
from surefoot.episodes.model import Episode, Episodes, Outcome
from surefoot.reports.page import Fact, Page, Scene, Section, ends, rate
from surefoot.reports.reels import WATCHED, Reel, assorted, reels_of
from surefoot.rollouts.repeats import repeats_note, trials
from surefoot.tasks.drawings import drawing_of
from surefoot.tasks.drawings.shapes import BLUE, GREY, ORANGE, RED, Shape

_MOST_PATHS = 80


def episodes_page(played: Episodes, agent: Agent | None, named: Sequence[Episode], seconds: float) -> Page:
    counts, judged = Counter(e.outcome for e in played), sum(e.outcome.known for e in played)
    counted = trials(played)
    won, conclusion = counts[Outcome.SUCCESS], f"{len(played):,} episodes, none with a known outcome."
    facts = [
        Fact("Episodes", f"{len(played):,}", f"of {played.lengths.min()} to {played.lengths.max()} steps")
    ]
    if judged:
        conclusion = f"{won:,} of {judged:,} episodes succeeded."
        facts.insert(0, Fact("Success", rate(won / judged), ends(wilson(won * counted / judged, counted))))
    facts += [
        Fact(outcome.capitalize(), f"{n:,}")
        for outcome, n in counts.items()
        if outcome not in (Outcome.SUCCESS, Outcome.UNKNOWN)
    ]
    sections = [watch(reels_of(named or assorted(played, WATCHED), played.schema, agent, seconds))]
    if scenes := paths(f"The first {min(len(played), _MOST_PATHS)}", played):
        sections.append(
            Section("Paths", ["Blue ones succeeded. Orange ones failed, at the cross."], scenes=scenes)
        )
    faults = [episode.fault for episode in played if episode.fault]
    warnings = [
        f"{len(faults):,} broke off, and are left out of the rate. The first: {f}" for f in faults[:1]
    ]
    warnings += filter(None, [repeats_note(judged - counted, judged)])
    return Page("Episodes", played.source, conclusion, "", facts, sections, warnings)


def watch(reels: Sequence[Reel], whose: str = "") -> Section:
    decisions = [decision for reel in reels for decision in reel.decisions.values()]
    said = f"{whose} Drag the slider, or press Play."
    if any(len(decision.shapes) > 1 for decision in decisions):
        said += " Amber lines are candidates, and the blue one is played."
    if any(each.odds is not None for decision in decisions for each in decision.candidates):
        said += " The chooser's odds serve only to rank them."
    if any(reel.forecasts for reel in reels):
        said += " The curve above the slider is the stated odds of success."
    return Section("Watch it play", [said.strip()], reels=reels)


def paths(title: str, episodes: Episodes) -> list[Scene]:
    """The first episodes' paths by outcome, if their task has paths and they share a course."""
    shown = [episode for episode in episodes.items[:_MOST_PATHS] if episode.origin == episodes[0].origin]
    shown = list(filter(len, shown))
    if not shown or (first := drawing_of(shown[0])) is None or first.path is None:
        return []
    lines, crosses = [], []
    for episode in sorted(shown, key=lambda episode: episode.outcome.failed):
        drawing, outcome = drawing_of(episode), episode.outcome
        assert drawing is not None and drawing.path is not None  # noqa: PT018
        colour = ORANGE + "a0" if outcome.failed else (BLUE if outcome.known else GREY) + "50"
        lines.append(Shape("line", drawing.path, colour))
        crosses += [Shape("cross", drawing.path[-1:], RED, 2)] if outcome.failed else []
    return [Scene(title, first.bounds, [*first.backdrop(), *lines, *crosses])]
