"""What the user has allowed to be imported or called on this machine, though a stored file names it."""

import hashlib
from pathlib import Path

from platformdirs import user_config_path


def trust(name: str) -> None:
    if not (note := _note(name)).exists():
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(name, encoding="utf-8")


def is_trusted(name: str) -> bool:
    return _note(name).exists()


def _note(name: str) -> Path:
    return user_config_path("surefoot") / "trusted" / hashlib.sha256(name.encode()).hexdigest()
