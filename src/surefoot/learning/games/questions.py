"""A question dataset: five tables of questions, and the episodes to which each one is traced."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import PositiveInt

from surefoot.base.errors import SurefootError
from surefoot.base.folders import kind_of, new_folder, open_folder
from surefoot.base.progress import announce
from surefoot.base.types import Array, Location, Settings
from surefoot.episodes.model import Episode, Episodes, Outcome
from surefoot.episodes.origins import SPLITS, Split
from surefoot.episodes.readers import Columns, read
from surefoot.episodes.store import read_store, write
from surefoot.episodes.views import Views
from surefoot.learning.games.rules import check_episodes
from surefoot.rollouts.inputs import AnyData, as_episodes, own_cameras
from surefoot.tasks.games.cases import check_splits

STATES = 24  # the most policy questions from one of the teacher's episodes
_COLUMNS = pa.schema(
    {
        "role": pa.string(),
        "task": pa.string(),
        "episode": pa.string(),
        "decision": pa.int64(),
        "move": pa.string(),
        "target": pa.list_(pa.float64()),
    }
)


class _Contents(Settings):
    states: PositiveInt
    hashes: dict[str, tuple[tuple[str, str], ...]]  # by folder: each episode's name and digest


@dataclass(frozen=True, eq=False)
class QuestionSet:
    """An outcome question for every decision of `played`, and policy questions from `taught`.

    Making one checks every rule, so that nothing else has to.
    """

    played: Episodes
    taught: Episodes | None = None
    states: int = STATES

    def __post_init__(self) -> None:
        if self.states < 1:
            raise SurefootError(f"An episode must give at least 1 policy question (got {self.states}).")
        for episodes in self.stores.values():
            check_episodes(episodes)
        if self.taught:
            if untaught := next((episode for episode in self.taught if not is_taught(episode)), None):
                raise SurefootError(
                    f"{self.taught.source}, episode {untaught.name}: policy questions need a teacher's "
                    "probabilities. Retain episodes that `surefoot record` wrote."
                )
            check_splits(episode.case for episode in self.played + self.taught)

    def episodes(self, *splits: Split) -> list[Episode]:
        """Those of these splits, the teacher's included."""
        return [e for store in self.stores.values() for e in store if e.case.split in splits]

    def outcome_episodes(self, split: Split) -> list[Episode]:
        return [episode for episode in self.played if episode.case.split == split]

    def policy_views(self, split: Split) -> list[Views]:
        """The policy questions of each of the teacher's episodes that has any."""
        return [views[steps] for _, views, steps in self._lessons(split)]

    def counts(self) -> dict[str, Any]:
        splits = {
            split: {
                "outcome": sum(map(len, self.outcome_episodes(split))),
                "policy": sum(len(steps) for *_, steps in self._lessons(split)),
            }
            for split in SPLITS
        }
        return {
            "episodes": len(self.played),
            "successes": int(self.played.succeeded.sum()),
            "decisions": self.played.frames,
            "policy_questions": sum(counts["policy"] for counts in splits.values()),
            "splits": splits,
        }

    def digest(self) -> str:
        return hashlib.sha256(self._contents.model_dump_json().encode()).hexdigest()[:16]

    def require_trajectories(self, episodes: Episodes) -> None:
        """Refuse all but the very episodes that the outcome questions came from."""
        _compare(episodes, self._contents.hashes["episodes"])

    def save(self, path: Location, overwrite: bool = False) -> None:
        with new_folder(path, "questions", self._contents, overwrite) as folder:
            for name, episodes in self.stores.items():
                write(episodes, folder / name)
            for split in SPLITS:
                pq.write_table(pa.Table.from_pylist(self._rows(split), _COLUMNS), folder / f"{split}.parquet")

    @classmethod
    def read(cls, path: Location) -> "QuestionSet":
        """Open a saved dataset, and trace each of its questions to its episode."""
        contents = open_folder(path, "questions", _Contents)
        stores = {name: replace(read_store(Path(path, name)), source=str(path)) for name in contents.hashes}
        questions = cls(
            stores["episodes"], stores.get("teacher") or own_lessons(stores["episodes"]), contents.states
        )
        for name, episodes in stores.items():
            _compare(episodes, contents.hashes[name])
        for split in SPLITS:
            file = Path(path, f"{split}.parquet")
            for stored, traced in zip_longest(pq.read_table(file).to_pylist(), questions._rows(split)):
                if stored != traced:
                    row = traced or stored
                    raise SurefootError(
                        f"{file}, episode {row['episode']}, decision {row['decision']}: each question and "
                        "its target must trace to its trajectory, and this one does not. Make them again."
                    )
        return questions

    @property
    def stores(self) -> dict[str, Episodes]:
        """By the name of each one's folder. A teacher's own episodes are kept once."""
        apart = self.taught is not None and self.taught is not self.played
        return {"episodes": self.played} | ({"teacher": self.taught} if self.taught and apart else {})

    @cached_property
    def _contents(self) -> _Contents:
        hashes = {name: tuple((e.name, e.digest()) for e in store) for name, store in self.stores.items()}
        return _Contents(states=self.states, hashes=hashes)

    def _lessons(self, split: Split) -> list[tuple[Episode, Views, Array]]:
        """Decisions spaced evenly through each episode. One with a single move teaches no choice."""
        lessons = []
        for episode in self.taught or ():
            if episode.case.split == split and episode.views:
                steps = np.flatnonzero(episode.views.offered.sum(axis=1) > 1)
                picked = np.linspace(0, len(steps) - 1, min(len(steps), self.states)).round().astype(int)
                lessons += [(episode, episode.views, steps[picked])] if len(steps) else []
        return lessons

    def _rows(self, split: Split) -> list[dict[str, Any]]:
        rows: list[tuple[Any, ...]] = []
        for episode in self.outcome_episodes(split):
            assert episode.views is not None
            moves = episode.views.moves[0][episode.actions[:, 0].astype(int)]
            task, target = episode.case.task, [float(episode.outcome is Outcome.SUCCESS)]
            rows += [("outcome", task, episode.name, step, move, target) for step, move in enumerate(moves)]
        for episode, views, steps in self._lessons(split):
            task, targets = episode.case.task, views.teaching.tolist()
            rows += [("policy", task, episode.name, step, None, targets[step]) for step in steps.tolist()]
        names = _COLUMNS.names
        return [dict(zip(names, row, strict=True)) for row in rows]


def is_taught(episode: Episode) -> bool:
    return episode.views is not None and bool(episode.views.teaching.any())


def own_lessons(episodes: Episodes) -> Episodes | None:
    """A teacher's episodes give policy questions of their own."""
    return episodes if is_taught(episodes[0]) else None


def _compare(episodes: Episodes, hashes: tuple[tuple[str, str], ...]) -> None:
    for found, expected in zip_longest(((e.name, e.digest()) for e in episodes), hashes):
        if found != expected:
            raise SurefootError(
                f"{episodes.source}, episode {(expected or found)[0]}: each episode must match the hash that "
                "its questions were made from, and this one is altered or missing. Use the original episodes."
            )


AnyQuestions: TypeAlias = QuestionSet | AnyData


def read_for_critic(
    data: AnyQuestions, columns: Columns | None = None, critic: str | type | None = None
) -> Episodes | QuestionSet:
    """Episodes in any format, or a question dataset."""
    if isinstance(data, Episodes | QuestionSet):
        return data
    if kind_of(data) == "questions":
        return QuestionSet.read(data)
    return read(data, columns, embed=not own_cameras(critic))


def questions(data: AnyData, *, retain: AnyQuestions | None = None, states: int | None = None) -> QuestionSet:
    """An outcome question for every decision, and up to `states` policy questions for each taught episode.

    `retain` is a teacher's episodes, or an earlier dataset whose policy questions are to be kept.
    """
    given = as_episodes(data)
    if lost := len(given) - len(played := given.without_faults()):
        announce(f"Leaving out {lost} episodes that their game broke off.")
    if retain is None:
        return QuestionSet(played, own_lessons(played), STATES if states is None else states)
    kept = as_questions(retain)
    if kept.taught is None:
        raise SurefootError(
            f"{kept.played.source} has no teacher's probabilities to retain. Give --retain the episodes that "
            "`surefoot record` wrote."
        )
    return QuestionSet(played, kept.taught, kept.states if states is None else states)


def as_questions(data: AnyQuestions) -> QuestionSet:
    found = read_for_critic(data)
    return found if isinstance(found, QuestionSet) else questions(found)
