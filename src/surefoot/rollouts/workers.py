"""Playing blocks of seeds on workers, and keeping each block as it comes back.

Seeds are cut into the same blocks however many workers there are, and whether or not the run was stopped.
A block runs on one thread. So the episodes depend on neither.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce, bar
from surefoot.base.types import Array
from surefoot.episodes.journal import Journal
from surefoot.episodes.model import Episode, Episodes, Outcome, Schema
from surefoot.episodes.store import read_store
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import Cohort
from surefoot.rollouts.loop import Actor, World, play
from surefoot.rollouts.spreading import Workers, check_workers, is_cluster, spread
from surefoot.rollouts.spreading.jobs import Died, one_thread

__all__ = ["Workers", "check_workers", "collect", "collect_each", "one_thread", "play_blocks"]

_MOST_DEATHS = 8  # episodes that end their worker, before any other has finished


def collect(
    actor: Actor, env: Environment | Cohort, seeds: Array, workers: Workers = None, candidates: bool = True
) -> Episodes:
    """One episode for each seed, in order. `workers=None` uses every core once the job proves long."""
    return dict(collect_each([actor], env, seeds, workers, candidates))[0]


def collect_each(
    actors: Sequence[Actor],
    env: Environment | Cohort,
    seeds: Array,
    workers: Workers = None,
    candidates: bool = True,
) -> Iterator[tuple[int, Episodes]]:
    """Each actor's index and episodes, as it finishes. All are spread over the workers at once."""
    layout, blocks = env.layout(actors[0].layout), env.blocks(seeds)
    if env.hardware and is_cluster(workers):
        raise SurefootError(f"{env.id} is hardware, which is played here. Leave out --workers.")
    check_workers(workers)
    if workers is None and any(getattr(actor, "device", "cpu") not in ("cpu", "auto") for actor in actors):
        workers = 1  # each would put a copy on the device
    playing, workers = _Playing(actors, blocks, candidates), 1 if env.in_turn else workers
    try:
        for index, played in _Collection(playing, env.id, layout, env.journal).run(workers, env.hardware):
            by_seed = {episode.seed: episode for episode in played}
            episodes = tuple(by_seed[seed] for seed in seeds.tolist())
            yield index, Episodes(episodes, layout, f"the rollouts in {env.id}")
    except KeyboardInterrupt:
        if env.journal:
            announce(f"Stopped. The finished episodes are in {env.journal.path}: add --resume to go on.")
        raise


def play_blocks(
    actor: Actor, blocks: Sequence[tuple[World, Array]], name: str, workers: Workers, candidates: bool
) -> list[Episode]:
    """The episodes of each world's seeds, in order."""
    return dict(_Collection(_Playing([actor], blocks, candidates), name, actor.layout).run(workers))[0]


class _Job(NamedTuple):
    actor: int
    block: int
    seeds: tuple[int, ...]

    def halves(self) -> list["_Job"]:
        """Which narrow down the episode that ends a worker."""
        cut = len(self.seeds) // 2
        return [self._replace(seeds=half) for half in (self.seeds[:cut], self.seeds[cut:]) if cut]


@dataclass(frozen=True)
class _Playing:
    """What a worker is sent once, for all its jobs."""

    actors: Sequence[Actor]
    blocks: Sequence[tuple[World, Array]]
    candidates: bool

    def __call__(self, job: _Job) -> tuple[list[Episode], bool]:
        return play(self.actors[job.actor], self.blocks[job.block][0], np.array(job.seeds), self.candidates)

    def lost(self, job: _Job, death: Died) -> Episode:
        actor, world = self.actors[job.actor], self.blocks[job.block][0]
        cause = f"It ended its worker's process at every try ({death.how})."
        seen = np.zeros((0, actor.layout.observation_dim), np.float32)
        sent = np.zeros((0, actor.layout.action_dim), np.float32)
        episode = Episode(str(job.seeds[0]), seen, sent, Outcome.ABORT, seed=job.seeds[0], fault=cause)
        return world.finish(replace(episode, policy=actor.identity, deadline=world.deadline))

    def key(self, actor: int, block: int, reported: bool) -> str:
        """Names a journal's stores: who played, where, from which seed on, and what was kept and told."""
        who, where = self.actors[actor].identity, self.blocks[block][0].identity
        parts = who, where, int(self.blocks[0][1][0]), self.candidates, reported
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Collection:
    """The episodes of one piece of playing. Only this process writes the journal, so workers need no disk."""

    def __init__(self, playing: _Playing, name: str, layout: Schema, journal: Journal | None = None) -> None:
        self._playing, self._name, self._layout, self._named = playing, name, layout, journal is not None
        self._journal = journal or (Journal.of_this_run() if playing.actors[0].identity else None)
        self._seeds = [seed for _, seeds in playing.blocks for seed in seeds.tolist()]
        self._played: dict[int, dict[int | None, Episode]] = {i: {} for i in range(len(playing.actors))}
        self._reported = self._any_sound = False
        self._deaths = 0
        if journal:
            journal.admit(layout)

    def run(self, workers: Workers, live: bool = False) -> Iterator[tuple[int, list[Episode]]]:
        """`live` episodes are played here, on every thread, and a fault ends the run."""
        check_workers(workers)
        jobs, playing = self._missing(), self._playing
        results = (
            ((j, playing(j)) for j in jobs) if live else spread(playing, jobs, workers, parts=_Job.halves)
        )
        with closing(results), bar(f"Playing {self._name}", sum(len(j.seeds) for j in jobs)) as advance:
            yield from self._finished()
            for job, result in results:
                episodes, reported = self._mourn(job, result) if isinstance(result, Died) else result
                self._keep(job, episodes, reported)
                self._add(job.actor, episodes, reported)
                if live and episodes[-1].fault:
                    raise SurefootError(
                        f"{episodes[-1].fault} Once that is put right, add --resume to go on."
                    )
                advance(len(episodes))
                yield from self._finished()
        if self._played:
            raise self._refusal()

    def _missing(self) -> list[_Job]:
        """The jobs that are left once the journal's episodes are taken in."""
        pairs = [(a, b) for a in self._played for b in range(len(self._playing.blocks))]
        if self._journal:
            keys = {self._playing.key(a, b, told): (a, told) for a, b in pairs for told in (False, True)}
            wanted = set(self._seeds)
            for key, stores in self._journal.recall(keys).items():
                actor, told = keys[key]
                episodes = [e for store in stores for e in read_store(store) if e.seed in wanted]
                self._add(actor, episodes, told and bool(stores))
        for played in self._played.values():  # with nothing but faults, resuming could never get any further
            if len(played) == len(self._seeds) and all(episode.fault for episode in played.values()):
                played.clear()
        jobs = (
            _Job(a, b, tuple(s for s in self._playing.blocks[b][1].tolist() if s not in self._played[a]))
            for a, b in pairs
        )
        return [job for job in jobs if job.seeds]

    def _mourn(self, job: _Job, death: Died) -> tuple[list[Episode], bool]:
        self._deaths += 1
        if self._deaths >= _MOST_DEATHS and not self._any_sound:
            raise SurefootError(
                f"Every episode of {self._name} so far has ended its worker's process ({death.how}). Try "
                "--workers 1, to see why."
            )
        return [self._playing.lost(job, death)], False

    def _keep(self, job: _Job, episodes: list[Episode], reported: bool) -> None:
        """A run that may yet be refused leaves nothing behind, unless the user asked for a journal."""
        sound = self._any_sound or not all(episode.fault for episode in episodes)
        if self._journal and (self._named or (sound and (reported or self._reported))):
            self._journal.append(episodes, self._layout, self._playing.key(job.actor, job.block, reported))

    def _add(self, actor: int, episodes: list[Episode], reported: bool) -> None:
        self._played[actor] |= {episode.seed: episode for episode in episodes}
        self._reported |= reported
        self._any_sound |= not all(episode.fault for episode in episodes)

    def _finished(self) -> Iterator[tuple[int, list[Episode]]]:
        for actor, played in list(self._played.items()):
            if self._reported and self._any_sound and len(played) == len(self._seeds):
                del self._played[actor]
                episodes = [played[seed] for seed in self._seeds]
                if faults := [episode.fault for episode in episodes if episode.fault]:
                    announce(f"{len(faults)} of {len(episodes)} episodes broke off. The first: {faults[0]}")
                yield actor, episodes

    def _refusal(self) -> SurefootError:
        if not self._any_sound:
            first = self._played[0][self._seeds[0]]
            return SurefootError(f"Every episode of {self._name} broke off. The first: {first.fault}")
        return SurefootError(
            f"{self._name} never set {self._playing.blocks[0][0].signals}, so success cannot be told from "
            "failure. Have its step() set it, or name its key with --success-key KEY."
        )
