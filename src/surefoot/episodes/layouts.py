"""Whether episodes that were recorded at different times can be read as one recording."""

import re
from collections.abc import Sequence
from dataclasses import replace

from surefoot.episodes.model import Episode, Schema

_ROLE = re.compile(r"^(observations?|obs|actions?)(?![a-z])")
_SAME_RATE = 0.01


def difference(new: Schema, old: Schema) -> str | None:
    """What keeps the two apart, if anything does. The order of named columns does not."""
    for role, own, others in (
        ("observation", new.observation_names, old.observation_names),
        ("action", new.action_names, old.action_names),
    ):
        if _places(own, others) is None:
            added, lost = (
                ", ".join(name for name in one if name not in other)
                for one, other in ((own, others), (others, own))
            )
            changes = [f"{word} {names:.200}" for word, names in (("adds", added), ("lacks", lost)) if names]
            return f"the {role} {' and '.join(changes) or 'has other columns'}"
    if new.cameras != old.cameras:
        return "the cameras or their encoders differ"
    if new.fps and old.fps and abs(new.fps / old.fps - 1) > _SAME_RATE:
        return f"the rate is {new.fps:g} Hz, not {old.fps:g}"
    return None


def shared(schemas: Sequence[Schema]) -> Schema:
    """One for those with no difference: the first that names its columns, with the rate if any knows it."""
    observed = min((schema.observation_names for schema in schemas), key=_vagueness)
    acting = min(schemas, key=lambda schema: _vagueness(schema.action_names))
    return acting.but(observation_names=observed, fps=next((s.fps for s in schemas if s.fps), None))


def reordered(episode: Episode, own: Schema, wanted: Schema) -> Episode:
    """With its columns in the order of a schema that has no difference from its own."""
    seen = _places(own.observation_names, wanted.observation_names)
    sent = _places(own.action_names, wanted.action_names)
    assert seen is not None
    assert sent is not None
    if seen == sorted(seen) and sent == sorted(sent):
        return episode
    decisions = episode.decisions
    return replace(
        episode,
        observations=episode.observations[:, seen],
        actions=episode.actions[:, sent],
        plans=None if episode.plans is None else episode.plans[..., sent],
        decisions=decisions and replace(decisions, candidates=decisions.candidates[..., sent]),
    )


def _places(own: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where each wanted column is. Those that one side only numbers go by their position."""
    if len(own) != len(wanted):
        return None
    if own == wanted:
        return list(range(len(own)))
    places, keys = {_key(name): i for i, name in enumerate(own)}, [_key(name) for name in wanted]
    if len(places) == len(own) and set(places) == set(keys):
        return [places[key] for key in keys]
    alike = all(
        _key(one) == _key(other) or _numbers(one, other) or _numbers(other, one)
        for one, other in zip(own, wanted, strict=True)
    )
    return list(range(len(own))) if alike else None


def _key(name: str) -> str:
    """`observation.x[0]` and `observation_x` are one name."""
    return " ".join(re.findall(r"[^\W_]+", _ROLE.sub("", name.lower().removesuffix("[0]"))))


def _numbers(name: str, other: str) -> bool:
    """Whether `name` is only a place in the whole vector, or in the feature that `other` belongs to."""
    feature, place = re.fullmatch(r"(.*?)(\[\d+\])?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    return bool(place) and (not _key(feature) or _key(other.partition("[")[0]) == _key(feature))


def _vagueness(names: Sequence[str]) -> int:
    """0 for names, 1 for places in named features, and 2 for places alone."""
    if all(re.fullmatch(r"\d*", _key(name)) for name in names):
        return 2
    return int(all(re.search(r"\[\d+\]$", name) for name in names))
