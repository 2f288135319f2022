"""How often the games' scripted teachers, and random play, succeed. Prints a Markdown table."""

import argparse
from contextlib import closing

import numpy as np
from scipy.stats import binomtest

from surefoot.base.draws import episode_seeds, generator
from surefoot.tasks.games.cohorts import TASKS, cohort
from surefoot.tasks.games.game import Game, make_game

EPSILONS = {"Teacher, ε = 0": 0.0, "Teacher, ε = 0.15": 0.15, "Random": 1.0}


def wins(game: Game, seed: int, epsilon: float) -> bool:
    observation, _ = game.reset(seed=seed)
    random = generator(seed, "exploration")
    while True:
        offered = observation["offered"]
        chances = offered / offered.sum() if random.random() < epsilon else game.teach(observation)
        observation, _, terminated, truncated, info = game.step(
            int(np.argmax(random.multinomial(1, chances)))
        )
        if terminated or truncated:
            return bool(info["is_success"])


def success(game: Game, seeds: list[int], epsilon: float) -> str:
    result = binomtest(sum(wins(game, seed, epsilon) for seed in seeds), len(seeds))
    low, high = result.proportion_ci(method="wilson")
    return f"{100 * result.statistic:.1f} ({100 * low:.1f}–{100 * high:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=400, help="for each setting and player")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    options = parser.parse_args()
    seeds = episode_seeds(options.seed, "teacher benchmark", options.episodes).tolist()
    settings = {(case.env, *case.arguments.values()): case for case in cohort(tasks=options.tasks)}
    print("| Game | Setting |", " | ".join(EPSILONS), "|\n|---|---|---|---|---|")
    for case in settings.values():
        with closing(make_game(case.env, case.arguments)) as game:
            rates = [success(game, seeds, epsilon) for epsilon in EPSILONS.values()]
        setting = ", ".join(f"{name} {value}" for name, value in case.arguments.items())
        print(f"| {case.task} | {setting} |", " | ".join(rates), "|", flush=True)


if __name__ == "__main__":
    main()
