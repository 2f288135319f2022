"""Kinematics of a planar arm with two equal links. Joints and points have shape (..., 2)."""

import numpy as np
from numba.extending import register_jitable

from surefoot.base.types import Array

LINK = 0.5


def cup(joints: Array) -> Array:
    return np.stack(cup_at(joints[..., 0], joints[..., 1]), axis=-1)


@register_jitable
def cup_at(shoulder: Array, elbow: Array) -> tuple[Array, Array]:
    forearm = shoulder + elbow
    return LINK * (np.cos(shoulder) + np.cos(forearm)), LINK * (np.sin(shoulder) + np.sin(forearm))


def joints_at(points: Array) -> Array:
    """The joints that put the cup at these points, with a positive elbow angle."""
    elbow = 2 * np.arccos(np.linalg.norm(points, axis=-1) / (2 * LINK))
    return np.stack([np.arctan2(points[..., 1], points[..., 0]) - elbow / 2, elbow], axis=-1)


def jacobian(joints: Array) -> Array:
    """(..., 2, 2) the cup's velocity for a unit rate of each joint."""
    angles = np.cumsum(joints, axis=-1)
    links = LINK * np.stack([-np.sin(angles), np.cos(angles)], axis=-2)
    return np.stack([links.sum(axis=-1), links[..., 1]], axis=-1)


def joint_rates(joints: Array, velocities: Array) -> Array:
    """Damped least squares: Jᵀ(JJᵀ + 10⁻⁴·I)⁻¹v."""
    j = jacobian(joints)
    return np.asarray(j.mT @ np.linalg.solve(j @ j.mT + 1e-4 * np.eye(2), velocities[..., None]))[..., 0]
