"""How `improve` makes a chooser: what it chooses among, and how it is trained."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.control.agent import Agent
from surefoot.critics.fitting import fit_critic
from surefoot.critics.questions import deadline_of, timed_out
from surefoot.critics.settings import Training
from surefoot.episodes.model import Episodes

NO_CHOICE = "This policy gives one chunk at a time, so a chooser needs --spread to vary it, say by 0.3."
_LEAST_HORIZON = 4  # a shorter chunk changes the outcome too little for a critic to tell
_DECISIONS = 75  # in an episode, which are often enough
_SPREAD = 0.3
_LOOKAHEAD = 16  # steps that a TD target spans
_PATIENCE = 1 / 3  # of the deadline, where every failure is a timeout


@dataclass(frozen=True)
class Course:
    """What the user asked for. None leaves a setting as the agent has it."""

    horizon: int | None
    candidates: int | None
    spread: float | None
    training: Training
    device: str
    spread_asked: bool | None = None

    def with_defaults_for(self, agent: Agent, deadline: int, hardware: bool) -> "Course":
        """A first chooser needs chunks that differ, and to choose often. Hardware is not varied unasked."""
        horizon, spread, playing = self.horizon, self.spread, agent.playing
        if agent.chooser is None and playing.executor == "commit":
            # A foreign policy may be slow, so it is not asked more often than it was.
            least = playing.horizon if agent.foreign else min(playing.horizon, deadline // _DECISIONS)
            horizon = horizon or max(least, min(_LEAST_HORIZON, agent.longest_horizon - playing.delay))
        # A kernel head has one plan for each route. A sampling head's chunks differ already.
        alike = agent.proposer.settings.head == "kernel" or not offers_a_choice(agent, None)
        if agent.chooser is None and alike and not hardware and spread is None and not playing.spread:
            spread = _SPREAD
        replace(agent, forecaster=None).but(horizon=horizon)  # refuses one that is too long
        return replace(self, horizon=horizon, spread=spread, spread_asked=playing.spread_on_hardware)

    def learner(self, agent: Agent) -> Agent:
        candidates = agent.playing.candidates_for_a_chooser(self.candidates)
        asked: dict[str, Any] = {} if self.spread_asked is None else {"spread_on_hardware": self.spread_asked}
        return replace(agent, forecaster=None).but(
            horizon=self.horizon, candidates=candidates, spread=self.spread, **asked
        )

    def training_for(self, agent: Agent) -> Training:
        if "td_n_step" in self.training.model_fields_set:
            return self.training
        return self.training.but(td_n_step=int(np.clip(round(_LOOKAHEAD / agent.playing.horizon), 2, 8)))

    def teach(self, agent: Agent, episodes: Episodes, steps: int | None = None, turn: int = 0) -> Agent:
        """The agent with its chooser trained on. The last step is kept: NLL says little about choosing."""
        horizon, start, episodes = agent.playing.reach, agent.chooser, episodes.own()
        if start and (start.settings.encoder, start.settings.horizon) != (agent.encoder, horizon):
            start = None
        training = self.training_for(agent).but(steps=steps, seed=self.training.seed + turn)
        deadline = deadline_of(episodes)
        patience = patience_for(episodes, deadline) if training.td_weight == 1 else None
        trained = fit_critic(
            episodes,
            agent.encoder,
            horizon,
            deadline,
            training,
            start=start,
            patience=patience,
            device=self.device,
        )
        return replace(agent, chooser=trained.critic)


def patience_for(episodes: Episodes, deadline: int) -> float | None:
    """Haste pays where episodes run out of time. Where they end in accidents, it would only court more."""
    share = timed_out(episodes).sum() / max((~episodes.succeeded).sum(), 1)
    return float(_PATIENCE * deadline / share) if share >= 0.25 else None


def offers_a_choice(agent: Agent, spread: float | None) -> bool:
    varied = agent.playing.spread if spread is None else spread
    return bool(varied) or not (agent.foreign and agent.foreign.settings.deterministic)
