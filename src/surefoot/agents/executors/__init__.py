"""Executors: from the chosen chunk to a command for each step, and when to decide again."""

from surefoot.agents.executors.commit import Commit, Ensemble, Hold, Stage
from surefoot.agents.executors.continuing import Adaptive, Coherent
from surefoot.agents.executors.track import Track

EXECUTORS: dict[str, type[Commit]] = {
    "commit": Commit,
    "hold": Hold,
    "ensemble": Ensemble,
    "track": Track,
    "adaptive": Adaptive,
    "coherent": Coherent,
}

__all__ = ["EXECUTORS", "Commit", "Stage"]
