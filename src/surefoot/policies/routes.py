"""The kernel head's compiled core: weigh the neighbours, sort them into routes, draw one, average it."""

from typing import Any, NamedTuple

import numpy as np

from surefoot.base.compiled import compiled, helper, int64
from surefoot.base.types import Array
from surefoot.features.actions import ROUTE_RADIUS
from surefoot.policies.neighbours import ANYWHERE, LARGEST, Tree, room_for, search

_SHIFTS = 3
_MOST_CLIMBS = 64
_SAME_MODE, _SAME_ROUTE = np.float32(ROUTE_RADIUS / 2) ** 2, np.float32(ROUTE_RADIUS) ** 2  # squared
_UNKNOWN, _CLIMBING = np.uint32(2**32 - 1), np.uint32(2**32 - 2)  # in place of a route


class Frames(NamedTuple):
    """The recorded frames, in the tree's order."""

    tags: Array  # (N,) route tags, or -1
    destinations: Array  # (N, A) where each frame's plan leads
    poses: Array  # (N, D)
    starts: Array  # (N,) each plan's first row in a table of steps
    lengths: Array  # (N,) its real steps


@compiled
def draw_plans(
    tree_fields: tuple[Any, ...],  # plain tuples, which Numba takes from Python far sooner than named ones
    frame_fields: tuple[Any, ...],
    widths: Array,  # (P,)
    tag_count: int,
    reach: float,
    most: int,  # neighbours
    temperature: float,
    average: bool,
    table: Array,  # (M, C) the plans' steps
    places: Array,  # (B, P)
    held: Array,  # (B,) a tag to keep to, or -1; or empty
    uniforms: Array,  # (B, K, 2)
    plans: Array,  # out (B, K, L·C)
    poses: Array,  # out (B, K, D), where D may be 0
    tags: Array,  # out (B, K)
) -> None:
    tree, frames, draws = Tree(*tree_fields), Frames(*frame_fields), tags.shape[1]
    room, query = room_for(tree, most), np.empty(len(widths), np.float32)
    found, weights = room.found, room.squares
    members, shares = np.empty(most + 1, np.uint32), np.empty(most + 4, np.float32)
    routes, offsets = np.empty(most, np.uint32), np.empty(most + 4, np.uint64)
    cells, ended = table.ravel(), np.empty(plans.shape[2] // table.shape[1] + 1, np.float32)
    sums = np.empty(plans.shape[2], np.float32)
    ends = np.empty((frames.destinations.shape[1], most), np.float32)
    modes = np.empty((_MOST_CLIMBS + 1, len(ends)), np.float32)
    masses, drawn = np.empty(tag_count or _MOST_CLIMBS, np.float32), np.empty(draws, np.uint32)
    for row in range(len(places)):
        for axis in range(len(query)):
            place = places[row, axis] / widths[axis]
            query[axis] = place if -LARGEST < place < LARGEST else LARGEST if place > 0 else -LARGEST
        count, tag = 0, held[row] if len(held) else -1
        for attempt in range(3):  # with none in reach, the nearest stands in; if need be, of another tag
            limit, wanted = (ANYWHERE, 1) if attempt else (reach * reach, most)
            count = search(tree, query, limit, wanted, frames.tags, tag if attempt < 2 else -1, room)
            if count:
                break
        if not count:  # every distance overflowed
            count, found[0] = 1, 0
        for i in range(count):
            weights[i] = _kernel(weights[i])
        if count == 1:  # which may be out of reach
            weights[0] = 1
        for i in range(count):
            routes[i] = frames.tags[found[i]] if tag_count else _UNKNOWN
        route_count = tag_count
        if not tag_count:
            route_count = _find_routes(frames, found, weights, count, routes, ends, modes, shares)
        _weigh_routes(routes, weights, count, temperature, masses[:route_count])

        for k in range(draws):
            # Evenly spaced draws: each is fair, and together they show every route that has 1/K of the mass.
            uniform = uniforms[row, 0, 0] + k / draws
            drawn[k] = _pick(masses, route_count, uniform - (uniform >= 1))
            tags[row, k] = drawn[k] if tag_count else -1
            twin = k - 1 if k and drawn[k - 1] == drawn[k] else 0
            if average and k and drawn[twin] == drawn[k]:
                _repeat(plans, poses, row, twin, k)
                continue
            size = int64(0)
            for i in range(count):
                members[np.uint64(size)], shares[np.uint64(size)] = found[i], weights[i]
                size += routes[i] == drawn[k]
            if not average:
                members[0], size = members[_pick(shares, size, uniforms[row, k, 1])], 1
            _mean_pose(frames.poses, members, shares, size, poses, row, k)
            _mean_plan(frames, cells, members, shares, size, offsets, ended, sums)
            for cell in range(len(sums)):
                plans[row, k, cell] = sums[cell]


@helper
def _kernel(square: np.float32) -> np.float32:
    """exp(−square/2) to five digits within reach: a Taylor series to the 8th power, which vectorises."""
    x, series = square * np.float32(-1 / 16), np.float32(1)
    for order in range(7, 0, -1):
        series = np.float32(1) + series * x / np.float32(order)
    for _ in range(3):
        series *= series
    return series


@helper
def _find_routes(
    frames: Frames,
    found: Array,
    weights: Array,
    count: int,
    routes: Array,
    ends: Array,
    modes: Array,
    work: Array,
) -> int:
    """Label neighbours by the mode that mean shift leads them to. Close neighbours share one climb.

    Past `_MOST_CLIMBS`, which keeps a very wide kernel quick, the rest join their closest mode.
    """
    size, known, climbs = len(ends), 0, 0
    for i in range(count):
        for axis in range(size):
            ends[axis, i] = frames.destinations[found[i], axis]
    for seed in range(count):
        if routes[seed] != _UNKNOWN:
            continue
        for axis in range(size):
            modes[known, axis] = ends[axis, seed]
        climbing, climbs = climbs < _MOST_CLIMBS, climbs + 1
        for shift in range(_SHIFTS if climbing else 0):
            for axis in range(size):
                centre = modes[known, axis]
                for i in range(count):
                    gap = ends[axis, i] - centre
                    work[i] = (work[i] if axis else np.float32(0)) + gap * gap
            if shift == 0:
                for i in range(count):
                    routes[i] = _CLIMBING if (routes[i] == _UNKNOWN) & (work[i] <= _SAME_MODE) else routes[i]
            mass = np.float32(0)
            for i in range(count):
                work[i] = weights[i] * np.float32(work[i] <= _SAME_ROUTE)
                mass += work[i]
            for axis in range(size if mass > 0 else 0):
                total = np.float32(0)
                for i in range(count):
                    total += work[i] * ends[axis, i]
                modes[known, axis] = total / mass

        route, least = known, _SAME_MODE if climbing else np.float32(np.inf)
        for other in range(known):
            square = np.float32(0)
            for axis in range(size):
                gap = modes[other, axis] - modes[known, axis]
                square += gap * gap
            if square <= least and not (climbing and route < known):  # a climb joins the first that is close
                route, least = other, square
        known, routes[seed] = known + (route == known), route
        for i in range(count if climbing else 0):
            routes[i] = np.uint32(route) if routes[i] == _CLIMBING else routes[i]
    return known


@helper
def _weigh_routes(routes: Array, weights: Array, count: int, temperature: float, masses: Array) -> None:
    """Fill `masses` with mass^(1/temperature), up to a factor."""
    heaviest = np.float32(0)
    for route in range(len(masses)):
        mass = np.float32(0)
        for i in range(count):
            mass += weights[i] * np.float32(routes[i] == np.uint32(route))
        masses[route], heaviest = mass, mass if mass > heaviest else heaviest
    for route in range(len(masses) if temperature != 1 else 0):
        masses[route] = (np.float64(masses[route]) / heaviest) ** (1 / max(temperature, 1e-6))


@helper
def _pick(weights: Array, count: int, uniform: float) -> int:
    total, chosen = 0.0, 0
    for i in range(count):
        total += weights[i]
    left = uniform * total
    for i in range(count):
        if weights[i] > 0:
            chosen, left = i, left - weights[i]
            if left <= 0:
                break
    return chosen


@helper
def _mean_pose(poses: Array, members: Array, shares: Array, count: int, out: Array, row: int, k: int) -> None:
    for axis in range(out.shape[2]):
        total, mass, origin = np.float32(0), np.float32(0), poses[members[0], axis]
        for i in range(count):
            total, mass = total + shares[i] * (poses[members[i], axis] - origin), mass + shares[i]
        out[row, k, axis] = np.float64(origin) + total / mass


@helper
def _mean_plan(
    frames: Frames,
    cells: Array,
    members: Array,
    shares: Array,
    count: int,
    offsets: Array,
    ended: Array,
    sums: Array,
) -> None:
    """The weighted mean of the real steps of some plans. Where all have ended, the last step repeats."""
    length = len(ended) - 1
    width, whole = len(sums) // length, 0
    for cell in range(len(sums)):
        sums[cell] = 0
    for step in range(len(ended)):
        ended[step] = 0  # the weight of the plans that have so many real steps
    for i in range(count):
        start, real = np.uint64(frames.starts[members[i]] * width), frames.lengths[members[i]]
        if real >= length:
            offsets[np.uint64(whole)], shares[np.uint64(whole)], whole = start, shares[i], whole + 1
            continue
        ended[real] += shares[i]
        for cell in range(real * width):
            sums[cell] += shares[i] * cells[start + np.uint64(cell)]
    for i in range(whole, whole + 3):
        offsets[i], shares[i] = offsets[0], 0
    for i in range((whole + 3) // 4):  # four plans a pass, since a plan is short
        a, b, c, d = offsets[4 * i], offsets[4 * i + 1], offsets[4 * i + 2], offsets[4 * i + 3]
        p, q, r, s = shares[4 * i], shares[4 * i + 1], shares[4 * i + 2], shares[4 * i + 3]
        for at in range(np.uint64(len(sums))):
            sums[at] += p * cells[a + at] + q * cells[b + at] + r * cells[c + at] + s * cells[d + at]

    mass = np.float32(0)
    for i in range(whole):
        mass += shares[i]
    ended[length] = mass
    for step in range(length - 1, 0, -1):
        ended[step] += ended[step + 1]  # now the weight of those that have at least so many
    for step in range(length):
        mass = ended[step + 1]
        for cell in range(step * width, (step + 1) * width):
            sums[cell] = sums[cell] / mass if mass > 0 else sums[cell - width]


@helper
def _repeat(plans: Array, poses: Array, row: int, source: int, target: int) -> None:
    """Slice assignment, which takes Numba seconds to compile, as loops."""
    for cell in range(plans.shape[2]):
        plans[row, target, cell] = plans[row, source, cell]
    for axis in range(poses.shape[2]):
        poses[row, target, axis] = poses[row, source, axis]
