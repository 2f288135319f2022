"""Two small tasks, unlike the slalom and PushT in size and units, on which the defaults are checked."""

import gymnasium as gym
import numpy as np

import surefoot


class Ferry(gym.Env):
    """Bring a ferry round a rock and alongside a berth, which is somewhere new each time.

    It observes its place (m), its velocity (m/s) and the berth's place, and commands a thrust (kN). It fails
    by striking the rock or the quay.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (6,))
    action_space = gym.spaces.Box(-400, 400, (2,))
    ROCK, RADIUS, TONNES, SECONDS = np.array([0.0, 150.0]), 30, 1000, 2

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.velocity = np.array([self.np_random.uniform(-25, 25), 0]), np.zeros(2)
        self.berth = np.array([self.np_random.uniform(-40, 40), 300])
        return self.seen(), {}

    def step(self, action):
        squall = self.np_random.normal(0, 45, 2)
        self.velocity += self.SECONDS * (
            (np.clip(action, -400, 400) + squall) / self.TONNES - 0.04 * self.velocity
        )
        self.place = self.place + self.SECONDS * self.velocity
        berthed = bool(np.hypot(*(self.place - self.berth)) < 3 and np.hypot(*self.velocity) < 0.6)
        struck = np.hypot(*(self.place - self.ROCK)) < self.RADIUS or self.place[1] > self.berth[1] + 4
        return self.seen(), 0.0, bool(berthed or struck), False, {"is_success": berthed}

    def seen(self):
        return np.r_[self.place, self.velocity, self.berth].astype(np.float32)

    def operator(self, rng):
        """Passes the rock on either side, and cuts it fine."""
        side, hand = rng.choice([-1, 1]), np.zeros(2)
        while True:
            past = self.place[1] > self.ROCK[1] - 5
            aim = self.berth if past else self.ROCK + np.array([side * 36, 5])
            way = aim - self.place
            speed = min(3, 0.1 * np.hypot(*way)) if past else 3
            hand = 0.8 * hand + rng.normal(0, 40, 2)
            yield 250 * (speed * way / np.hypot(*way) - self.velocity) + 40 * self.velocity + hand


class Crane(gym.Env):
    """Carry a hanging load to a mark, and still it there in time.

    It observes the trolley (mm), its speed, the rope's angle (degrees) and its rate, and commands where the
    trolley should be (mm). It fails only by running out of time.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
    action_space = gym.spaces.Box(0, 6000, (1,))
    MARK, ROPE, SECONDS = 4000, 2000, 0.02

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(500, 2500), 0.0, self.np_random.uniform(-0.1, 0.1), 0.0
        return self.seen(), {}

    def step(self, action):
        (place, speed, angle, rate), target, wind = (
            self.state,
            float(action[0]),
            self.np_random.normal(0, 0.03),
        )
        for _ in range(5):
            push = min(max(25 * (target - place) - 10 * speed, -2000), 2000)
            speed, rate = (
                speed + self.SECONDS * push,
                rate + self.SECONDS * (wind - (9810 * angle + push) / self.ROPE),
            )
            place, angle = place + self.SECONDS * speed, angle + self.SECONDS * rate
        self.state = place, speed, angle, rate
        stilled = abs(place - self.MARK) < 15 and abs(speed) < 60 and np.hypot(angle, rate / 2.2) < 0.01
        return self.seen(), 0.0, bool(stilled), False, {"is_success": bool(stilled)}

    def seen(self):
        return np.float32(self.state * np.array([1, 1, 180 / np.pi, 180 / np.pi]))

    def operator(self, rng):
        """Follows the swing to damp it, with an unsteady hand."""
        care, hand = rng.uniform(100, 700), 0.0
        while True:
            place, _, angle, _ = self.state
            hand = 0.8 * hand + rng.normal(0, 8)
            yield np.array([place + np.clip(0.3 * (self.MARK - place), -250, 250) + care * angle + hand])


gym.register("Ferry-v0", Ferry, max_episode_steps=120)
gym.register("Crane-v0", Crane, max_episode_steps=90)


def demonstrations(name, count, seed):
    """The first `count` runs of the task's operator that succeed, taking as long as they need."""
    env, rng, episodes = gym.make(name, max_episode_steps=200), np.random.default_rng(seed), []
    space = env.action_space
    while len(episodes) < count:
        seen, sent, over = [env.reset(seed=int(rng.integers(2**31)))[0]], [], False
        operator = env.unwrapped.operator(rng)
        while not over:
            sent.append(np.clip(next(operator), space.low, space.high))
            observation, _, terminated, truncated, info = env.step(sent[-1])
            seen.append(observation)
            over = terminated or truncated
        if info["is_success"]:
            episodes.append(surefoot.Episode(str(len(episodes)), np.float32(seen[:-1]), np.float32(sent)))
    names = [tuple(f"{kind}{i}" for i in range(len(row[0]))) for kind, row in (("o", seen), ("a", sent))]
    return surefoot.Episodes(
        tuple(episodes), surefoot.Schema(observation_names=names[0], action_names=names[1])
    )
