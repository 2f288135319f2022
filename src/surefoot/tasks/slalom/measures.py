"""The slalom's clean routes, and what is measured of them. Lengths are in metres."""

from dataclasses import dataclass

import numpy as np

from surefoot.episodes.model import Episode, Episodes, Schema
from surefoot.tasks.slalom import arm
from surefoot.tasks.slalom.course import DT, FINISH, LINE, START, TOUCH, Operators, clearance

_LONGEST = 235  # steps


@dataclass(frozen=True)
class Geometry:
    """The constants of the drift law, along the clean routes."""

    leverage: float  # c: the root mean square Frobenius norm of the Jacobian, in m/rad
    travel: float  # l: of the cup in one step
    room: float  # m: the closest pass, less a touch

    @classmethod
    def of(cls, operators: Operators) -> "Geometry":
        routes = clean_routes(operators)
        cups = arm.cup(routes.observations)
        return cls(
            leverage=float(np.sqrt(np.square(arm.jacobian(routes.observations)).sum(axis=(1, 2)).mean())),
            travel=float(np.linalg.norm(cups - arm.cup(routes.previous), axis=1)[routes.steps > 0].mean()),
            room=float(clearance(cups, operators.posts).min() - TOUCH),
        )


def clean_routes(operators: Operators) -> Episodes:
    """Each operator's run from the exact start, with no gust."""
    count = len(operators.routes)
    starts = np.tile(arm.joints_at(np.array([START, LINE])), (count, 1))
    commands = operators.plan(starts, np.arange(count), _LONGEST)
    joints = (starts[:, None] + DT * (commands.cumsum(axis=1) - commands)).astype(np.float32)
    ends = (arm.cup(joints)[..., 0] > FINISH).argmax(axis=1)
    episodes = (
        Episode(route, joints[i, : ends[i]], commands[i, : ends[i]], route=route)
        for i, route in enumerate(operators.routes)
    )
    return Episodes(tuple(episodes), Schema(observation_names=("q1", "q2"), action_names=("u1", "u2")))
