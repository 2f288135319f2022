"""A slalom that harms its worker, for the tests of spreading. Every reset is logged in the folder `log`."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from surefoot.tasks.slalom.env import Slalom

ID = "fragile:Fragile-v0"


class Fragile(Slalom):
    """On the seeds `at`: `crash` always, be `killed` once, `wait` for a file, or `hang` in native code."""

    def __init__(self, log, at=None, does=None, **slalom):
        super().__init__(**slalom)
        self._log, self._at, self._does = Path(log), at, does

    def reset(self, *, seed=None, options=None):
        if os.environ.get("SUREFOOT_WORKER"):
            first = not any(self._log.glob(f"{seed}-*"))
            (self._log / f"{seed}-{os.getpid()}").touch()
            if self._at == "all" or seed in np.ravel(self._at):
                self._harm(first)
        return super().reset(seed=seed)

    def _harm(self, first):
        if self._does == "crash":
            os._exit(3)
        if self._does == "killed" and first:
            os.kill(os.getpid(), signal.SIGKILL)
        while self._does == "wait" and not (self._log / "go").exists():
            time.sleep(0.02)
        if self._does == "hang":
            helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
            (self._log / f"helper-{helper.pid}").touch()
            ctypes.PyDLL(None).sleep(100)


def threads(_):
    import numba
    import threadpoolctl
    import torch

    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return {torch.get_num_threads(), numba.get_num_threads(), *pools}


def gpu(_):
    return os.environ["CUDA_VISIBLE_DEVICES"]


def policy(observation):
    return np.tile(-np.sin(observation), (8, 1))


gym.register("Fragile-v0", Fragile, max_episode_steps=235)
