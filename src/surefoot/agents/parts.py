"""What an agent is made of. It never changes: playing it, or saving it, reads these and nothing else."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from surefoot.agents.config import EPSILON, Playing
from surefoot.agents.executors import EXECUTORS
from surefoot.agents.executors.commit import require_known_actions
from surefoot.agents.guard import Guard
from surefoot.agents.identity import identity_of
from surefoot.agents.observations import layout_of
from surefoot.agents.trained import as_trained, guard_from
from surefoot.base.errors import SurefootError
from surefoot.base.types import Settings
from surefoot.episodes.model import GAMES, Episodes, Schema
from surefoot.features.encoder import Encoder
from surefoot.policies.moves import ModelMoves, TaughtMoves
from surefoot.policies.policy import Policy

if TYPE_CHECKING:  # an agent with no network never imports PyTorch
    from surefoot.critics.critic import Critic
    from surefoot.critics.games.model import GameModel

KEPT_FRAMES = 100_000  # of demonstrations, in an agent


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    encoder: Encoder
    policy: Policy
    playing: Playing
    fitted_horizon: int = 1  # the horizon that `fit` chose for the executor commit
    chooser: "Critic | None" = None
    forecaster: "Critic | None" = None
    guard: Guard | None = None  # None where nothing is known of the robot
    history: dict[str, Any] = field(default_factory=dict)  # what `fit` and `improve` noted of their work
    demonstrations: Episodes | None = None  # from which `improve` retrains its policy
    device: str = "cpu"  # on which its cameras' frames are embedded

    def __post_init__(self) -> None:
        encoder, playing = self.encoder, self.playing
        columns = [*encoder.angles, *(feature.highest_column for feature in encoder.features + encoder.goal)]
        inside = all(0 <= column < self.layout.observation_dim for column in columns)
        if not (encoder.is_blank or (inside and encoder.actions.fit_in(self.layout))):
            raise SurefootError("The agent's features or actions do not suit its own columns. Fit it again.")
        if self.guard and not self.guard.fits_in(self.layout):
            raise SurefootError("The agent's guard does not suit its own columns. Fit it again.")
        if self.plays_games and (playing.executor, playing.reach, playing.spread) != ("commit", 1, 0):
            raise SurefootError(
                "A move is one step, so leave out --horizon, --executor, --spread and --delay."
            )
        if playing.controller == "q_greedy" and not self.chooser:
            raise SurefootError(
                "q_greedy needs a critic, and this agent has none. Use --controller sample, or train one: "
                "for a game model, with --stage critic."
            )
        if playing.controller == "greedy" and not self.policy.ranks:
            raise SurefootError("greedy needs a policy that ranks its candidates. Use sample or q_greedy.")
        EXECUTORS[playing.executor].check(encoder, self.policy)
        if playing.spread:
            require_known_actions(encoder, "--spread")
        steps = [playing.reach, *(c.settings.horizon for c in (self.chooser, self.forecaster) if c)]
        if max(steps) > self.policy.length:
            raise SurefootError(
                f"A horizon{' and delay' if playing.delay else ''} of {max(steps)} is longer than this "
                f"agent's chunks of {self.policy.length} steps. Choose a shorter one, or fit longer chunks."
            )

    def __repr__(self) -> str:
        critics = "".join(f", {role}" for role in ("chooser", "forecaster") if getattr(self, role))
        return f"<Agent: {self.policy.settings.head} head, {self.playing}{critics}>"

    @classmethod
    def of_game(cls, model: "GameModel | None" = None, epsilon: float | None = None) -> Self:
        """A critic plays its best move, and a policy samples one. With no model, the game's teacher plays."""
        critic = model if model and model.settings.training.stage == "critic" else None
        playing = Playing(horizon=1, controller="q_greedy" if critic else "sample", epsilon=EPSILON)
        policy = ModelMoves(model) if model else TaughtMoves()
        return cls(Encoder.blank(GAMES), policy, playing.but(epsilon=epsilon), chooser=critic)

    def but(self, *, executor: str | None = None, horizon: int | None = None, **playing: Any) -> Self:
        """A copy that plays differently. Another executor brings its usual horizon, unless one is given."""
        if playing.get("spread"):
            playing.setdefault("spread_on_hardware", True)
        changed = self.playing.but(executor=executor, horizon=horizon, **playing)
        if horizon is None and changed.executor != self.playing.executor:
            changed = changed.but(horizon=EXECUTORS[changed.executor].usual_horizon or self.fitted_horizon)
        return replace(self, playing=changed)

    def meeting(self, observation: Any, layout: Schema | None = None) -> Self:
        """Itself; or, if its policy's sizes are not known, a copy that learns them from an observation."""
        if (tried := self.policy.tried_on(observation)) is None:
            return self
        (policy, size), encoder = tried, self.encoder
        if encoder.is_blank:
            encoder = Encoder.blank(as_trained(layout or layout_of(observation, size), policy.recorded))
        if size != encoder.layout.action_dim:
            raise SurefootError(
                f"{policy.settings.source} gives actions of {size} numbers, not {encoder.layout.action_dim}. "
                "A chunk has the shape (steps, action size)."
            )
        guard = self.guard or guard_from(policy.recorded, encoder.layout)
        usual = policy.preset.horizon or min(self.fitted_horizon, policy.length)
        playing = self.playing.but(horizon=usual if self.playing.horizon == self.fitted_horizon else None)
        return replace(
            self, encoder=encoder, policy=policy, playing=playing, fitted_horizon=usual, guard=guard
        )

    @property
    def layout(self) -> Schema:
        return self.encoder.layout

    @cached_property
    def cameras(self) -> tuple[str, ...]:
        """Those whose frames its models read by name."""
        critics = filter(None, (self.chooser, self.valid_forecaster))
        own = () if self.policy.reads_raw else self.policy.cameras or ()
        return tuple(dict.fromkeys([*own, *(name for critic in critics for name in critic.cameras)]))

    @cached_property
    def plays_games(self) -> bool:
        return self.layout == GAMES

    @cached_property
    def valid_forecaster(self) -> "Critic | None":
        """The forecaster, so long as this is still the agent that it describes."""
        describes = self.forecaster and self.forecaster.settings.policies == (self.identity,)
        return self.forecaster if describes else None

    @cached_property
    def identity(self) -> str:
        """A hash of all that shapes its behaviour, but for the guard, which acts only on the unusual."""
        policy, playing = self.policy, self.playing.but(spread_on_hardware=False)
        if whole := policy.identity(
            playing.model_dump_json(include={"controller", "epsilon"}), playing.epsilon
        ):
            return whole
        settings: list[Settings] = [self.encoder, playing, policy.settings]
        if not policy.fitted:  # what is learnt about it changes nothing, until that is used to vary or steer
            settings = (
                settings[:2] if playing.spread or not EXECUTORS[playing.executor].open_loop else [playing]
            )
        weights = [policy.fingerprint()]
        if self.chooser:
            settings.append(self.chooser.settings)
            weights.append(self.chooser.weights())
        return identity_of(settings, policy.task or "", weights)
