"""An exact, compiled k-d tree that finds the nearest points within reach.

A leaf holds its points axis by axis, so that they are all measured at once. Long points are searched by
their sketch, a projection on their principal axes. That never overstates a distance, so only the few points
that it cannot rule out are measured in full.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from surefoot.base.compiled import compiled, helper, int64
from surefoot.base.types import Array

LARGEST = 1e12  # of a coordinate, so that squared distances fit in single precision
ANYWHERE = 1e33  # a squared distance that every point is within
_ABSENT = 1e17  # where a leaf's empty places are
_LEAF = 64
_SHORT = 32  # axes, up to which points are their own sketch
_KEPT, _LONGEST_SKETCH = 0.98, 128  # a sketch has the axes for this share of the variance, up to so many
_SAMPLE = 4096  # points that the principal axes are taken from


class Tree(NamedTuple):
    """A complete binary tree: node i has children 2i and 2i + 1, and the last half are leaves."""

    points: Array  # (N, P), leaf after leaf
    basis: Array  # (1 + S, P) the sketch's origin and axes; only an origin where points are their own sketch
    leaves: Array  # (L, S, _LEAF) the sketches
    boxes: Array  # (nodes, 2, S) the least and greatest of each node's sketches


def sketch_basis(points: Array) -> Array:
    size = points.shape[1]
    if size <= _SHORT:
        return np.zeros((1, size), np.float32)
    sample = points[:: -(-len(points) // _SAMPLE)].astype(np.float64)
    centred, most = sample - sample.mean(axis=0), min(size // 2, _LONGEST_SKETCH)
    variances, axes = eigh(centred.T @ centred, subset_by_index=(size - most, size - 1))
    needed = np.searchsorted(variances[::-1].cumsum(), _KEPT * np.square(centred).sum())
    return np.vstack([sample.mean(axis=0), axes.T[::-1][: 8 * (needed // 8 + 1)]], dtype=np.float32)


def tree_order(points: Array, basis: Array) -> Array:
    """The order that puts near points in the same leaf: by repeated splits across the widest axis."""
    sketches, order = _sketches(points, basis), np.arange(len(points))
    span = _LEAF << (-(-len(points) // _LEAF) - 1).bit_length()
    while (span := span // 2) >= _LEAF:
        for start in range(0, len(points) - span, 2 * span):
            node = order[start : start + 2 * span]
            sample = sketches[node[:: len(node) // _LEAF]]
            axis = np.square(sample - sample.mean(axis=0)).sum(axis=0).argmax()
            node[:] = node[np.argpartition(sketches[node, axis], span)]
    return order


def build_tree(points: Array, basis: Array, absent: Array | None = None) -> Tree:
    """A tree over all but the `absent` points. It is exact in any order, and quick in `tree_order`."""
    sketches, count = _sketches(points, basis), -(-len(points) // _LEAF)
    leaves = np.full((count, sketches.shape[1], _LEAF), _ABSENT, np.float32)
    for place in range(min(_LEAF, len(points))):
        leaves[: len(sketches[place::_LEAF]), :, place] = sketches[place::_LEAF]
    if absent is not None:
        leaves[absent // _LEAF, :, absent % _LEAF] = _ABSENT

    level = 1 << (count - 1).bit_length()
    boxes = np.full((2 * level, 2, leaves.shape[1]), [[_ABSENT], [-_ABSENT]], np.float32)
    boxes[level : level + count, 0] = leaves.min(axis=2)
    boxes[level : level + count, 1] = leaves.max(axis=2, where=leaves < _ABSENT / 2, initial=-_ABSENT)
    while level := level // 2:
        children = boxes[2 * level : 4 * level].reshape(level, 2, 2, -1)
        boxes[level : 2 * level, 0] = children[:, :, 0].min(axis=1)
        boxes[level : 2 * level, 1] = children[:, :, 1].max(axis=1)
    return Tree(points, basis, leaves, boxes)


def _sketches(points: Array, basis: Array) -> Array:
    if len(basis) == 1:
        return points
    blocks = np.split(points, range(_SAMPLE, len(points), _SAMPLE))
    return np.concatenate([(block - basis[0]) @ basis[1:].T for block in blocks])


class Room(NamedTuple):
    """What a search works in. Its results are at the start of `found` and `squares`."""

    found: Array
    squares: Array
    sketch: Array
    lanes: Array  # the squared distance to each place of a leaf
    nodes: Array  # those still to visit
    gaps: Array  # and the squared distance to each


@compiled
def room_for(tree: Tree, most: int) -> Room:
    size = 2 * most + _LEAF
    return Room(
        np.empty(size, np.uint32),
        np.empty(size, np.float32),
        np.empty(tree.leaves.shape[1], np.float32),
        np.empty(_LEAF, np.float32),
        np.empty(64, np.uint32),
        np.empty(64, np.float32),
    )


@helper
def search(tree: Tree, query: Array, limit: float, most: int, tags: Array, tag: int, room: Room) -> int:
    """Find the `most` nearest points at a squared distance under `limit`, and return how many there are.

    A `tag` of 0 or more looks only at its points.
    """
    points, basis, leaves, boxes = tree
    found, squares, sketch, lanes, nodes, gaps = room
    for axis in range(len(sketch)):
        along = query[axis] if len(basis) == 1 else np.float32(0)
        for column in range(len(query) if len(basis) > 1 else 0):
            along += (query[column] - basis[0, column]) * basis[axis + 1, column]
        sketch[axis] = along

    first_leaf, bound, count, full = len(boxes) // 2, np.float32(limit), int64(0), most
    nodes[0], gaps[0], depth = 1, 0, 1
    while depth:
        depth -= 1
        node = int64(nodes[depth])
        if gaps[depth] >= bound:
            continue
        if node < first_leaf:
            left, right = _to_box(boxes, 2 * node, sketch), _to_box(boxes, 2 * node + 1, sketch)
            nodes[depth], gaps[depth] = 2 * node + (left <= right), max(left, right)
            nodes[depth + 1], gaps[depth + 1] = 2 * node + (left > right), min(left, right)
            depth += 2
            continue
        if not _measure(leaves, node - first_leaf, sketch, bound, lanes):
            continue
        start, earlier = (node - first_leaf) * _LEAF, count
        for lane in range(len(lanes)):  # with no branch to mispredict
            found[np.uint64(count)], squares[np.uint64(count)] = start + lane, lanes[lane]
            count += lanes[lane] < bound
        if tag >= 0 or len(basis) > 1:
            passed, count = count, earlier
            for i in range(earlier, passed):
                point, square = found[i], squares[i]
                if len(basis) > 1:
                    square = _squared_distance(points, point, query)
                found[count], squares[count] = point, square
                count += (square < bound) & ((tag < 0) | (tags[point] == tag))
        if count >= full:
            bound, count, full = _keep_nearest(found, squares, count, most), most, most + most // 2 + 1
    if count > most:
        _keep_nearest(found, squares, count, most)
    return min(count, most)


@helper
def _to_box(boxes: Array, node: int, sketch: Array) -> np.float32:
    total, row = np.float32(0), np.uint64(node)
    for axis in range(len(sketch)):
        below, above = boxes[row, 0, axis] - sketch[axis], sketch[axis] - boxes[row, 1, axis]
        gap = below if below > above else above
        total += gap * gap if gap > 0 else np.float32(0)
    return total


@helper
def _measure(leaves: Array, leaf: int, sketch: Array, bound: np.float32, lanes: Array) -> bool:
    """Fill `lanes`, two axes at a time, for as long as any of them is under `bound`."""
    row, last = np.uint64(leaf), len(sketch) - 1
    for axis in range(0, len(sketch), 2):
        one, other = np.uint64(axis), np.uint64(min(axis + 1, last))
        x, y, kept, second = sketch[one], sketch[other], axis > 0, np.float32(axis < last)
        near = np.bool_(False)
        for lane in range(len(lanes)):
            dx, dy = leaves[row, one, lane] - x, second * (leaves[row, other, lane] - y)
            square = (lanes[lane] if kept else np.float32(0)) + dx * dx + dy * dy
            lanes[lane] = square
            near |= square < bound
        if not near:
            return False
    return True


@helper
def _squared_distance(points: Array, row: int, query: Array) -> np.float32:
    total = np.float32(0)
    for axis in range(len(query)):
        gap = points[row, axis] - query[axis]
        total += gap * gap
    return total


@helper
def _keep_nearest(found: Array, squares: Array, count: int, most: int) -> np.float32:
    """Move the `most` nearest to the front, and return a squared distance that none of them exceeds.

    It is found by bisection, since counting vectorises and sorting does not.
    """
    low, high, within = np.float32(0), np.float32(0), count
    for i in range(count):
        high = squares[i] if squares[i] > high else high
    while within > most:
        middle = low + (high - low) * np.float32(0.5)
        if middle <= low or middle >= high:
            break
        under = _count_within(squares, count, middle)
        if under < most:
            low = middle
        else:
            high, within = middle, under
    if within > most and _count_within(squares, count, low) >= most:
        high, within = low, _count_within(squares, count, low)
    kept, surplus = np.uint64(0), within - most
    for i in range(count):
        found[kept], squares[kept] = found[i], squares[i]
        if surplus and squares[i] == high:  # a tie
            surplus -= 1
        else:
            kept += np.uint64(squares[i] <= high)
    return high


@helper
def _count_within(squares: Array, count: int, bound: np.float32) -> int:
    within = np.int32(0)
    for i in range(count):
        within = np.int32(within + (squares[i] <= bound))
    return int(within)
