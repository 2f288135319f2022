"""Every constant of `improve`. A TOML file or keywords set them, and the improved agent keeps them."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from surefoot.base.declared import Declared
from surefoot.critics.settings import Training


class ImproveConfig(Declared):
    """None leaves a setting to the agent and the episodes."""

    # The rounds
    rounds: int | None = None
    round_episodes: PositiveInt = 60  # which sets their number, between these
    fewest_rounds: PositiveInt = 3
    most_rounds: PositiveInt = 7

    # What the chooser picks among
    horizon: PositiveInt | None = None
    least_horizon: PositiveInt = 4  # a shorter chunk changes the outcome too little for a critic to tell
    decisions: PositiveInt = 75  # before the deadline, which is often enough
    candidates: PositiveInt | None = None
    spread: float | None = None
    usual_spread: float = Field(0.3, ge=0, le=2)  # for a policy whose draws do not differ, off hardware
    epsilon: float = Field(
        0.2, ge=0, le=1
    )  # so that varied candidates which it overrates are not all it sees

    # How it learns
    training: Training = Training()
    td_span: PositiveInt = 16  # steps, unless training.td_n_step gives it in decisions
    updates_per_decision: PositiveFloat = 1 / 3  # of the latest round, unless training.steps gives them
    usual_updates: PositiveInt = 1_000
    most_updates: PositiveInt = 4_000
    discount: float | None = Field(None, gt=0, le=1)  # for each step
    discount_span: PositiveFloat = (
        1 / 3
    )  # of the deadline: it falls to 1/e in that, if all failures are timeouts
    fewest_timeouts: float = Field(0.25, gt=0, le=1)  # of the failures, for there to be a discount
    critic: str | None = None  # the source of a user's own class

    # How a policy is retrained, if its agent keeps its demonstrations and no chooser is asked for
    retraining_episodes: PositiveInt = 20  # in a round
    retraining: Training = Training(steps=500, learning_rate=1.5e-3)  # after each
    valuing: Training = Training(steps=500, learning_rate=2e-3, td_n_step=8)  # its n is in steps
    advantage_weight: float = Field(1, ge=0)  # 1 / temperature. 0 imitates every frame of a success alike
    most_advantage: float = 1.5  # standard deviations
    demonstrations_share: float = Field(0.3, ge=0, lt=1)  # of the weight, at least
    widest_spread: float = Field(0.5, ge=0, le=2)  # for up to three actions
    exploring_failures: float = Field(0.25, gt=0, le=1)  # the share at which it varies so much
    exploring_cost: float = Field(0.15, ge=0, le=1)  # a fall in success, after which it varies half as much

    # What counts as evidence
    likely_better: float = Field(0.5, ge=0, lt=1)  # the chance of a gain, for a retrained policy to be kept
    tolerated_loss: float = Field(0.05, ge=0, le=1)  # of success; it must be ruled out for speed to count
    quicker_p: float = Field(0.001, ge=0, le=1)
    log_standard_errors: float = Field(3, ge=0)
    fewest_logged: NonNegativeInt = 20  # episodes
