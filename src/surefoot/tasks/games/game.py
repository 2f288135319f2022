"""The base class of every game, a user's own included."""

import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from surefoot.base.errors import SurefootError
from surefoot.base.limits import MOST_ACTED, MOST_OBSERVED
from surefoot.base.types import Array

Observation: TypeAlias = dict[str, Any]

LONGEST_TEXT = 2**16  # characters in a state, and in all its descriptions
_LARGEST_FACT = 1e6


class View(NamedTuple):
    """What the player sees. All but the state have one entry for each move, offered or not."""

    state: str
    descriptions: Sequence[str]
    facts: ArrayLike  # (moves, fact_count): what the text shows, as numbers, from each move's point of view
    offered: Sequence[bool] | None = None  # None offers every move


class _Moves(spaces.Discrete):
    """The action space. Unless told otherwise, `sample` draws one of the moves that are offered now."""

    offered: Sequence[bool] = ()  # empty while no episode is under way

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if mask is None and probability is None and self.offered:
            mask = np.array(self.offered, np.int8)
        return super().sample(mask, probability)


class Game(gym.Env[Observation, Any], ABC):
    """A subclass sets `task`, `moves` and `fact_count`, and writes `start`, `play`, `view` and `teach`.

    This class counts the steps, refuses a move that is not offered, and ends the state's text
    with a line that gives the steps left.
    """

    task: str  # games with one task share their moves and the meaning of their facts
    moves: tuple[str, ...]  # in alphabetical order
    fact_count: int
    size = "default"  # a label by which reports group cases, such as the map's size

    def __init__(self, deadline: int) -> None:
        if not isinstance(deadline, int) or deadline < 1:
            raise SurefootError(f"A deadline must be a whole number of steps, at least 1 (got {deadline!r}).")
        if not self.moves or list(self.moves) != sorted(set(self.moves)):
            raise SurefootError(f"List each move once, in alphabetical order (got {self.moves}).")
        if len(self.moves) > MOST_ACTED or self.fact_count > MOST_OBSERVED:
            raise SurefootError(
                f"A game may have {MOST_ACTED:,} moves and {MOST_OBSERVED:,} facts for each (got "
                f"{len(self.moves):,} and {self.fact_count:,}). Give it fewer."
            )
        self.deadline = self.steps_left = deadline
        count, text = len(self.moves), spaces.Text(LONGEST_TEXT, min_length=0, charset=string.printable)
        self.action_space = self._choices = _Moves(count)
        self.observation_space = spaces.Dict(
            task=text,
            moves=spaces.Tuple([text] * count),
            state=text,
            descriptions=spaces.Tuple([text] * count),
            offered=spaces.MultiBinary(count),
            steps_left=spaces.Box(0, deadline, (1,), np.float32),
            facts=spaces.Box(-_LARGEST_FACT, _LARGEST_FACT, (count, self.fact_count), np.float32),
        )

    @abstractmethod
    def start(self) -> None:
        """Set up an episode. Here and in `play`, draw from `self.np_random` only."""

    @abstractmethod
    def play(self, move: str) -> bool | None:
        """Play an offered move, whose step is already spent. True wins, False loses, and None goes on."""

    @abstractmethod
    def view(self) -> View:
        """What the player sees now. It is also called once the episode has ended."""

    @abstractmethod
    def teach(self, observation: Observation) -> Array:
        """The scripted teacher's probability of each move, from the observation alone."""

    def layout(self, seed: int) -> str:
        """A key that is equal for seeds that set the same puzzle. By default, no two seeds do."""
        return f"{self.task}-{seed}"

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps_left = self.deadline
        self.start()
        return self._observe(ended=False), {}

    def step(self, action: int | np.integer[Any]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not (offered := self._choices.offered):
            raise SurefootError(f"No episode of {self.task} is under way. Call reset first.")
        if action not in range(len(self.moves)) or not offered[int(action)]:
            choices = ", ".join(f"{i} ({move})" for i, move in enumerate(self.moves) if offered[i])
            raise SurefootError(f"Move {action} is not offered here. Play one of: {choices}.")
        self.steps_left -= 1
        outcome = self.play(self.moves[int(action)])
        won, terminated = False if outcome is None else outcome, outcome is not None
        late = not terminated and self.steps_left <= 0
        info = {"is_success": won}  # as it was given, so that a rollout refuses what is no Boolean
        return self._observe(ended=terminated or late), float(bool(won)), terminated, late, info

    def close(self) -> None:
        self._choices.offered = ()

    def _observe(self, ended: bool) -> Observation:
        view, count = self.view(), len(self.moves)
        offered = [True] * count if view.offered is None else list(view.offered)
        facts = np.array(view.facts, np.float32)
        if facts.shape != (count, self.fact_count) or not len(view.descriptions) == len(offered) == count:
            raise SurefootError(
                f"The view of {self.task} needs {count} descriptions, {count} offered flags and facts of "
                f"shape {count, self.fact_count} (got {len(view.descriptions)}, {len(offered)} and "
                f"{facts.shape})."
            )
        if not np.isfinite(facts).all():
            raise SurefootError(f"The view of {self.task} has a fact that is not finite.")
        if not ended and not any(offered):
            raise SurefootError(f"{self.task} offers no move, but goes on. Return False from play to end it.")
        check_texts(state := f"{view.state}\nSteps left: {self.steps_left}", view.descriptions)
        self._choices.offered = () if ended else offered
        return {
            "task": self.task,
            "moves": tuple(self.moves),
            "state": state,
            "descriptions": tuple(view.descriptions),
            "offered": np.array(offered, np.int8),
            "steps_left": np.array([self.steps_left], np.float32),
            "facts": facts,
        }


def check_texts(state: str, descriptions: Iterable[str]) -> None:
    if (length := max(len(state), sum(map(len, descriptions)))) > LONGEST_TEXT:
        raise SurefootError(
            f"A state, and its moves' descriptions together, may each have {LONGEST_TEXT:,} characters (got "
            f"{length:,}). Shorten them."
        )


def best_of(scores: ArrayLike, observation: Observation) -> Array:
    """Probabilities that are even over the offered moves with the highest score."""
    offered = np.asarray(observation["offered"], bool)
    values = np.asarray(scores, np.float64)
    best = offered & (values >= values[offered].max() - 1e-6)
    return np.asarray(best / best.sum())


def make_game(env_id: str, arguments: Mapping[str, Any] | None = None) -> Game:
    """The game with this Gymnasium id (`module:Id` included), without wrappers."""
    try:
        env = gym.make(env_id, disable_env_checker=True, **(arguments or {}))
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise SurefootError(f"Cannot make the game {env_id}: {cause}") from error
    if not isinstance(env.unwrapped, Game):
        env.close()
        raise SurefootError(f"{env_id} is not a game: it must subclass surefoot.tasks.games.game.Game.")
    return env.unwrapped
