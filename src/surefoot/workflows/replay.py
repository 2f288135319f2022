"""Re-simulating recorded episodes, a robot's or a game's."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from surefoot.episodes.model import Episodes
from surefoot.learning.games.questions import QuestionSet, read_for_critic
from surefoot.rollouts.inputs import AnyData
from surefoot.rollouts.replay import differences
from surefoot.rollouts.workers import Workers
from surefoot.workflows.experiments.steps import Steps, is_experiment


@dataclass(frozen=True)
class Replay:
    episodes: int
    frames: int
    mismatches: int
    differences: tuple[str, ...]  # for each mismatch, the episode and the first thing that differs


def replay(data: AnyData | QuestionSet, workers: Workers = None) -> Replay:
    """Send each episode's commands to its environment again. `data` may be an experiment's folder."""
    count, frames, found = 0, 0, list[str]()
    for episodes in _stores(data):
        count, frames = count + len(episodes), frames + episodes.frames
        found += [f"{episodes.source}, episode {name}: {how}" for name, how in differences(episodes, workers)]
    return Replay(count, frames, len(found), tuple(found))


def _stores(data: AnyData | QuestionSet) -> Iterator[Episodes]:
    if isinstance(data, str | PathLike) and is_experiment(Path(data)):
        steps = Steps(Path(data))
        yield from map(steps.episodes, steps.finished())
    elif isinstance(found := read_for_critic(data), QuestionSet):
        yield from found.stores.values()
    else:
        yield found
