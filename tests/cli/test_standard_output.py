"""Standard output holds the answer alone, whoever else prints, and whenever."""

import json
import os
import subprocess
import sys

import pytest

NOISY = """
import atexit, ctypes, os, subprocess, sys
import gymnasium as gym
from surefoot.tasks.slalom.env import Slalom

os.write(1, b"a banner\\n")
ctypes.CDLL(None).puts(b"buffered by C")
print("around the redirection", file=sys.__stdout__)
atexit.register(print, "goodbye from Python")
atexit.register(os.write, 1, b"goodbye from C\\n")

class Noisy(Slalom):
    def reset(self, **options):
        subprocess.run(["echo", "a child"], check=True)
        return super().reset(**options)

gym.register("Noisy-v0", Noisy, max_episode_steps=235)
"""
NOISES = "a banner", "buffered by C", "around the redirection", "from Python", "from C", "a child"


@pytest.mark.skipif(sys.platform == "win32", reason="it prints through the C library of a Unix")
@pytest.mark.parametrize("workers", ["1", "2"])
def test_what_a_simulator_prints_goes_to_standard_error(workers, agent, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    agent.save(tmp_path / "agent")
    words = "rollout", "agent", "--env", "noisy:Noisy-v0", "--episodes", "26", "--workers", workers, "--json"
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run(
        [sys.executable, "-m", "surefoot", *words], cwd=tmp_path, env=buffered, capture_output=True, text=True
    )
    assert json.loads(result.stdout)["episodes"] == 26
    assert all(noise in result.stderr for noise in NOISES)
