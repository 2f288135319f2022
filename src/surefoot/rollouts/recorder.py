"""Logging episodes from a user's own control loop."""

import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.agents.observations import flatten, layout_of, observe, require_finite
from surefoot.agents.player import Decided
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Location
from surefoot.episodes.fields import as_flags, as_whole
from surefoot.episodes.journal import Journal
from surefoot.episodes.model import Episode, Outcome, Schema
from surefoot.rollouts.loop import by_episode


class Recorder:
    """Call `step` once a step, and `finish` when the episode ends. `surefoot.read(path)` opens the result.

    Each episode is on disk once it is finished, and a later recorder adds to the same folder, if it has the
    same columns and rate. Give the `agent` that acts, to keep its decisions too. `deadline` is the steps that
    an episode is allowed.
    """

    def __init__(
        self,
        path: Location,
        agent: Agent | None = None,
        *,
        deadline: int | None = None,
        fps: float | None = None,
    ) -> None:
        self._deadline = None if deadline is None else as_whole(deadline, "deadline")
        if agent:
            agent.layout.require_rate_of(agent.layout.but(fps=fps), "the agent", "the recorder")
        self._journal, self._agent, self._fps = Journal(path), agent, fps
        self._layout: Schema | None = None
        self._frames: list[tuple[Array, Array, bool]] = []
        self._decisions: list[Decided] = []
        self._due = {1}  # what the agent's count of steps may be, the next time that it plays

    def step(self, observation: Any, action: Any, *, intervention: bool = False) -> None:
        """Log a raw observation, and the command that was sent after it: an array, or joints by name.

        With `intervention`, a person gave the command, so the episode is the policy's failure. The agent need
        not act at such a step, and may be reset after it.
        """
        taken = bool(as_flags([intervention], "intervention")[0])
        agent, known = self._agent, self._layout or (self._playing and self._playing.layout)
        command = flatten(
            action, Schema(observation_names=known.action_names if known else (), action_names=())
        )
        if agent and not taken and agent.live.steps not in self._due:
            raise SurefootError(
                "Call agent.reset() for each episode, and recorder.step() after each agent.act()."
            )
        layout = self._layout or (known or _layout(observation, action, len(command))).but(fps=self._fps)
        values = flatten(observation, layout)
        if layout.cameras and len(values) < layout.observation_dim:
            values = observe([observation], layout)[0] if taken else np.r_[values, self._embeddings()]
        if (len(values), len(command)) != (layout.observation_dim, layout.action_dim):
            raise SurefootError(
                f"This step has {len(values)} observed numbers and {len(command)} commanded, where the "
                f"recording has {layout.observation_dim} and {layout.action_dim}."
            )
        require_finite(np.r_[values, command], layout.observation_names + layout.action_names, "This step")
        if self._layout is None:
            self._journal.admit(layout)
        if agent and agent.live.decided and not taken:
            missed = len(self._frames) + 1 - agent.live.steps
            self._decisions.append(agent.live.decided._replace(steps=agent.live.decided.steps + missed))
        if agent:
            self._due = {agent.live.steps + 1, 1} if taken else {agent.live.steps + 1}
        self._layout = layout
        self._frames.append((values, command, taken))

    def _embeddings(self) -> Array:
        """Those that the agent has just made of this step's frames."""
        assert self._agent is not None
        assert self._agent.live.state is not None
        return self._agent.live.state[0, len(self._agent.layout.number_names) :]

    @property
    def _playing(self) -> Agent | None:
        return self._agent and (self._agent.live.agent or self._agent)

    def finish(self, outcome: Outcome | str | bool) -> None:
        """Save the episode, with its outcome: success, failure, timeout, abort or unknown; or a Boolean."""
        if outcome is None:
            raise SurefootError(f"An outcome is one of {', '.join(Outcome)} (got None).")
        ending = Outcome.of(outcome)
        if not (self._frames and self._layout):
            raise SurefootError("This episode has no steps. Call recorder.step() first.")
        observations, actions, taken = (np.array(column) for column in zip(*self._frames, strict=True))
        episode = Episode(
            uuid.uuid4().hex[:12],
            observations,
            actions,
            ending,
            decisions=by_episode(self._decisions, 1)[0],
            deadline=self._deadline,
            policy=self._playing.identity if self._playing else None,
            interventions=taken if taken.any() else None,
        )
        self._journal.append([episode], self._layout)
        self._frames, self._decisions, self._due = [], [], {1}


def _layout(observation: Any, action: Any, size: int) -> Schema:
    named = isinstance(action, Mapping) and len(action) == size
    return layout_of(observation, size).but(
        action_names=[f"action[{key}]" for key in sorted(action)] if named else None
    )
