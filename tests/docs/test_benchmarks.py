"""The speed benchmark still runs, here on its cheapest rows. Its figures are not judged."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_rows_run_beside_their_peers():
    rows = ["job-serve", "kernel-draws", "kernel-draws-loop", "neighbours"]
    line, root = [sys.executable, "-m", "benchmarks.speed", "--quick", *rows], Path(__file__).parents[2]
    printed = subprocess.run(line, cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout
    table = [line.split(" | ") for line in printed.splitlines() if line.startswith("| `")]
    assert [cells[0].strip("| `") for cells in table] == rows
    assert all(float(cells[9].removesuffix("×")) > 0 for cells in table)
