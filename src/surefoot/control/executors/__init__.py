"""Executors: from the chosen chunk to a command for each step, and when to decide again."""

from surefoot.control.executors.commit import Commit, Ensemble, Hold, Stage
from surefoot.control.executors.continuing import Adaptive, Coherent
from surefoot.control.executors.track import Track

EXECUTORS: dict[str, type[Commit]] = {
    "commit": Commit,
    "hold": Hold,
    "ensemble": Ensemble,
    "track": Track,
    "adaptive": Adaptive,
    "coherent": Coherent,
}

__all__ = ["EXECUTORS", "Commit", "Stage"]
