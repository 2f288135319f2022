"""The speed benchmarks still run. Their figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_every_row_runs():
    def run(*arguments):
        line = [sys.executable, "-m", "benchmarks.speed", *arguments]
        root = Path(__file__).parents[2]
        return subprocess.run(line, cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout

    listed = [line.partition(":")[0] for line in run("--list").splitlines()]
    measured = [line.split("`")[1] for line in run("--quick").splitlines() if line.startswith("| `")]
    assert listed
    assert measured == listed
