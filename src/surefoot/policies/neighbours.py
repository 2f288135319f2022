"""A compiled k-d tree that finds every point within reach, or else the nearest one."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from surefoot.base.types import Array

_LEAF = 32


class Tree(NamedTuple):
    """A complete binary tree: node i has children 2i and 2i + 1, and the last half are leaves."""

    points: Array  # (N, P), leaf after leaf
    edges: Array  # (leaves + 1,) where each leaf's points start
    low: Array  # (2·leaves, P) each node's bounding box
    high: Array


def tree_order(points: Array) -> Array:
    """The order that puts near points in the same leaf: by repeated median splits."""
    return np.asarray(KDTree(points, leafsize=_LEAF // 2).indices)


def build_tree(points: Array) -> Tree:
    """A tree over points as they stand. It is exact in any order, and quick in `tree_order`."""
    edges = np.array([0, len(points)])
    while edges[1] > _LEAF:
        edges = np.sort(np.concatenate([edges, (edges[:-1] + edges[1:]) // 2]))
    boxes = []
    for bound in (np.minimum, np.maximum):
        levels = [bound.reduceat(points, edges[:-1])]
        while len(levels[0]) > 1:
            levels.insert(0, bound(levels[0][0::2], levels[0][1::2]))
        boxes.append(np.concatenate([levels[0], *levels]))
    return Tree(points, edges, *boxes)


@njit(cache=True, nogil=True, fastmath=True)
def search(
    tree: Tree, query: Array, reach: float, tags: Array, tag: int, found: Array, squares: Array
) -> int:
    """Fill `found` and `squares` with points and their squared distances, and return how many.

    Where more are in reach than fit, the nearest are kept. A `tag` of 0 or more looks only at its points.
    """
    leaves = len(tree.edges) - 1
    count, nearest, least, limit, worst = 0, 0, 1e300, reach * reach, 0
    stack, depth = np.ones(64, np.int64), 1
    while depth:
        depth -= 1
        node = stack[depth]
        if _to_box(tree, node, query) > max(limit, least):
            continue
        if node < leaves:
            closer = 2 * node + (_to_box(tree, 2 * node + 1, query) < _to_box(tree, 2 * node, query))
            stack[depth], stack[depth + 1] = closer ^ 1, closer
            depth += 2
            continue
        for point in range(tree.edges[node - leaves], tree.edges[node - leaves + 1]):
            if tag < 0 or tags[point] == tag:
                square = squared_distance(tree.points, point, query)
                if square < least:
                    nearest, least = point, square
                if square < limit:
                    slot = count if count < len(found) else worst
                    found[slot], squares[slot], count = point, square, max(count, slot + 1)
                    if count == len(found):
                        for i in range(count):
                            worst = i if squares[i] > squares[worst] else worst
                        limit = squares[worst]
    if count == 0:
        found[0], squares[0] = nearest, 0.0
    return max(count, 1)


@njit(cache=True, fastmath=True, inline="always")
def squared_distance(points: Array, row: int, other: Array) -> float:
    total = 0.0
    for axis in range(len(other)):
        total += (np.float64(points[row, axis]) - other[axis]) ** 2
    return total


@njit(cache=True, fastmath=True)
def _to_box(tree: Tree, node: int, query: Array) -> float:
    total = 0.0
    for axis in range(len(query)):
        at = np.float64(query[axis])
        total += max(tree.low[node, axis] - at, at - tree.high[node, axis], 0.0) ** 2
    return total
