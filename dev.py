"""Run a command in the pinned development environment, which is set up on first use.

python3 dev.py surefoot demo
python3 dev.py pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def set_up() -> None:
    """Install the project and its pins, unless they are as they were at the last install."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists():
        return
    print("Setting up .venv. This takes a few minutes, once.", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    install = [PROGRAMS / "python", "-m", "pip", "install", "-q", "-c", "constraints.txt"]
    # The tests drive `serve` with openpi's own client, which pins NumPy 1 but runs on 2.
    for wanted in (["-e", ".[dev]"], ["--no-deps", "openpi-client"]):
        if subprocess.run([*install, *wanted], cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit("The installation failed: see pip's message above.")
    for old in VENV.glob("installed-*"):
        old.unlink()
    stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Surefoot needs Python 3.11 or later.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    sys.exit(subprocess.run([PROGRAMS / sys.argv[1], *sys.argv[2:]]).returncode)
