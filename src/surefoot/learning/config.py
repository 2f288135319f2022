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

    # What counts as evidence
    tolerated_loss: float = Field(0.05, ge=0, le=1)  # of success; it must be ruled out for speed to count
    quicker_p: float = Field(0.001, ge=0, le=1)
    log_standard_errors: float = Field(3, ge=0)
    fewest_logged: NonNegativeInt = 20  # episodes
