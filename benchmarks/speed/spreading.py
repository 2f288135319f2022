"""What an episode costs on each engine, and how much of that falls on the run's own process."""

import os
import pickle
import time
from contextlib import ExitStack

from . import Done, Row, public_data, scratch

PUSHT = "gym_pusht:gym_pusht/PushT-v0"
ENGINES = {
    "One process": (1, False),
    "Ray, two nodes": ("ray", False),
    "Ray, resumable": ("ray", True),
    "Ray client": ("client", False),
}


def slalom(engine):
    import surefoot

    agent = surefoot.fit(surefoot.record("surefoot/Slalom-v0", 80), head="kernel", horizon=8)
    yield from _rollouts(agent, "surefoot/Slalom-v0", 4000, *engine)


def fit_pusht(_):
    import surefoot

    if not (scratch() / "spreading").exists():
        agent = surefoot.fit(public_data("pusht.zarr"), head="kernel", preset="pusht", horizon=8)
        agent.save(scratch() / "spreading")


def pusht(engine):
    import surefoot

    yield from _rollouts(surefoot.load(scratch() / "spreading"), PUSHT, 50, *engine)


def receiving(_):
    """All that the run's own process does with a block of PushT, apart from Ray's own work."""
    import surefoot
    from surefoot.episodes.journal import Journal

    played = surefoot.rollout(scratch() / "spreading", PUSHT, 25, workers=1).played
    sent, journal = pickle.dumps(played.items), Journal(scratch() / "received")

    def job():
        started, blocks = time.process_time(), 20
        for _ in range(blocks):
            journal.append(pickle.loads(sent), played.schema)
        count = blocks * len(played)
        return Done(count, f"CPU {1e3 * (time.process_time() - started) / count:.3f} ms")

    return job


def _rollouts(agent, name, count, workers, kept):
    import surefoot
    from benchmarks.cluster import two_nodes
    from surefoot.base.resuming import resumable

    env = surefoot.Environment(name)

    def job():
        started = time.process_time()
        with ExitStack() as keeping:
            if kept:
                keeping.enter_context(resumable(scratch() / "spread"))
            played = surefoot.rollout(agent, env, count, workers=workers).played
        own = time.process_time() - started
        size = len(pickle.dumps(played.items[:25])) / 25
        return Done(count, f"the run's own CPU {1e3 * own / count:.3f} ms; {size / 1e3:.1f} kB")

    with ExitStack() as stack:
        if workers != 1:
            nodes = stack.enter_context(two_nodes())
            os.environ.update(nodes.variables)
            import ray

            stack.callback(ray.shutdown)
            workers = nodes.client if workers == "client" else workers
        yield job


ROWS = [
    Row("cluster", "Slalom rollouts, by engine", slalom, ENGINES, unit="episode", repeats=3),
    Row(
        "cluster-pusht",
        "PushT rollouts, by engine",
        pusht,
        {label: ENGINES[label] for label in ("One process", "Ray, resumable")},
        prepare=fit_pusht,
        unit="episode",
        repeats=1,
        needs=("SUREFOOT_TEST_DATA",),
    ),
    Row(
        "cluster-receiving",
        "Unpacking PushT episodes, and keeping them",
        receiving,
        {"Blocks of 25": None},
        prepare=fit_pusht,
        unit="episode",
        repeats=3,
        needs=("SUREFOOT_TEST_DATA",),
    ),
]
