"""What the names of columns say. Recordings, robots and environments each spell them in their own way."""

import re
from collections.abc import Sequence

_ROLE = re.compile(r"^((obs|observations?|actions?)[._])+")
_STATE = re.compile(r"^(environment_)?state[._]")
_BRACKETED = re.compile(r"(.*)\[(.*)\]")


def bare(name: str) -> str:
    """In lower case, with dots for slashes, and without `observation.` or `action.` in front."""
    return _ROLE.sub("", name.strip().lower().replace("/", "."))


def joint(name: str) -> str:
    """What a column measures or commands, whichever feature holds it.

    `observation.state[elbow.pos]`, `action_elbow`, `main_elbow` and `observation.elbow.pos[0]` give `elbow`.
    """
    name = bare(name)
    if found := _BRACKETED.fullmatch(name):
        name = found[1] if found[2] == "0" else name if found[2].isdecimal() else found[2]
    return _STATE.sub("", name).removeprefix("main_").removesuffix(".pos")


def are_named(names: Sequence[str]) -> bool:
    """Whether they say more than each one's place in a single vector."""
    return len({re.sub(r"\d+", "", bare(name)) for name in names}) > 1


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:14]) + (len(names) > 14) * ", …"
