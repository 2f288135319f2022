"""The kernel head beside SciPy: a batch of draws, one decision, and the whole slalom sweep."""

from . import Done, Row, public_data
from ._agents import BANDWIDTH, DATA, SLALOM, bench_agent, bench_data, pusht_agent

PLANTS = [(0, 1), (0.05, 1), (0.08, 1), (0.05, 0.95), (0.05, 0.85), (0, 0.85)]  # gust, gain
HORIZONS = [1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40]
STEPS = 12


class ScipyHead:
    """The bench's head: draw route A or B by mass, and average its plans."""

    def __init__(self):
        import numpy as np
        from scipy.spatial import cKDTree

        import surefoot

        data = surefoot.read(bench_data())
        self.points, self.rng = data.observations.astype(float), np.random.default_rng(0)
        self.tree, self.plans = cKDTree(self.points), np.concatenate([episode.plans for episode in data])
        self.is_b = np.array([episode.route == "B" for episode in data])[data.owners]

    def table(self, steps):
        return self.plans[:, :steps].reshape(len(self.plans), -1).copy()

    def one(self, query, table):
        import numpy as np

        near = np.array(self.tree.query_ball_point(query, 3 * BANDWIDTH, return_sorted=False))
        if not len(near):
            return table[self.tree.query(query)[1]]
        offsets, is_b = self.points.take(near, axis=0) - query, self.is_b[near]
        weights = np.exp(np.einsum("ij,ij->i", offsets, offsets) / (-2 * BANDWIDTH**2))
        weights *= is_b == (self.rng.random() * weights.sum() < weights @ is_b)
        return weights @ table.take(near, axis=0) / weights.sum()

    def many(self, queries, table):
        """As one sparse product, which is several times quicker than a loop over `one`."""
        import numpy as np
        from scipy.spatial import cKDTree

        pairs = cKDTree(queries).sparse_distance_matrix(self.tree, 3 * BANDWIDTH, output_type="coo_matrix")
        weights, is_b = np.exp(pairs.data**2 / (-2 * BANDWIDTH**2)), self.is_b[pairs.col]
        masses = np.bincount(2 * pairs.row + is_b, weights, 2 * len(queries)).reshape(-1, 2)
        drawn = self.rng.random(len(queries)) * masses.sum(axis=1) < masses[:, 1]
        pairs.data = (weights * (is_b == drawn[pairs.row])).astype(np.float32)
        return pairs @ table / np.where(drawn, masses[:, 1], masses[:, 0])[:, None]


def visited(count):
    """States that the bench's agent meets, in no order."""
    import numpy as np

    import surefoot

    seen = surefoot.rollout(bench_agent(), SLALOM, 100, workers=1).played.observations
    return np.random.default_rng(0).permutation(seen)[:count]


def our_draws(count):
    import numpy as np

    import surefoot
    from surefoot.base.draws import Draws
    from surefoot.policies.policy import Request

    head, queries = surefoot.load(bench_agent()).policy, visited(count)

    def job():
        head.propose({"state": queries}, Request(1, STEPS), Draws.at(np.arange(count), 0))
        return Done(count)

    return job


def scipy_draws(count):
    head, queries = ScipyHead(), visited(count)
    table = head.table(STEPS)

    def job():
        for start in range(0, count, 200):  # larger blocks fall out of the cache
            head.many(queries[start : start + 200], table)
        return Done(count)

    return job


def scipy_draws_in_turn(count):
    head, queries = ScipyHead(), visited(count)
    table = head.table(STEPS)
    return lambda: Done(len([head.one(query, table) for query in queries]))


def near_pusht():
    """Recorded states, each moved by a few pixels."""
    import numpy as np

    import surefoot

    rng, seen = np.random.default_rng(0), surefoot.read(public_data("pusht.zarr")).observations
    return list(rng.permutation(seen)[:2000] + rng.normal(0, [3, 3, 3, 3, 0.03], (2000, 5)))


def prepare_act(episodes):
    pusht_agent("kernel", episodes)


def our_act(episodes):
    import surefoot

    agent, observations = surefoot.load(pusht_agent("kernel", episodes)), near_pusht()
    agent.reset(seed=0)

    def job():
        for observation in observations:
            agent.act(observation)
        return Done(len(observations))

    return job


def scipy_act(episodes):
    """The same points, widths and number of neighbours, with no routes and no checks."""
    import math

    import numpy as np
    from scipy.spatial import cKDTree

    import surefoot

    head, observations = surefoot.load(pusht_agent("kernel", episodes)).policy, near_pusht()
    stored, widths, count = head.weights(), head.widths, head.settings.neighbours
    tree, commands = cKDTree(stored["points"]), stored["commands"][stored["starts"]]

    def act(observation):
        *places, angle = observation.tolist()
        distances, near = tree.query(np.array([*places, math.sin(angle), math.cos(angle)]) / widths, count)
        weights = np.exp((distances[0] ** 2 - distances**2) / 2)
        return weights @ commands[near] / weights.sum()

    def job():
        for observation in observations:
            act(observation)
        return Done(len(observations))

    return job


def our_sweep(size):
    import numpy as np

    import surefoot

    agent, (plants, courses, _) = surefoot.load(bench_agent()), size
    surefoot.rollout(agent, SLALOM, 1)

    def job():
        envs = [surefoot.Environment(SLALOM, {"gust": gust, "gain": gain}) for gust, gain in plants]
        rows = [row for env in envs for row in surefoot.sweep(agent, env, courses, HORIZONS, workers=1).rows]
        return Done(len(rows) * courses, f"{np.mean([row.success_rate for row in rows]):.0%} succeed")

    return job


def scipy_sweep(size):
    """It plays a few courses of every cell, since its time a course does not depend on their number."""
    import itertools

    import gymnasium as gym
    import numpy as np

    head, (plants, _, courses), seeds = ScipyHead(), size, itertools.count()
    tables = [head.table(horizon) for horizon in HORIZONS]
    warm = gym.make(SLALOM, disable_env_checker=True)
    warm.step(0 * warm.reset(seed=0)[0])

    def course(env, table):
        observation, _ = env.reset(seed=next(seeds))
        while True:
            for command in head.one(observation, table).reshape(-1, 2):
                observation, _, terminated, truncated, info = env.step(command)
                if terminated or truncated:
                    return info["is_success"]

    def job():
        envs = [gym.make(SLALOM, gust=gust, gain=gain, disable_env_checker=True) for gust, gain in plants]
        won = [course(env, table) for env in envs for table in tables for _ in range(courses)]
        return Done(len(won), f"{np.mean(won):.0%} succeed")

    return job


def lab_rollout(setting):
    import surefoot

    agent, env, (executor, horizon) = surefoot.load(bench_agent()), surefoot.Environment(SLALOM), setting
    how = {"executor": executor, "horizon": horizon, "keep_candidates": False, "workers": 1}
    return lambda: surefoot.rollout(agent, env, 200, **how)


ROWS = [
    Row(
        "kernel-draws",
        f"Kernel head, draws of {STEPS} steps, slalom bench",
        our_draws,
        {"200 draws": 200, "10,000 draws": 10_000},
        scipy_draws,
        "cKDTree and NumPy, batched",
        target=10,
        prepare=bench_agent,
        unit="draw",
        repeats=9,
    ),
    Row(
        "kernel-draws-loop",
        f"Kernel head, draws of {STEPS} steps, slalom bench",
        our_draws,
        {"1,000 draws": 1000},
        scipy_draws_in_turn,
        "cKDTree and NumPy, a query at a time",
        prepare=bench_agent,
        unit="draw",
    ),
    Row(
        "kernel-act",
        "One `agent.act` that decides, kernel head, PushT",
        our_act,
        {"20 episodes": 20, "206 episodes": None},
        scipy_act,
        "A bare cKDTree query and average",
        target=1,
        prepare=prepare_act,
        unit="call",
        repeats=9,
        needs=DATA,
    ),
    Row(
        "slalom-sweep",
        "The slalom sweep, 13 horizons",
        our_sweep,
        {"1 plant, 200 courses": (PLANTS[1:2], 200, 4), "6 plants, 200 courses": (PLANTS, 200, 2)},
        scipy_sweep,
        "A per-course Gymnasium loop with the SciPy head",
        target=50,
        prepare=bench_agent,
        unit="course",
        repeats=3,
        warm_up=False,
    ),
    Row(
        "slalom-rollout",
        "200 slalom courses, bench agent",
        lab_rollout,
        {f"{x}, H = {h}": (x, h) for x, h in [("commit", 12), ("commit", 1), ("track", 1), ("adaptive", 40)]},
        prepare=bench_agent,
        repeats=3,
    ),
]
