"""Many robots on one `surefoot serve` for a long time: does its memory stay flat?"""

import asyncio
import re
import subprocess
import sys
from itertools import count
from tempfile import TemporaryDirectory
from time import perf_counter

import gymnasium as gym
import numpy as np
import psutil
import typer
from common import SLALOM, print_table
from websockets.asyncio.client import connect

import surefoot
from surefoot.base import wire

HORIZON = 8
PICTURE = np.zeros((224, 224, 3), np.uint8)  # unused, but it gives a request a robot's size


def save_agent(folder):
    """A kernel head with a forecaster, so that both Numba and PyTorch run on every request."""
    player = surefoot.fit(surefoot.record(SLALOM, 80, workers=1), head="kernel", horizon=HORIZON)
    played = surefoot.rollout(player, surefoot.Environment(SLALOM, {"gust": 0.1}), 60, workers=1).played
    surefoot.attach(player, surefoot.train(played, steps=20, device="cpu").critic).save(folder)


async def episode(connection, env, seed, rate, seconds):
    observation, _ = env.reset(seed=seed)
    while True:
        started = perf_counter()
        await connection.send(wire.pack({"state": observation, "image": PICTURE}))
        actions = wire.unpack(await connection.recv())["actions"]  # an error is text, and raises here
        seconds.append(perf_counter() - started)
        await asyncio.sleep(started + len(actions) / rate - perf_counter())
        for action in actions:
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                return


async def robot(address, number, rate, seconds):
    """Every other robot connects anew for each episode."""
    env, seeds = gym.make(SLALOM), count(number * 10**6)
    await asyncio.sleep(np.random.default_rng(number).uniform(0, HORIZON / rate))
    while True:
        async with connect(address, proxy=None) as connection:
            await connection.recv()
            for seed in seeds:
                await episode(connection, env, seed, rate, seconds)
                if number % 2:
                    break


async def soak(address, server, clients, minutes, rate):
    """A row for each tenth of the time."""
    rows, seconds = [], []
    async with asyncio.TaskGroup() as group:
        robots = [group.create_task(robot(address, number, rate, seconds)) for number in range(clients)]
        for tenth in range(1, 11):
            seconds.clear()
            spent = sum(server.cpu_times()[:2])
            await asyncio.sleep(6 * minutes)
            memory, cpu = server.memory_info().rss / 1e6, sum(server.cpu_times()[:2]) - spent
            median, slow = 1000 * np.percentile(seconds, [50, 99])
            figures = (
                f"{memory:.1f}",
                server.num_fds(),
                f"{1000 * cpu / len(seconds):.1f}",
                f"{median:.1f}, {slow:.0f}",
            )
            rows.append((f"{tenth * minutes / 10:g}", len(seconds), *figures))
        for task in robots:
            task.cancel()
    return rows


def main(clients: int = 50, minutes: float = 10, rate: float = 10):
    """Each client plays the slalom at RATE steps a second. Any request that fails stops the run."""
    with TemporaryDirectory() as folder:
        save_agent(folder)
        words = [sys.executable, "-m", "surefoot", "serve", folder, "--port", "0"]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"ws://\S+", server.stderr.readline())[0]
                rows = asyncio.run(soak(address, psutil.Process(server.pid), clients, minutes, rate))
            finally:
                server.terminate()
    headings = (
        "Minute",
        "Requests",
        "Server's MB",
        "Open files",
        "CPU ms a request",
        "Round trip ms: median, 99 %",
    )
    print_table(f"{clients} clients at {rate:g} steps a second", headings, rows)


if __name__ == "__main__":
    typer.run(main)
