"""The real openpi-client drives PushT through `serve`, beside the same agent in process."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import typer
from common import PUSHT, print_table
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy

import surefoot
from surefoot.base.draws import episode_seeds
from surefoot.base.statistics import difference, wilson


def exact(seed, seen):
    return {"seed": seed, "step": len(seen) - 1, "previous": seen[-2:][0]}


def standing_still(seed, seen):
    return {"previous": seen[-1]}


def interpolated(seed, seen, horizon=4):
    """Only the pusher's earlier place is read, so the block's angle needs no wrapping."""
    return {"previous": seen[-1] - (seen[-1] - seen[-1 - horizon :][0]) / horizon}


@dataclass
class Client:
    name: str
    broker: bool = False
    reconnects: bool = False
    every_step: bool = False
    keys: Callable = lambda seed, seen: {}


CLIENTS = [
    Client("Stock: every row, one connection"),
    Client("Stock: `ActionChunkBroker`, a connection an episode", broker=True, reconnects=True),
    Client("Stock: `ActionChunkBroker`, one connection, `--every-step`", broker=True, every_step=True),
    Client("With `seed`, `step` and `previous`", keys=exact),
]
ALTERNATIVES = [  # optional keys override the server's estimates, and so stand in for simpler servers
    CLIENTS[0],
    Client("`previous` interpolated", keys=interpolated),
    Client("`previous` taken as the present", keys=standing_still),
    Client("Resets never noticed", keys=lambda seed, seen: {"reset": False}),
]


class Watched(WebsocketClientPolicy):
    """The stock client, noting the step that the server took each request for."""

    def __init__(self, port, steps):
        super().__init__("127.0.0.1", port)
        self.steps = steps

    def infer(self, obs):
        reply = super().infer(obs)
        self.steps.append(reply["step"])
        return reply


def episode(env, policy, client, seed):
    """Whether it succeeded."""
    seen, rows = [env.reset(seed=seed)[0]], []
    policy.reset()
    while True:
        rows = rows or list(
            np.atleast_2d(policy.infer({"state": seen[-1], **client.keys(seed, seen)})["actions"])
        )
        observation, _, terminated, truncated, info = env.step(rows.pop(0))
        seen.append(observation)
        if terminated or truncated:
            return info["is_success"]


def play(agent, client, seeds):
    env, policy, succeeded, counted = gym.make(PUSHT), None, [], 0
    with surefoot.serve(agent, port=0, every_step=client.every_step) as server:
        horizon, steps = server.metadata["action_horizon"], []
        for seed in seeds.tolist():
            if policy is None or client.reconnects:
                connection = Watched(server.port, steps)
                policy = ActionChunkBroker(connection, horizon) if client.broker else connection
            succeeded.append(episode(env, policy, client, seed))
            counted += steps == list(range(0, horizon * len(steps), horizon))
            steps.clear()
            if client.reconnects:
                connection._ws.close()  # the client has no public way to hang up
    return np.array(succeeded), counted


def rate(succeeded):
    low, high = wilson(succeeded.sum(), len(succeeded))
    return f"{100 * succeeded.mean():.1f} ({100 * low:.1f}–{100 * high:.1f})"


def main(agent: Path, episodes: int = 200, seed: int = 0, alternatives: bool = False, clients: int = 4):
    """AGENT was fitted with --preset pusht. --clients plays only the first so many."""
    loaded, seeds = surefoot.load(agent), episode_seeds(seed, "rollout", episodes)
    own = surefoot.rollout(loaded, PUSHT, episodes, keep_candidates=False, seed=seed, workers=1).succeeded

    def rows():
        yield "In process: `rollout`", rate(own), "", ""
        for client in (ALTERNATIVES if alternatives else CLIENTS)[:clients]:
            succeeded, counted = play(loaded, client, seeds)
            low, high = difference(succeeded, own, paired=True)
            lead = f"{100 * (succeeded.mean() - own.mean()):+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
            typer.echo(f"{client.name}: {rate(succeeded)}, {lead}, {counted}", err=True)
            yield client.name, rate(succeeded), lead, counted

    headings = ("Client", "Success %", "Less in process", "Counted right")
    print_table(f"{episodes} episodes (95 % intervals)", headings, rows())


if __name__ == "__main__":
    typer.run(main)
