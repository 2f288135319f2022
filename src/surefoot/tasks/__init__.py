"""Built-in tasks, their teachers and their presets. Nothing outside this package knows a task by name."""

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec

gym.register(
    "surefoot/Robot-v0",
    entry_point="surefoot.tasks.robot.env:RobotEnv",
    nondeterministic=True,
    disable_env_checker=True,
    additional_wrappers=(WrapperSpec("VerdictAtDeadline", "surefoot.tasks.robot.env:VerdictAtDeadline", {}),),
)
gym.register(
    "surefoot/Slalom-v0",
    entry_point="surefoot.tasks.slalom.env:Slalom",
    vector_entry_point="surefoot.tasks.slalom.env:SlalomVector",
    max_episode_steps=235,
)

# A game owns its deadline, so none is registered.
gym.register("surefoot/Maze-v0", entry_point="surefoot.tasks.games.maze:Maze")
gym.register("surefoot/Snake-v0", entry_point="surefoot.tasks.games.snake:Snake")
gym.register("surefoot/Doom-v0", entry_point="surefoot.tasks.games.doom:Doom")
