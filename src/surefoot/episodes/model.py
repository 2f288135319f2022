"""Episodes: what was seen, decided and done, and how it ended.

frame      0    1    2    3    4    5        observations[t] is seen before actions[t] is sent
decision   0              1                  decisions.steps == [0, 3]
chunk      a0   a1   a2 | a3   a4   a5       candidates[d, played[d]] starts at frame steps[d]

In a game, every frame is a decision: its observation is the steps left, its action the index of the move,
and `views` holds all that the player saw.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import compress, islice, pairwise, repeat
from typing import Any

import numpy as np
from pydantic import FiniteFloat, PositiveFloat

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Settings
from surefoot.episodes.cameras import Camera
from surefoot.episodes.fields import as_flags, as_numbers, as_whole
from surefoot.episodes.frames import NO_CAMERAS, Cameras, on_disk
from surefoot.episodes.names import joint
from surefoot.episodes.observations import PREVIOUS, STATE, take, with_features
from surefoot.episodes.origins import Case, Origin
from surefoot.episodes.views import Views

_BATCH_NUMBERS = 2**20
_RATE_TOLERANCE = 0.1  # a rate that is worked out from timestamps is not exact


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    TIMEOUT = "timeout"  # missed the deadline: a true failure
    ABORT = "abort"  # cut short from outside: says nothing about the policy
    UNKNOWN = "unknown"  # never labelled

    @classmethod
    def of(cls, value: Any) -> "Outcome":
        """From an outcome's word in any letter case, a Boolean, 1 or 0. None and NaN are unknown."""
        if isinstance(value, Outcome):
            return value
        plain = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
        text = plain.decode(errors="replace") if isinstance(plain, bytes) else str(plain)
        if (word := " ".join(text.lower().split()).removesuffix(".0")) not in OUTCOME_WORDS:
            raise SurefootError(f"An outcome is one of {', '.join(cls)}, True or False (got {value!r:.40}).")
        return OUTCOME_WORDS[word]

    @property
    def known(self) -> bool:
        return self not in (Outcome.ABORT, Outcome.UNKNOWN)

    @property
    def failed(self) -> bool:
        return self in (Outcome.FAILURE, Outcome.TIMEOUT)


OUTCOME_WORDS = {
    word: outcome
    for outcome, words in {
        Outcome.SUCCESS: ("success", "succeeded", "successful", "true", "t", "yes", "y", "1"),
        Outcome.FAILURE: ("failure", "failed", "fail", "false", "f", "no", "n", "0"),
        Outcome.TIMEOUT: ("timeout", "timed out", "time out", "time-out", "timed_out"),
        Outcome.ABORT: ("abort", "aborted"),
        Outcome.UNKNOWN: ("unknown", "", "-", "nan", "na", "n/a", "none", "null"),
    }.items()
    for word in words
}


@dataclass(frozen=True, eq=False)
class Decisions:
    """One episode's D decisions, each among K candidates of H steps. A discrete move has H = 1."""

    steps: Array  # (D,) the frame at which each was taken
    candidates: Array  # (D, K, H, A)
    probabilities: Array  # (D, K) of playing each candidate, exploration included
    played: Array  # (D,) index of the candidate played
    routes: Array  # (D,) the played candidate's route tag, or -1
    forecasts: Array  # (D,) the probability of success that the agent stated, or NaN

    def check_chances(self, where: str) -> None:
        chances, played = self.probabilities, self.played
        chosen = np.where(np.arange(chances.shape[1]) == played[:, None], chances, 0).sum(axis=1)
        sound = np.isclose(chances.sum(axis=1), 1) & (chances >= 0).all(axis=1) & (chosen > 0)
        if not sound.all():
            raise SurefootError(
                f"{where}, decision {sound.argmin()}: probabilities must sum to 1 and give the played "
                "candidate a chance. Play the episode again."
            )


@dataclass(frozen=True, eq=False)
class Episode:
    """Arrays may be given as lists or in any precision, and the outcome as anything that `Outcome.of` takes.

    The outcome is the policy's. If a person took over it is a failure, and `rescue` keeps the one given.
    """

    name: str
    observations: Array  # (T, O) float32
    actions: Array  # (T, A) float32
    outcome: Outcome = Outcome.UNKNOWN
    rewards: Array | None = None  # (T,)
    plans: Array | None = None  # (T, L, A) a teacher's plan from each frame, if not the actions that followed
    decisions: Decisions | None = None
    deadline: int | None = None  # steps allowed
    seed: int | None = None
    policy: str | None = None  # the identity of the agent that played
    route: str | None = None  # a tag, such as the operator's name
    views: Views | None = None
    origin: Origin | None = None  # the environment that it was played in; for a game, its case
    rollout_seed: int | None = None  # which, with the case's id, gave the agent's `seed`
    code: str | None = None  # a hash of the source that played it
    fault: str | None = None  # why an environment or policy broke it off. Its outcome is then ABORT
    interventions: Array | None = None  # (T,) bool: the steps that a person played in the policy's place
    rescue: Outcome | None = None  # how it ended with that person's help

    def __post_init__(self) -> None:
        try:
            vars(self).update(self._stored_forms())
        except SurefootError as error:
            raise SurefootError(f"Episode {self.name!s:.60}: {error}") from None
        if self.fault or not self.rescued:
            vars(self).update(rescue=None)
        elif self.rescue is None or self.outcome is not Outcome.FAILURE:
            vars(self).update(outcome=Outcome.FAILURE, rescue=self.outcome)

    def _stored_forms(self) -> dict[str, Any]:
        forms: dict[str, Any] = {
            "name": str(self.name),
            "observations": as_numbers(self.observations, "observations"),
            "actions": as_numbers(self.actions, "actions"),
            "outcome": Outcome.of(self.outcome),
        }
        steps = len(forms["actions"])
        for field, form, axes in (
            ("rewards", as_numbers, 1),
            ("plans", as_numbers, 3),
            ("interventions", as_flags, 1),
        ):
            if (given := getattr(self, field)) is not None:
                values = forms[field] = form(given, field)
                if len(values) != steps or values.ndim < axes:
                    raise SurefootError(
                        f"the {field} have shape {values.shape}. Give one for each of its {steps} steps."
                    )
        for field in ("deadline", "seed", "rollout_seed"):
            if (given := getattr(self, field)) is not None:
                forms[field] = as_whole(given, field)
        if self.route is not None:
            forms["route"] = str(self.route)
        if self.rescue is not None:
            forms["rescue"] = Outcome.of(self.rescue)
        return forms

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def rescued(self) -> bool:
        """Whether a person took over at any step."""
        return self.interventions is not None and bool(self.interventions.any())

    def own(self) -> "Episode":
        """What the policy itself played: all before the first takeover, which may be no frame at all."""
        if self.interventions is None or not self.rescued:
            return self
        stop, decisions = int(self.interventions.argmax()), None
        if self.decisions and (early := self.decisions.steps < stop).any():
            decisions = Decisions(**{name: values[early] for name, values in vars(self.decisions).items()})
        stepwise = ("observations", "actions", "rewards", "plans", "views")
        cut = {name: values[:stop] for name in stepwise if (values := getattr(self, name)) is not None}
        return replace(self, decisions=decisions, interventions=None, **cut)

    def as_demonstration(self) -> "Episode":
        """With the outcome of all that was played, whoever played it."""
        return replace(self, outcome=self.rescue, interventions=None) if self.rescue else self

    def first(self, frames: int) -> "Episode":
        """Itself, or where it is longer, its opening frames with nothing of how they were decided."""
        if len(self) <= frames:
            return self
        plans = None if self.plans is None else self.plans[:frames]
        return Episode(
            self.name, self.observations[:frames], self.actions[:frames], plans=plans, route=self.route
        )

    def fingerprint(self) -> str:
        """Recognises this episode wherever it is stored."""
        content = self.name.encode() + self.observations.tobytes() + self.actions.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def digest(self) -> str:
        """A hash of everything that a critic could learn from it."""
        origin = self.origin.model_dump_json() if self.origin else None
        digest = hashlib.sha256(f"{self.fingerprint()} {self.outcome} {self.policy} {origin}".encode())
        if self.interventions is not None and self.rescued:
            digest.update(self.interventions.tobytes())
        for part in filter(None, (self.decisions, self.views)):
            for values in vars(part).values():
                text = values.dtype == object
                digest.update("\0".join(values.flat).encode() if text else values.astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    @property
    def case(self) -> Case:
        if not isinstance(self.origin, Case):
            raise SurefootError(f"Episode {self.name} was not played on a game's case. Play with --cases.")
        return self.origin


class Schema(Settings):
    """What the columns of a set of episodes mean."""

    observation_names: tuple[str, ...]  # one per dimension
    action_names: tuple[str, ...]
    fps: PositiveFloat | None = None
    action_limits: tuple[tuple[FiniteFloat, FiniteFloat], ...] | None = None  # the action space, if known
    cameras: tuple[Camera, ...] = ()

    @property
    def observation_dim(self) -> int:
        return len(self.observation_names)

    @property
    def action_dim(self) -> int:
        return len(self.action_names)

    @property
    def number_names(self) -> tuple[str, ...]:
        """Those of the observation's columns that are not a camera's."""
        return self.observation_names[: self.observation_dim - sum(camera.size for camera in self.cameras)]

    def require_sizes_of(self, other: "Schema", mine: str, theirs: str) -> None:
        if (self.observation_dim, self.action_dim) != (other.observation_dim, other.action_dim):
            raise SurefootError(
                f"The sizes do not fit: {mine} has observations of {self.observation_dim} numbers and "
                f"actions of {self.action_dim}, but {theirs} has {other.observation_dim} and "
                f"{other.action_dim}. Both must come from the same task."
            )
        self.require_rate_of(other, mine, theirs)
        for role, own, others in (
            ("observation", self.observation_names, other.observation_names),
            ("action", self.action_names, other.action_names),
        ):
            joints, other_joints = ([joint(name) for name in names] for names in (own, others))
            known = set(other_joints)
            if any(a != b and a in known for a, b in zip(joints, other_joints, strict=True)):
                raise SurefootError(
                    f"The {role}'s columns are in another order: {mine} has {', '.join(own):.200}, but "
                    f"{theirs} has {', '.join(others):.200}. Give one order with --{role}-column."
                )

    def require_rate_of(self, other: "Schema", mine: str, theirs: str) -> None:
        """Played at another rate, the same chunk is another motion."""
        if self.fps and other.fps and abs(math.log(self.fps / other.fps)) > _RATE_TOLERANCE:
            raise SurefootError(
                f"The rates do not fit: {mine} has {self.fps:g} steps a second, but {theirs} has "
                f"{other.fps:g}. Run the robot at the rate of the recordings. If theirs is stated wrongly, "
                "read them with --fps."
            )


GAMES = Schema(observation_names=("steps_left",), action_names=("move",))


@dataclass(frozen=True, eq=False)
class Episodes:
    """A non-empty sequence of episodes with one schema and finite numbers. Only a fault has no frames."""

    items: tuple[Episode, ...]
    schema: Schema
    source: str = "the episodes"  # names them in messages
    format: str = "memory"
    notes: tuple[str, ...] = ()  # how a reader understood the source
    # From an episode's name to its frames as the source has them, feature by feature, images included.
    originals: Callable[[str], Iterator[Mapping[str, Array]]] | None = None
    unseen_cameras: tuple[str, ...] = ()  # those of the source that are not in the observation

    def __post_init__(self) -> None:
        if not isinstance(self.items, Iterable) or not isinstance(self.schema, Schema):
            raise SurefootError("Episodes takes a list of Episode objects, and then their Schema.")
        vars(self).update(items=tuple(self.items))
        if not self.items:
            raise SurefootError(f"{self.source} holds no episodes.")
        for episode in self.items:
            if not isinstance(episode, Episode):
                raise SurefootError(f"{self.source} holds a {type(episode).__name__}. Give Episode objects.")
            self._check(episode, "observation", episode.observations, self.schema.observation_names)
            self._check(episode, "action", episode.actions, self.schema.action_names)

    def _check(self, episode: Episode, field: str, values: Array, names: tuple[str, ...]) -> None:
        where = f"{self.source}, episode {episode.name}"
        filmed = field == "observation" and self.unseen_cameras  # pixels alone, which were left out
        if not (len(values) or episode.fault) or not (names or filmed):
            raise SurefootError(f"{where} has no {field}s. Remove it or record it again.")
        if values.shape != (len(episode), len(names)):
            raise SurefootError(
                f"{where}: the {field}s have shape {values.shape}, not {(len(episode), len(names))}."
            )
        if field == "action" and episode.plans is not None and episode.plans.shape[2:] != (len(names),):
            raise SurefootError(f"{where}: each step of a plan must be an action, of {len(names)} numbers.")
        if not np.isfinite(values).all():
            frame, column = np.argwhere(~np.isfinite(values))[0]
            raise SurefootError(
                f"{where}, frame {frame}: {names[column]} is {values[frame, column]}. "
                "Repair the value or remove the episode."
            )

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self.items)

    def __getitem__(self, index: int) -> Episode:
        return self.items[index]

    def __add__(self, other: "Episodes") -> "Episodes":
        self.schema.require_sizes_of(other.schema, self.source, other.source)
        originals = self.originals if self.originals is other.originals else None  # they go by name alone
        return replace(self, items=self.items + other.items, originals=originals)

    def __repr__(self) -> str:
        return f"<Episodes: {len(self)} episodes, {self.frames} frames, from {self.source}>"

    def holding(self, episodes: Iterable[Episode]) -> "Episodes":
        """Other episodes under this schema and source."""
        return replace(self, items=tuple(episodes))

    def without_faults(self) -> "Episodes":
        """Those that no environment or policy broke off."""
        if sound := [episode for episode in self if not episode.fault]:
            return self if len(sound) == len(self) else self.holding(sound)
        raise SurefootError(f"Every episode of {self.source} broke off. The first: {self[0].fault}")

    def own(self) -> "Episodes":
        """What the policy itself played of each. Those that a person played from the start are left out."""
        if not any(episode.rescued for episode in self):
            return self
        if parts := [part for part in map(Episode.own, self) if len(part) or part.fault]:
            return self.holding(parts)
        raise SurefootError(
            f"A person played every episode of {self.source} from its first step. Record the policy's own "
            "steps too, or give these to `fit`."
        )

    def observed(self, frames: Array, cameras: Cameras = NO_CAMERAS) -> dict[str, Array]:
        """What a policy or critic is shown at these frames, if it reads these cameras."""
        if self.are_games:
            return Views.join([episode.views for episode in self if episode.views])[frames].observation()
        if (key := tuple(cameras.items())) not in self._filmed:
            self._filmed[key] = self.filmed(cameras)
        numbers = {STATE: self.observations[frames], PREVIOUS: self.previous[frames]}
        return with_features(numbers, self.schema.number_names) | take(self._filmed[key], frames)

    def filmed(self, cameras: Cameras, kept: Array | None = None) -> dict[str, Array]:
        """What each camera saw at every frame, or at those that a mask keeps. The arrays are on disk."""
        if not cameras:
            return {}
        if self.originals is None:
            raise SurefootError(
                f"The model reads the frames of {', '.join(cameras)}, and {self.source} keeps none: nor do "
                "any rollouts, or two recordings joined. Give one recording with its images, such as a "
                "LeRobot dataset, or a model that declares no cameras."
            )
        steps = (step for e in self if len(e) for step in islice(self.originals(e.name), len(e)))
        return on_disk(compress(steps, repeat(True) if kept is None else kept), cameras, self.source)

    @cached_property
    def _filmed(self) -> dict[Any, dict[str, Array]]:
        return {}

    def batches(self) -> Iterator["Episodes"]:
        """Runs of whole episodes, each small enough that copies of its arrays cost little."""
        sizes = self.lengths * (self.schema.observation_dim + self.schema.action_dim)
        return (self.holding(self.items[start:stop]) for start, stop in runs(sizes, _BATCH_NUMBERS))

    def sample(self, frames: int) -> "Episodes":
        """At most so many frames: all the episodes if they fit, and otherwise some drawn from throughout."""
        if self.frames <= frames:
            return self
        order = np.random.default_rng(0).permutation(len(self))  # a stride could keep to one operator
        room = frames - (np.cumsum(self.lengths[order]) - self.lengths[order])
        kept = sorted(zip(order[room > 0].tolist(), room.tolist(), strict=False))
        return self.holding(self.items[i].first(most) for i, most in kept)

    @cached_property
    def are_games(self) -> bool:
        return any(episode.views is not None for episode in self)

    @property
    def frames(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def lengths(self) -> Array:
        return np.array([len(episode) for episode in self])

    @cached_property
    def succeeded(self) -> Array:
        return np.array([episode.outcome is Outcome.SUCCESS for episode in self])

    @cached_property
    def observations(self) -> Array:
        """(frames, O), episode after episode."""
        return np.concatenate([episode.observations for episode in self], dtype=np.float32)

    @cached_property
    def actions(self) -> Array:
        """(frames, A), episode after episode."""
        return np.concatenate([episode.actions for episode in self], dtype=np.float32)

    @cached_property
    def previous(self) -> Array:
        """(frames, O) the observation before each frame's. An episode's first frame repeats its own."""
        return np.asarray(self.observations[np.arange(self.frames) - (self.steps > 0)])

    @cached_property
    def owners(self) -> Array:
        """(frames,) the index of each frame's episode."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def steps(self) -> Array:
        """(frames,) each frame's position in its episode."""
        return np.asarray(np.arange(self.frames) - (np.cumsum(self.lengths) - self.lengths)[self.owners])

    @cached_property
    def remaining(self) -> Array:
        """(frames,) the frames left in each frame's episode, counting itself."""
        return np.asarray(self.lengths[self.owners] - self.steps)


def runs(sizes: Sequence[int] | Array, size: int) -> Iterator[tuple[int, int]]:
    """The start and stop of consecutive runs of things, whose sizes add up to about `size` in each."""
    numbers = (np.cumsum(sizes) - sizes) // size
    return pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(numbers)])
