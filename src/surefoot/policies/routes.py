"""The kernel head's compiled core: weigh the neighbours, sort them into routes, draw one, average it."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from surefoot.base.types import Array
from surefoot.encoding.actions import ROUTE_RADIUS
from surefoot.policies.neighbours import Tree, search, squared_distance

_SHIFTS = 3
_MOST_CLIMBS = 64


class Frames(NamedTuple):
    """The recorded frames, in the tree's order."""

    tags: Array  # (N,) route tags, or -1
    destinations: Array  # (N, A) where each frame's plan leads
    poses: Array  # (N, D)
    starts: Array  # (N,) each plan's first row in a table of steps
    lengths: Array  # (N,) its real steps


@njit(cache=True, nogil=True, fastmath=True)
def draw_plans(
    tree: Tree,
    frames: Frames,
    table: Array,  # (M, C) the plans' steps
    queries: Array,  # (B, P), in bandwidths
    held: Array,  # (B,) a tag to keep to, or -1
    uniforms: Array,  # (B, K, 2)
    reach: float,
    size: int,  # the most neighbours
    temperature: float,
    average: bool,
    plans: Array,  # out (B, K, L, C)
    poses: Array,  # out (B, K, D)
    tags: Array,  # out (B, K)
) -> None:
    found, routes, drawn = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(tags.shape[1], np.int64),
    )
    weights, shares, masses = np.empty(size), np.empty(size), np.empty(size)
    modes = np.empty((_MOST_CLIMBS, frames.destinations.shape[1]))
    for row in range(len(queries)):
        count = search(tree, queries[row], reach, frames.tags, held[row], found, weights)
        for i in range(count):
            weights[i], routes[i] = math.exp(-weights[i] / 2), frames.tags[found[i]]
        if routes[0] < 0:
            _find_routes(frames.destinations, found[:count], weights, routes, modes)
        route_count = _weigh_routes(routes[:count], weights, temperature, masses)
        for k in range(len(drawn)):
            drawn[k] = _pick(masses[:route_count], uniforms[row, k, 0])
            for i in range(count):
                shares[i] = weights[i] * (routes[i] == drawn[k])
            member = _pick(shares[:count], uniforms[row, k, 1])
            tags[row, k] = frames.tags[found[member]]
            if average and k > 0 and drawn[k] == drawn[k - 1]:
                _copy(plans[row, k - 1].reshape(-1), plans[row, k].reshape(-1))
                _copy(poses[row, k - 1], poses[row, k])
            else:
                first, last = (0, count) if average else (member, member + 1)
                _average(frames, table, found[first:last], shares[first:last], plans[row, k], poses[row, k])


@njit(cache=True, fastmath=True)
def _find_routes(destinations: Array, found: Array, weights: Array, routes: Array, modes: Array) -> None:
    """Label neighbours by the mode that mean shift leads them to. Close neighbours share one climb.

    Past `_MOST_CLIMBS`, which keeps a very wide kernel quick, the rest join their closest mode.
    """
    near, count, climbs = (ROUTE_RADIUS / 2) ** 2, 0, 0
    total = np.empty(modes.shape[1])
    for seed in range(len(found)):
        if routes[seed] >= 0:
            continue
        if climbs == _MOST_CLIMBS:
            routes[seed] = _closest(modes[:count], destinations[found[seed]])
            continue
        mode, climbs = modes[count], climbs + 1
        _copy(destinations[found[seed]], mode)
        for _ in range(_SHIFTS):
            mass, total[:] = 0.0, 0.0
            for i in range(len(found)):
                if squared_distance(destinations, found[i], mode) <= ROUTE_RADIUS**2:
                    mass += weights[i]
                    for axis in range(len(mode)):
                        total[axis] += weights[i] * destinations[found[i], axis]
            for axis in range(len(mode)):
                mode[axis] = total[axis] / mass
        route = 0
        while squared_distance(modes, route, mode) > near:
            route += 1
        count = max(count, route + 1)
        for i in range(seed, len(found)):
            if routes[i] < 0 and squared_distance(destinations, found[i], destinations[found[seed]]) <= near:
                routes[i] = route


@njit(cache=True, fastmath=True)
def _closest(points: Array, other: Array) -> int:
    best = 0
    for row in range(len(points)):
        if squared_distance(points, row, other) < squared_distance(points, best, other):
            best = row
    return best


@njit(cache=True, fastmath=True)
def _weigh_routes(routes: Array, weights: Array, temperature: float, masses: Array) -> int:
    """Fill `masses` with mass^(1/temperature), up to a factor, and return the number of routes."""
    count, heaviest = 0, 0.0
    for i in range(len(routes)):
        while count <= routes[i]:
            masses[count] = 0.0
            count += 1
        masses[routes[i]] += weights[i]
        heaviest = max(heaviest, masses[routes[i]])
    for route in range(count):
        masses[route] = (masses[route] / heaviest) ** (1 / max(temperature, 1e-6))
    return count


@njit(cache=True, fastmath=True)
def _pick(weights: Array, uniform: float) -> int:
    total, chosen = 0.0, 0
    for weight in weights:
        total += weight
    left = uniform * total
    for i in range(len(weights)):
        if weights[i] > 0:
            chosen, left = i, left - weights[i]
            if left <= 0:
                break
    return chosen


@njit(cache=True, fastmath=True)
def _average(frames: Frames, table: Array, found: Array, weights: Array, plan: Array, pose: Array) -> None:
    """The weighted mean of the real steps of some plans. Where all have ended, the last step repeats."""
    length, width = plan.shape
    sums, rows = np.zeros(plan.size), table.reshape(-1)
    ended = np.zeros(length + 1)  # the weight of the plans that have so many real steps
    pose[:] = 0.0
    for i in range(len(found)):
        if weights[i] > 0:
            real, start = min(frames.lengths[found[i]], length), frames.starts[found[i]] * width
            ended[real] += weights[i]
            steps = rows[start : start + real * width]
            for cell in range(len(steps)):
                sums[cell] += weights[i] * steps[cell]
            for axis in range(len(pose)):
                pose[axis] += weights[i] * frames.poses[found[i], axis]
    for step in range(length - 1, 0, -1):
        ended[step] += ended[step + 1]  # now the weight of those that have at least so many
    for step in range(length):
        mass = ended[step + 1]
        for column in range(width):
            plan[step, column] = sums[step * width + column] / mass if mass > 0 else plan[step - 1, column]
    for axis in range(len(pose)):
        pose[axis] /= ended[1]


@njit(cache=True, inline="always")
def _copy(source: Array, target: Array) -> None:
    """Slice assignment, which takes Numba seconds to compile, as a loop."""
    for i in range(len(source)):
        target[i] = source[i]
