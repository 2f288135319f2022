"""How a game model is trained, and what is saved beside its weights."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from surefoot.base.errors import SurefootError
from surefoot.base.limits import MOST_ACTED, MOST_OBSERVED
from surefoot.base.types import Settings
from surefoot.critics.experience import Experience
from surefoot.critics.settings import Alarm, Baselines, Loss, Training
from surefoot.critics.text.settings import DEFAULT_DECODER, SMALL, TextSettings
from surefoot.episodes.views import Views

COMPACT = "compact"
# A backbone that starts from random weights needs more and larger steps than a pretrained one.
_FROM_SCRATCH: dict[str, dict[str, Any]] = {
    COMPACT: {"steps": 1000, "batch_questions": 192, "learning_rate": 1e-3, "microbatch_questions": 2048},
    SMALL: {"steps": 1000, "batch_questions": 48, "learning_rate": 2e-3, "microbatch_questions": 48},
}


class GameTraining(Training, TextSettings):
    """The defaults are those of a pretrained decoder, as NanoJev trained it."""

    stage: Literal["sft", "critic"] = "critic"
    td_weight: float = Field(0.5, ge=0, le=1)
    loss: Loss = "brier"
    retention_fraction: float = Field(0.25, ge=0, lt=1)
    anchor: float = Field(0.0, ge=0, le=100)  # see `Choices`; 0 gives NanoJev's loss and batches
    balance: Literal["task", "none"] = "task"
    steps: PositiveInt = 200
    eval_every: PositiveInt | None = 100
    batch_questions: PositiveInt = 24
    microbatch_questions: PositiveInt = 8  # half as many where no gradient is taken
    max_microbatch_tokens: PositiveInt = 32_768
    backbone_lr: PositiveFloat = 2e-5
    head_lr: PositiveFloat = 2e-4

    @model_validator(mode="after")
    def _can_anchor(self) -> Self:
        if self.anchor and (self.stage == "sft" or not self.retention_fraction):
            raise ValueError("--anchor needs the stage critic, and policy questions to retain")
        return self

    @classmethod
    def resolve(cls, flags: dict[str, Any], start: "GameTraining | None", gpu: bool) -> Self:
        """A user's flags, and for the rest what suits the backbone. `start` trained the first checkpoint."""
        given = {name: value for name, value in flags.items() if value is not None}
        backbone = given.get("backbone", start.backbone if start else COMPACT)
        given["backbone"] = backbone = DEFAULT_DECODER if backbone == "text" else backbone
        if start and backbone != start.backbone:
            raise SurefootError(
                f"The checkpoint has the backbone {start.backbone}, not {backbone}. Leave out --backbone."
            )
        if backbone == COMPACT and (given.get("precision") == "bf16" or given.get("gradient_checkpointing")):
            raise SurefootError("--precision bf16 and --gradient-checkpointing need a text --backbone.")
        usual = _FROM_SCRATCH.get(
            backbone, {"precision": "bf16", "gradient_checkpointing": True} if gpu else {}
        )
        values = usual | ({"max_length": start.max_length} if start else {}) | given
        if backbone == COMPACT and values.get("stage") != "sft" and values.get("retention_fraction") != 0:
            values = {"anchor": 1} | values
        if "learning_rate" in values:
            values = dict.fromkeys(("backbone_lr", "head_lr"), values["learning_rate"]) | values
        training = cls.checked(**values)
        if backbone in _FROM_SCRATCH and "eval_every" not in given:
            return training.but(eval_every=max(training.steps // 10, 1))
        return training


class Task(Settings):
    moves: tuple[str, ...] = Field(max_length=MOST_ACTED)
    fact_count: int = Field(ge=0, le=MOST_OBSERVED)

    @classmethod
    def of(cls, views: Views) -> Self:
        """The shape of one game's views."""
        return cls(moves=tuple(views.moves[0]), fact_count=views.facts.shape[2])


class ModelSettings(Settings):
    training: GameTraining
    tasks: dict[str, Task]
    baselines: dict[str, Baselines] = Field(default_factory=dict)  # by task; none after the stage sft
    # By task. Without any, the network's answer is stated as it is.
    experience: dict[str, Experience] = Field(default_factory=dict)
    alarm: Alarm | None = None
    selected_step: NonNegativeInt = 0
    development_loss: dict[int, float] = Field(default_factory=dict)  # by step
    policy: str | None = None  # the identity of the agent whose outcomes it learnt
    start: str | None = None  # a hash of the weights that it started from
    questions: str = ""  # a hash of the episodes that it learnt from
    batches: str = ""  # and of the questions drawn from them
    target_refreshes: tuple[int, ...] = ()
    target_inferences: NonNegativeInt = 0
    code: str = ""  # a hash of the source that trained it
    seen: tuple[str, ...] = ()  # the layouts that it or an earlier checkpoint was trained or selected on

    horizon: ClassVar[int] = 1
    deadline: ClassVar[int] = 0  # a game shows the steps left itself
    patience: ClassVar[None] = None

    @property
    def policies(self) -> tuple[str | None, ...]:
        return (self.policy,)

    def require_known(self, views: Views) -> None:
        """Refuse one game's views if the compact backbone has no inputs for them. Text needs none."""
        name, tasks = views.tasks[0], self.tasks
        if self.training.backbone == COMPACT and tasks.get(name) != Task.of(views):
            fault = f"other moves or facts for {name}" if name in tasks else f"{', '.join(tasks)}, not {name}"
            raise SurefootError(f"This compact model knows {fault}. Train a new one on that game.")
