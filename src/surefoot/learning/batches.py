"""Batches that hold every task and role, with weights that undo the rounding of their shares."""

import hashlib
from collections.abc import Sequence

import numpy as np

from surefoot.base.draws import generator
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array


class Batches:
    """Draws with replacement. What is drawn depends only on the strata, the size and the seed."""

    def __init__(self, strata: Sequence[tuple[str, Array, float]], size: int, seed: int) -> None:
        counts = apportion(np.array([share for *_, share in strata]), size)
        self._strata: dict[str, list[tuple[Array, int, np.random.Generator, hashlib._Hash]]] = {}
        weights: dict[str, list[float]] = {}
        for index, ((role, members, share), count) in enumerate(zip(strata, counts.tolist(), strict=True)):
            rng = generator(seed, f"batches {index}" if index else "batches")
            self._strata.setdefault(role, []).append((members, count, rng, hashlib.sha256()))
            weights.setdefault(role, []).extend([share / count] * count)
        self.weights = {role: np.array(values) for role, values in weights.items()}  # of each place

    def draw(self, role: str, updates: int) -> Array:
        """(updates, places) the role's questions in the next batches."""
        parts = []
        for members, count, rng, digest in self._strata.get(role, ()):
            parts.append(members[rng.integers(len(members), size=(updates, count))])
            digest.update(parts[-1].astype("<i8").tobytes())
        return np.hstack([np.empty((updates, 0), np.int64), *parts])

    def digest(self) -> str:
        """A hash of all that has been drawn."""
        digests = (digest.digest() for strata in self._strata.values() for *_, digest in strata)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def apportion(shares: Array, size: int) -> Array:
    """Whole numbers, none below 1, that add up to `size` and come closest to these shares of it."""
    if size < len(shares):
        raise SurefootError(
            f"A batch of {size} questions cannot hold all {len(shares)} tasks and roles. "
            "Raise --batch-questions."
        )
    exact = shares / shares.sum() * size
    counts = np.maximum(exact.astype(int), 1)
    while excess := counts.sum() - size:
        if excess < 0:
            counts[(exact - counts).argmax()] += 1
        else:
            counts[np.where(counts > 1, counts - exact, -np.inf).argmax()] -= 1
    return np.asarray(counts)
