import subprocess
import sys

import pytest


@pytest.mark.parametrize("words", [[], ["rollout"]])
def test_help_imports_no_heavy_library(words):
    line = [sys.executable, "-X", "importtime", "-m", "surefoot", *words, "--help"]
    log = subprocess.run(line, check=True, capture_output=True, text=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numba", "transformers"}
