"""What is measured of the cup's paths on the slalom. Lengths are in metres."""

import numpy as np

from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT, LINE, Operators


def share_above(episodes: Episodes, post: float) -> float:
    """The mix of routes: the share of episodes that were above the line when nearest to this post's x."""
    paths = [arm.cup(episode.observations) for episode in episodes]
    return float(np.mean([path[np.abs(path[:, 0] - post).argmin(), 1] > LINE for path in paths]))


def sideways_speed(episodes: Episodes, starts: Array, lengths: Array) -> float:
    """The cup's net travel across the line in a step, over windows of frames. Dithering cancels it."""
    steps, heights = np.minimum(lengths, episodes.remaining[starts] - 1), arm.cup(episodes.observations)[:, 1]
    return float(np.abs(heights[starts + steps] - heights[starts]).sum() / steps.sum())


def plan_miss(joints: Array, chunks: Array, routes: Array, operators: Operators) -> float:
    """The mean distance between where (B, H, 2) chunks lead and where their routes' operators would go."""
    ends = [
        arm.cup(joints + DT * commands.sum(axis=1))
        for commands in (chunks, operators.plan(joints, routes, chunks.shape[1]))
    ]
    return float(np.linalg.norm(ends[0] - ends[1], axis=1).mean())
