"""An experiment's TOML file. `docs/experiments.md` describes its tables."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from surefoot.agents.config import EPSILON
from surefoot.base.declared import Declared
from surefoot.base.types import Settings
from surefoot.episodes.origins import SPLITS, Split
from surefoot.learning.games.questions import STATES
from surefoot.rollouts.environment import Environment
from surefoot.rollouts.games import ENV_BATCH

Flags = dict[str, Any]  # of `train` or `fit`, with underscores
RANDOM, TEACHER, POLICY, CRITIC, CONSTANT = "random", "teacher", "policy", "critic", "constant"
CYCLE = (RANDOM, TEACHER, POLICY, CRITIC)  # the steps before the arms, of which a robot has only some
HELD_OUT: tuple[Split, ...] = ("test", "ood")
# The declared loss, with nothing added unless the file asks.
_GAME_CRITIC: Flags = {"stage": "critic", "anchor": 0}
_ROBOT_CRITIC: Flags = {"discount": 1}
# All that a condition may change. Anything else would give its arms other batches, or another start.
_CONDITIONAL = {
    "td_n_step",
    "td_weight",
    "target_update_every",
    "discount",
    "loss",
    "learning_rate",
    "backbone_lr",
    "head_lr",
    "weight_decay",
}


class Cohort(Settings):
    """The keywords of `surefoot.cases`, or a file of cases."""

    file: str | None = None  # relative to the experiment's file
    scale: PositiveInt | None = None
    test_scale: PositiveInt | None = None
    tasks: tuple[str, ...] | None = None
    env: str | None = None
    arguments: dict[str, Any] | None = None
    count: PositiveInt | None = None
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.model_dump(exclude_defaults=True).keys() != {"file"}:
            raise ValueError("a file of cases needs no other key")
        return self


class Env(Settings):
    """A robot's task or one game, in place of a cohort."""

    id: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    deadline: PositiveInt | None = None
    success_key: str | None = None
    episodes: PositiveInt = 200  # to learn from
    test_episodes: int = Field(200, ge=2)
    demonstrations: PositiveInt = 80  # by a robot's built-in teacher
    recordings: str | None = None  # in their place, relative to the experiment's file

    def make(self) -> Environment:
        return Environment(self.id, self.arguments, self.deadline, success_key=self.success_key)


class Play(Settings):
    epsilon: float = Field(EPSILON, ge=0, le=1)
    seed: NonNegativeInt = 17
    env_batch: PositiveInt = ENV_BATCH
    splits: tuple[Split, ...] = Field(SPLITS, min_length=1)  # those that the arms play
    candidates: int | None = Field(None, ge=2, le=1024)
    spread: float | None = Field(None, ge=0, le=2)


class Declaration(Declared):
    primary: tuple[str, str]  # a condition, and the control with which every condition is compared
    seeds: tuple[NonNegativeInt, ...] = Field(min_length=1)
    conditions: dict[Annotated[str, Field(pattern=r"^\w+$")], Flags]
    env: Env | None = None
    cases: Cohort = Cohort()
    play: Play = Play()
    states: PositiveInt = STATES
    training: Flags = Field(default_factory=dict)  # for every stage
    policy: Flags = Field(default_factory=dict)
    critic: Flags = Field(default_factory=dict)
    arms: Flags = Field(default_factory=dict)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if len(set(self.primary)) < 2 or not set(self.primary) <= set(self.conditions):
            raise ValueError(f"primary must name two of the conditions ({', '.join(self.conditions)})")
        if self.env and self.cases != Cohort():
            raise ValueError("env and cases each say where to play, so leave one out")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        if "test" not in self.play.splits:
            raise ValueError("play.splits must hold test, on which the arms are compared")
        if taken := set(self.conditions) & {*CYCLE, CONSTANT}:
            raise ValueError(f"the summary has a row {taken.pop()} of its own, so rename that condition")
        for name, flags in self.conditions.items():
            if fixed := sorted(set(flags) - _CONDITIONAL):
                raise ValueError(
                    f"conditions.{name} may set {', '.join(sorted(_CONDITIONAL))}, but not {fixed[0]}"
                )
        if "stage" in self.training | self.policy | self.critic | self.arms or "seed" in self.arms:
            raise ValueError("the experiment sets each stage, and takes the arms' seeds from `seeds`")
        return self

    @property
    def arm_names(self) -> dict[str, tuple[str, int]]:
        """Each arm's step, with its condition and seed."""
        return {arm(name, seed): (name, seed) for seed in self.seeds for name in self.conditions}

    def flags(self, step: str, game: bool) -> Flags:
        """How a step's model is trained."""
        if step == POLICY:
            return self.training | self.policy | {"stage": "sft"} if game else self.policy
        shared = (_GAME_CRITIC if game else _ROBOT_CRITIC) | self.training
        if step == CRITIC:
            return shared | self.critic
        condition, seed = self.arm_names[step]
        return shared | self.arms | self.conditions[condition] | {"seed": seed}


def arm(condition: str, seed: int) -> str:
    return f"{condition}-{seed}"
