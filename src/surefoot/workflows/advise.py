"""Advice on the horizon, for any recordings."""

from math import isfinite
from typing import Any

from surefoot.base.errors import SurefootError
from surefoot.base.progress import announce
from surefoot.evaluation.advice import Advice, advise_on
from surefoot.features.encoder import Encoder
from surefoot.features.preset import Preset
from surefoot.rollouts.inputs import AnyAgent, AnyData, as_agent, as_episodes, shown
from surefoot.workflows.fit import demonstrations, fit

_DEFAULT_CHUNK_SECONDS, _LEAST_CHUNK = 2.0, 40
_STAND_IN_FRAMES = 500_000


def advise(
    data: AnyData,
    *,
    agent: AnyAgent | None = None,
    rollouts: AnyData | None = None,
    room: float | None = None,
    latency: float = 0.0,
    seed: int = 0,
    device: str = "cpu",
) -> Advice:
    """How many steps of a chunk to play, and why. Without an `agent`, a quick policy is fitted to stand in.

    `rollouts` show the robot that will play, `room` is how far it may stray in the observation's units,
    and `latency` is the seconds that one inference takes.
    """
    if room is not None and not (isfinite(room) and room > 0):
        raise SurefootError(f"The room must be a positive number (got {room}).")
    if not (isfinite(latency) and latency >= 0):
        raise SurefootError(f"The latency must be 0 seconds or more (got {latency}).")
    episodes = demonstrations(as_episodes(data))
    if agent is None:
        if episodes.frames > _STAND_IN_FRAMES:
            announce(f"The stand-in policy is fitted to {_STAND_IN_FRAMES:,} of {episodes.frames:,} frames.")
            episodes = episodes.sample(_STAND_IN_FRAMES)
        related = Encoder.fit(episodes, Preset()).relations  # a kernel would take its gaps for forks
        brief: dict[str, Any] = {"head": "mlp", "updates": 300} if related else {"head": "kernel"}
        chunk = round((episodes.schema.fps or 0) * max(0 if related else _DEFAULT_CHUNK_SECONDS, latency))
        agent = fit(episodes, horizon=1, chunk=min(max(chunk + 1, _LEAST_CHUNK), 200), seed=seed, **brief)
    agent = shown(as_agent(agent, device), episodes)
    played = None if rollouts is None else as_episodes(rollouts)
    if played:
        played.schema.require_sizes_of(agent.layout, played.source, "the agent")
    return advise_on(episodes, agent, rollouts=played, room=room, latency=latency, seed=seed)
