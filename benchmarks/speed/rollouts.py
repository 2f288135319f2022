"""PushT rollouts beside the bare simulator, which is sent the very commands that the agent gives."""

from functools import partial

from . import Done, Row, scratch
from ._agents import DATA, PUSHT, made, pusht_agent

REPLAYED = 25  # episodes that the bare simulator plays: its time a step does not depend on their number


def prepare(size):
    import surefoot

    def make(path):
        surefoot.write(surefoot.rollout(pusht_agent("flow"), PUSHT, min(size, REPLAYED)).played, path)

    made(f"pusht-played-{min(size, REPLAYED)}", make)


def ours(workers, size):
    """With two workers, the time to start them counts."""
    import surefoot

    agent, env = surefoot.load(pusht_agent("flow")), surefoot.Environment(PUSHT)
    surefoot.rollout(agent, surefoot.Environment(PUSHT, deadline=5), 1)
    return lambda: Done(surefoot.rollout(agent, env, size, workers=workers).played.frames)


def bare(size):
    import gymnasium as gym

    import surefoot

    played = surefoot.read(scratch() / f"pusht-played-{min(size, REPLAYED)}")
    env = gym.make(PUSHT, disable_env_checker=True)

    def job():
        for episode in played:
            env.reset(seed=episode.seed)
            for command in episode.actions:
                env.step(command)
        return Done(played.frames)

    return job


ROWS = [
    Row(
        f"pusht-{name}",
        f"PushT rollouts, flow head, {name.replace('-', ' ')}",
        partial(ours, workers),
        {f"{size} episodes": size for size in sizes},
        bare,
        "The bare simulator on one core",
        target=target,
        prepare=prepare,
        unit="step",
        repeats=repeats,
        warm_up=False,
        needs=DATA,
    )
    for name, workers, sizes, target, repeats in [
        ("one-worker", 1, (5, 25), 0.85, 2),
        ("two-workers", 2, (50, 300), 1.6, 1),
    ]
]
