"""How a critic is trained, and what is saved beside its weights."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from surefoot.base.types import Settings
from surefoot.critics.experience import Experience
from surefoot.features.encoder import Encoder

Loss = Literal["brier", "ce", "paired_brier_pg"]
Kind = Literal["boolean", "choice"]  # of a question that is put to a game model


class Training(Settings):
    td_n_step: PositiveInt = 3  # decisions
    td_weight: float = Field(1.0, ge=0, le=1)  # 0 is Monte Carlo, and 1 pure TD
    target_update_every: PositiveInt = 25
    loss: Loss = "ce"
    steps: PositiveInt | None = None  # updates; None scales them to the data
    eval_every: PositiveInt | None = None  # None checks twenty times
    batch_questions: PositiveInt = 256
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.01
    seed: NonNegativeInt = 0


class Baselines(Settings):
    """What can be said of the training outcomes without looking at the observation."""

    constant: float
    by_time: tuple[float, ...]  # in equal stretches from the start to the deadline


class Alarm(Settings):
    false_alarms: float  # the most of the successes that it was set to sound in
    threshold: float  # it sounds below this probability
    overdue: int  # the step at which an alarm by time alone, set likewise, would sound
    seen: tuple[str, ...]  # fingerprints of the episodes that it was set on


class CriticSettings(Settings):
    encoder: Encoder
    horizon: PositiveInt  # the steps of a candidate that it reads
    deadline: PositiveInt
    baselines: Baselines
    width: int = Field(128, ge=1, le=2048)
    layers: int = Field(3, ge=1, le=16)
    patience: PositiveFloat | None = None  # steps in which the discount falls to 1/e; None is no discount
    source: str | None = None  # of a user's own class
    training: Training = Training()
    alarm: Alarm | None = None
    experience: Experience | None = None  # without it, the network's answer is stated as it is
    selected_step: NonNegativeInt = 0
    policies: tuple[str | None, ...] = ()  # the identity of each agent that it learnt from
    seen: tuple[str, ...] = ()  # fingerprints of the episodes that it was trained or selected on
