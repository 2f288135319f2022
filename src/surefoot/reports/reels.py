"""A reel: one episode as frames and decisions, for a page's player and for a video alike."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array
from surefoot.episodes.model import Decisions, Episode, Schema
from surefoot.episodes.observations import PREVIOUS, STATE
from surefoot.reports.filming import Budget, render_seconds
from surefoot.reports.traces import Traces
from surefoot.rollouts.loop import by_episode
from surefoot.tasks.drawings import drawing_of
from surefoot.tasks.drawings.shapes import AMBER, BLUE, Bounds, Drawing, Shape

WATCHED = 8  # episodes in a player
_MOST_FRAMES, _MOST_CANDIDATES, _MOST_LETTERS = 1000, 32, 2000
_FPS, _MOVES_A_SECOND = 20, 4


@dataclass(frozen=True)
class Candidate:
    label: str
    note: str
    chance: float  # of being played
    odds: float | None  # of success, by the chooser
    played: bool


@dataclass(frozen=True)
class Decision:
    step: int
    count: int  # of the candidates, of which only the best may be listed
    candidates: list[Candidate]
    shapes: list[Shape]
    lens: Bounds | None  # of a close view of them


@dataclass(frozen=True)
class Frame:
    step: int
    marks: list[Shape]  # which stay from here on
    shapes: list[Shape]
    picture: bytes | None  # a JPEG
    text: str
    decision: int | None  # the step of the one in force


@dataclass(frozen=True)
class Reel:
    name: str
    outcome: str
    steps: int
    fps: float
    bounds: Bounds | None
    elastic: bool
    backdrop: list[Shape]
    frames: list[Frame]
    decisions: dict[int, Decision]  # by step
    forecasts: list[tuple[int, float]] = field(default_factory=list)  # by step
    threshold: float | None = None  # of the alarm

    def thinned(self) -> "Reel":
        """With every other frame, and the last."""
        frames = self.frames[:1]
        for start in range(1, len(self.frames), 2):
            pair = self.frames[start : start + 2]
            frames.append(replace(pair[-1], marks=[mark for frame in pair for mark in frame.marks]))
        shown = {frame.decision for frame in frames}
        decisions = {step: decision for step, decision in self.decisions.items() if step in shown}
        return replace(self, frames=frames, decisions=decisions, forecasts=self.forecasts[::2])


def assorted(episodes: Iterable[Episode], count: int) -> list[Episode]:
    """The first of each task and outcome, then the second of each, and so on."""
    groups: dict[tuple[str, bool], list[Episode]] = {}
    for episode in filter(len, episodes):  # a fault may leave no frame
        task = episode.case.task if episode.views else ""
        groups.setdefault((task, episode.outcome.failed), []).append(episode)
    turns = chain.from_iterable(zip_longest(*(groups[key] for key in sorted(groups))))
    return list(islice((episode for episode in turns if episode is not None), count))


def reels_of(
    episodes: Sequence[Episode], schema: Schema, agent: Agent | None = None, seconds: float = np.inf
) -> list[Reel]:
    """Given the agent that played it, a reel has every candidate, and its chooser's odds for each.

    That takes time, as do an environment's own pictures. The reels share one budget, of at most these
    `seconds`, and what it has no time for is left out.
    """
    with closing(Budget(render_seconds(seconds), len(episodes))) as budget:
        return [_reel(episode, schema, agent, budget) for episode in episodes]


def _reel(episode: Episode, schema: Schema, agent: Agent | None, budget: Budget) -> Reel:
    if not len(episode):
        raise SurefootError(f"Episode {episode.name} broke off before its first frame. Name another.")
    agent = agent if agent and agent.identity == episode.policy else None
    steps = np.unique(np.linspace(0, len(episode) - 1, _MOST_FRAMES).round().astype(int)).tolist()
    taken = (agent and _decided_again(agent, episode, schema, budget)) or episode.decisions
    judge = agent if budget.left > 0 else None
    drawing = drawing_of(episode)
    filmed = {} if drawing else budget.pictures(episode, schema, steps)
    steps = sorted(filmed) or steps
    if not (drawing or filmed or episode.views):
        drawing = Traces(episode, schema)
    taken = taken if taken and len(taken.steps) else None
    in_force = np.searchsorted(taken.steps if taken else [], steps, "right") - 1
    decisions = {
        index: _decision(episode, taken, index, drawing, judge)
        for index in np.unique(in_force[in_force >= 0]).tolist()
        if taken
    }
    frames = [
        Frame(
            step=step,
            marks=drawing.marks(before, step) if drawing and step else [],
            shapes=drawing.scene(step) if drawing else [],
            picture=filmed.get(step),
            text=episode.views.states[step][:_MOST_LETTERS] if episode.views else "",
            decision=decisions[index].step if index >= 0 else None,
        )
        for before, step, index in zip([0, *steps], steps, in_force, strict=False)
    ]
    stated = [(d.step, float(taken.forecasts[index])) for index, d in decisions.items() if taken]
    alarm = agent.valid_forecaster.settings.alarm if agent and agent.valid_forecaster else None
    return Reel(
        name=episode.name,
        outcome=episode.outcome.value,
        steps=len(episode),
        fps=_MOVES_A_SECOND if episode.views else schema.fps or _FPS,
        bounds=drawing.bounds if drawing else None,
        elastic=bool(drawing and drawing.elastic),
        backdrop=drawing.backdrop() if drawing else [],
        frames=frames,
        decisions={decision.step: decision for decision in decisions.values()},
        forecasts=[(step, odds) for step, odds in stated if np.isfinite(odds)],
        threshold=alarm.threshold if alarm else None,
    )


def _decided_again(agent: Agent, episode: Episode, schema: Schema, budget: Budget) -> Decisions | None:
    """Most rollouts keep only the chunk played. Draws follow from the seed, so the rest can be had again."""
    if (
        agent.policy.slow
        or agent.plays_games
        or agent.playing.background
        or episode.seed is None
        or episode.decisions is None
    ):
        return None
    limits = np.array(schema.action_limits, np.float32) if schema.action_limits else None
    player = agent.player(np.array([episode.seed]), episode.deadline, limits)
    acted = [
        player.act({STATE: seen[None]}, np.ones(1, bool)) for seen in episode.observations if budget.left > 0
    ]
    if len(acted) < len(episode):
        return None
    commands, decided = zip(*acted, strict=True)
    if not np.allclose(np.concatenate(commands), episode.actions, 1e-3, 1e-4):
        return None
    return by_episode([decision for decision in decided if decision], 1)[0]


def _decision(
    episode: Episode, taken: Decisions, index: int, drawing: Drawing | None, agent: Agent | None
) -> Decision:
    step, played = int(taken.steps[index]), int(taken.played[index])
    chunks, chances = taken.candidates[index], taken.probabilities[index]
    odds = _odds(agent, episode, step, chunks) if agent else None
    if views := episode.views:
        offered: Sequence[int] = np.flatnonzero(views.offered[step]).tolist()
        texts = {k: (views.moves[step, k], views.descriptions[step, k][:_MOST_LETTERS]) for k in offered}
    else:
        offered = np.argsort(-(chances if odds is None else odds), kind="stable").tolist()
        texts = {k: (f"Chunk {k + 1}", "") for k in offered}
    others = [k for k in offered if k != played][: _MOST_CANDIDATES - 1]
    candidates = [
        Candidate(*texts[k], float(chances[k]), None if odds is None else float(odds[k]), k == played)
        for k in offered
        if (k == played or k in others) and (others or views)  # a lone chunk has nothing to show
    ]
    shapes, lens = [], None
    if drawing and (leads := drawing.leads(step, chunks)) is not None:
        shapes = [Shape("line", leads[k], AMBER + "b0", 1.5) for k in others]
        shapes.append(Shape("line", leads[played], BLUE, 3.5))
        if drawing.lens and others:
            low, high = leads.min(axis=(0, 1)), leads.max(axis=(0, 1))
            (x, y), half = ((low + high) / 2).tolist(), max(drawing.lens, 1.2 * float((high - low).max())) / 2
            lens = x - half, y - half, x + half, y + half
    return Decision(step, len(offered), candidates, shapes, lens)


def _odds(agent: Agent, episode: Episode, step: int, chunks: Array) -> Array | None:
    if agent.chooser is None or agent.chooser.cameras or agent.plays_games:
        return None
    now, before = (episode.observations[at, None] for at in (step, max(step - 1, 0)))
    steps_left = (episode.deadline or agent.chooser.settings.deadline) - step
    return np.asarray(
        agent.chooser.probabilities({STATE: now, PREVIOUS: before}, chunks[None], steps_left)[0]
    )
