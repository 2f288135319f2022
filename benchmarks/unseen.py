"""Three tasks from Gymnasium-Robotics on which no default was chosen, and scripts that demonstrate them."""

import gymnasium as gym
import numpy as np

import surefoot


def behind(seen, gap):
    """Where to stand to push the object to its goal, and the way there from the object."""
    hand, thing, goal = seen["observation"][:3], seen["achieved_goal"], seen["desired_goal"]
    way = np.r_[(goal - thing)[:2], 0]
    way /= np.linalg.norm(way)
    return hand, thing - gap * way, way, np.linalg.norm(goal - thing)


def line_up(hand, spot):
    """Over the object rather than through it. None once it is there."""
    across = np.linalg.norm((spot - hand)[:2])
    if across > 0.025:
        over = spot + np.array([0, 0, 0.07])
        return np.r_[8 * (over - hand) * (1 if hand[2] > spot[2] + 0.04 else np.array([0, 0, 2])), 0]
    return np.r_[12 * (spot - hand), 0] if hand[2] > spot[2] + 0.02 else None


def push(env, seen):
    hand, spot, way, far = behind(seen, 0.055)
    aside = (spot - hand) - way * ((spot - hand) @ way)
    moving = line_up(hand, spot)
    return np.r_[12 * aside + way * min(0.6, 0.2 + 3 * far), 0] if moving is None else moving


def slide(env, seen):
    hand, spot, way, far = behind(seen, 0.06)
    if far < 0.1 or (seen["achieved_goal"][0] - hand[0] > 0.1 and seen["observation"][14] > 0.002):
        return np.zeros(4)
    aside = (spot - hand) - way * ((spot - hand) @ way)
    moving = line_up(hand, spot)
    return np.r_[10 * aside + way * (0.35 + 0.9 * far), 0] if moving is None else moving


def thread(env, seen):
    """Towards the next cell on the shortest way."""
    maze, (place, speed) = env.unwrapped.maze, seen["observation"].reshape(2, 2)
    here, goal = (tuple(maze.cell_xy_to_rowcol(at)) for at in (place, seen["desired_goal"]))
    towards, queue = {goal: seen["desired_goal"]}, [goal]
    for row, column in queue:
        for cell in ((row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)):
            if cell not in towards and maze.maze_map[cell[0]][cell[1]] != 1:
                towards[cell] = maze.cell_rowcol_to_xy(np.array([row, column]))
                queue.append(cell)
    return 2 * (towards[here] - place) - 0.7 * speed


TASKS = {
    "push": ("FetchPush-v4", push),
    "slide": ("FetchSlide-v4", slide),
    "maze": ("PointMaze_UMaze-v3", thread),
}


def demonstrations(task, count=50):
    """The first successes of the task's script, played with smooth noise. Keys are in alphabetical order."""
    (name, script), rng, episodes = TASKS[task], np.random.default_rng(0), []
    env = gym.make(f"gymnasium_robotics:{name}")
    while len(episodes) < count:
        seen, rows, sent, tremor, over = env.reset(seed=int(rng.integers(2**31)))[0], [], [], 0, False
        while not over:
            tremor = 0.7 * tremor + rng.normal(0, 0.05, env.action_space.shape)
            rows.append(np.concatenate([seen[key] for key in sorted(seen)]))
            sent.append(np.clip(script(env, seen) + tremor, -1, 1))
            seen, _, _, truncated, info = env.step(sent[-1])
            over = truncated or (succeeded := info.get("is_success", info.get("success")))
        if not truncated and succeeded and len(rows) > 1:
            episodes.append(surefoot.Episode(str(len(episodes)), rows, sent, "success"))
    observed, acted = (
        tuple(f"{kind}[{i}]" for i in range(len(row[0]))) for kind, row in (("obs", rows), ("action", sent))
    )
    return surefoot.Episodes(tuple(episodes), surefoot.Schema(observation_names=observed, action_names=acted))
