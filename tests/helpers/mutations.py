"""Hypothesis strategies that damage a sound file a little, so that a parser gets far before it fails."""

import copy

from hypothesis import strategies as st

_EDGES = [
    0,
    1,
    -1,
    2**31,
    2**63,
    2**64 - 1,
    10**30,
    0.5,
    1e-320,
    3e38,
    1e308,
    float("nan"),
    float("inf"),
    "",
    ".",
    "/",
]
_LEAVES = st.sampled_from([None, True, *_EDGES]) | st.integers(-3, 20) | st.text(max_size=4)
VALUES = st.recursive(
    _LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def spliced(draw, sound, tokens=()):
    """Bytes with a few stretches replaced by others, or by tokens of their format."""
    pieces = st.binary(max_size=3) | st.sampled_from([b"", *(token.encode() for token in tokens)])
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(sound)))
        sound = sound[:start] + draw(pieces) + sound[start + draw(st.sampled_from([0, 1, 2, 3, 9])) :]
    return sound


@st.composite
def edited(draw, sound, values=VALUES):
    """Nested dictionaries and lists with one or two values replaced or removed."""
    damaged = copy.deepcopy(sound)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(damaged)):
            parent, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 4)):
                parent[key] = draw(values)
            else:
                del parent[key]
    return damaged


def _places(tree):
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    for key in keys:
        yield tree, key
        yield from _places(tree[key])
