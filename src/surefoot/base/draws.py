"""Random numbers that depend on an episode's seed and step, and never on its batch or worker."""

import hashlib
import zlib
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from surefoot.base.compiled import compiled, helper
from surefoot.base.errors import SurefootError
from surefoot.base.types import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def check_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise SurefootError(f"A seed must be between 0 and 2^63 (got {seed}).")
    return seed


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A generator that shares nothing with those of other seeds or purposes."""
    return np.random.default_rng([check_seed(seed), zlib.crc32(purpose.encode())])


def episode_seeds(seed: int, purpose: str, count: int) -> Array:
    """Consecutive seeds from a random start, so that recording, training and testing never share one."""
    if count < 1:
        raise SurefootError(f"The number of episodes must be at least 1 (got {count}).")
    return generator(seed, purpose).integers(2**32 - 2**24) + np.arange(count)


def named_seed(seed: int, name: str) -> int:
    """The seed of one named episode, whichever others are played with it."""
    return int.from_bytes(hashlib.sha256(f"{check_seed(seed)} {name}".encode()).digest()[:8]) >> 1


class Draws(NamedTuple):
    """One SplitMix64 stream per row (Steele, Lea and Flood, 2014), computed for all rows at once."""

    keys: Array  # (B,) uint64

    @classmethod
    def at(cls, seeds: Array, step: int | Array) -> "Draws":
        keys = seeds.astype(np.uint64)
        _key(keys, np.array(step, np.uint64, ndmin=1))
        return cls(keys)

    def uniform(self, purpose: str, *shape: int) -> Array:
        """(B, *shape) numbers strictly between 0 and 1."""
        numbers = np.empty((len(self.keys), *shape))
        _fill(numbers.ravel(), self.keys, zlib.crc32(purpose.encode()))
        return numbers

    def normal(self, purpose: str, *shape: int) -> Array:
        return np.asarray(ndtri(self.uniform(purpose, *shape)), np.float32)


@compiled
def _key(seeds: Array, steps: Array) -> None:
    """Turn seeds into keys, given one step for all or one for each."""
    for row in range(len(seeds)):
        seeds[row] = _mix(_mix(seeds[row] + _GOLDEN) + steps[row if len(steps) > 1 else 0])


@compiled
def _fill(numbers: Array, keys: Array, purpose: int) -> None:
    for row in range(len(keys)):
        state, count = _mix(keys[row] ^ np.uint64(purpose)), len(numbers) // len(keys)
        for i in range(row * count, (row + 1) * count):
            state += _GOLDEN
            numbers[i] = (np.int64(_mix(state) >> np.uint64(12)) + 0.5) / 2.0**52


@helper
def _mix(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
