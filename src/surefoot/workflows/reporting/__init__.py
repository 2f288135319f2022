"""A result as a page, or its episodes as a video."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.folders import REPORT, is_saved_folder
from surefoot.base.types import Location
from surefoot.episodes.model import Episode, Episodes
from surefoot.evaluation.advice import Advice
from surefoot.evaluation.rollout import Rollout, Sweep
from surefoot.reports.page import check_page, write_page
from surefoot.reports.reels import assorted, reels_of
from surefoot.reports.video import check_video, write_video
from surefoot.rollouts.inputs import AnyAgent, AnyData, as_agent, as_episodes
from surefoot.rollouts.spreading import age
from surefoot.workflows.reporting.advice import advice_page
from surefoot.workflows.reporting.episodes import episodes_page
from surefoot.workflows.reporting.sweep import sweep_page

_FILMED = 4  # episodes


def report(
    result: object,
    path: Location,
    *,
    agent: AnyAgent | None = None,
    episodes: Sequence[str] = (),
    overwrite: bool = False,
) -> Path:
    """Write one HTML file about what `advise`, `sweep`, `improve`, `score` or `summarize` returned.

    Of a rollout or of any episodes, it writes a player. That shows some of each outcome, unless `episodes`
    names them. Stored episodes need the `agent` that played them, to show its chooser's odds.
    """
    check_page(path, overwrite)
    # Nobody asked for a saved folder's own report, so it must not outlast the run that wrote the folder.
    most = age() / 2 if Path(path).name == REPORT and is_saved_folder(Path(path).parent) else inf
    with _drawing():
        if isinstance(getattr(result, "played", result), Episodes | str | Path):
            page = episodes_page(*_watched(result, agent, episodes), most)
        elif agent is not None or episodes:
            raise SurefootError("`agent` and `episodes` are for a report of episodes. Leave them out.")
        elif isinstance(result, Advice):
            page = advice_page(result)
        elif isinstance(result, Sweep):
            page = sweep_page(result)
        else:
            from surefoot.workflows.reporting.learnt import learnt_page  # which imports PyTorch

            page = learnt_page(result, most)
        write_page(page, path, overwrite)
    return Path(path)


def video(
    result: Rollout | AnyData,
    path: Location,
    *,
    agent: AnyAgent | None = None,
    episodes: Sequence[str] = (),
    overwrite: bool = False,
) -> Path:
    """Write a .gif or .mp4 of four episodes, of each outcome in turn, or of those named. See `report`."""
    check_video(path, overwrite)
    played, player, named = _watched(result, agent, episodes)
    shown = named or assorted(played if played.frames else played.without_faults(), _FILMED)
    with _drawing():
        write_video(reels_of(shown, played.schema, player), path, overwrite)
    return Path(path)


@contextmanager
def _drawing() -> Iterator[None]:
    """Whatever goes wrong in drawing is an error that a command survives, with its result."""
    try:
        yield
    except (SurefootError, OSError):
        raise
    except Exception as error:
        raise SurefootError(f"It could not be drawn: {type(error).__name__}: {error}") from error


def _watched(
    result: Any, agent: AnyAgent | None, names: Sequence[str]
) -> tuple[Episodes, Agent | None, list[Episode]]:
    played = as_episodes(getattr(result, "played", result))
    agent = agent or getattr(result, "agent", None)
    player = None if agent is None else as_agent(agent)
    by_name = {episode.name: episode for episode in played}
    if missing := [name for name in names if name not in by_name]:
        raise SurefootError(
            f"{played.source} has no episode {missing[0]!r}. Its first are {', '.join(list(by_name)[:3])}."
        )
    if player and all(episode.policy != player.identity for episode in played):
        raise SurefootError(
            f"This agent, as it is set, did not play {played.source}. Give the one that did, or leave it out."
        )
    return played, player, [by_name[name] for name in names]
