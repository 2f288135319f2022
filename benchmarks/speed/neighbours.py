"""The kernel head's exact neighbour search beside faiss, tuned to the same recall.

Frames are smooth paths through a few latent dimensions, seen through a random network with 5 % noise, as
joint readings and camera embeddings are. Queries come from other paths. Building an index is not timed.
"""

from time import perf_counter

from . import Done, Row, scratch
from ._agents import made

NEIGHBOURS, QUERIES, PATH = 64, 200, 200
RECALL = 0.999  # which counts as exact: rounding swaps a few neighbours


def frames(size):
    """The points and the queries."""
    import numpy as np

    width, latent, count = size
    rng, points = np.random.default_rng(width), np.empty((count + QUERIES * PATH, width), np.float32)
    first = rng.standard_normal((latent, 128), np.float32) / np.float32(latent**0.5)
    second = rng.standard_normal((128, width), np.float32) / 8
    for block in np.split(points, range(50 * PATH, len(points), 50 * PATH)):
        starts, speeds = rng.standard_normal((2, len(block) // PATH, 1, latent), np.float32)
        turns = rng.standard_normal((len(starts), PATH, latent), np.float32).cumsum(axis=1) / 10
        paths = starts + (speeds + turns).cumsum(axis=1) / PATH
        block[:] = np.tanh(paths.reshape(-1, latent) @ first) @ second
        block += 0.17 * (rng.random(block.shape, np.float32) - 0.5)
    return points[:count], points[count + PATH // 2 :: PATH].copy()


def prepare(size):
    import faiss
    import numpy as np

    points, queries = frames(size)
    made(f"truth-{size}.npy", lambda path: np.save(path, faiss.knn(queries, points, NEIGHBOURS)[1]))


def recall(found, size):
    import numpy as np

    return np.mean(
        [np.isin(*pair) for pair in zip(np.load(scratch() / f"truth-{size}.npy"), found, strict=True)]
    )


def ours(size):
    import numpy as np
    from numba import njit

    from surefoot.policies.neighbours import ANYWHERE, build_tree, room_for, search, sketch_basis, tree_order

    @njit
    def nearest(tree, queries, tags, found):
        room = room_for(tree, NEIGHBOURS)
        for row in range(len(queries)):
            for i in range(search(tree, queries[row], ANYWHERE, found.shape[1], tags, tags[0], room)):
                found[row, i] = room.found[i]

    points, queries = frames(size)
    basis = sketch_basis(points)
    order = tree_order(points, basis)
    tree, tags = build_tree(points := points[order], basis), np.full(len(points), -1)
    nearest(tree, queries, tags, found := np.empty((QUERIES, NEIGHBOURS), int))
    done = Done(QUERIES, f"recall {recall(order[found], size):.3f}")
    return lambda: nearest(tree, queries, tags, found) or done


def peer(size):
    """The quicker of a flat search, and inverted lists with the fewest probes that reach the recall."""
    import faiss

    points, queries = frames(size)
    lists = round(len(points) ** 0.5)
    index = faiss.index_factory(points.shape[1], f"IVF{lists},Flat")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 40, 1
    index.train(points)
    index.add(points)
    while recall(index.search(queries, NEIGHBOURS)[1], size) < RECALL and index.nprobe < lists:
        index.nprobe += 1 + index.nprobe // 4

    def tried(name, search):
        started, found = perf_counter(), search()[1]
        return perf_counter() - started, Done(QUERIES, f"{name}, recall {recall(found, size):.3f}"), search

    _, done, search = min(
        tried(f"IVF{lists}, {index.nprobe} probes", lambda: index.search(queries, NEIGHBOURS)),
        tried("flat", lambda: faiss.knn(queries, points, NEIGHBOURS)),
        key=lambda trial: trial[0],
    )
    return lambda: search() and done


SIZES = [(12, 6, 10**4), (12, 6, 10**6), (400, 8, 10**5), (400, 128, 20_000), (400, 8, 10**6)]
ROWS = [
    Row(
        "neighbours",
        f"The {NEIGHBOURS} nearest frames, {QUERIES} queries at once",
        ours,
        {f"{size[2]:,} × {size[0]} ({size[1]} latent)": size for size in SIZES},
        peer,
        "faiss-cpu",
        target=1,
        prepare=prepare,
        unit="query",
        repeats=3,
    )
]
