"""LeRobot's ACT, wrapped, swept and improved on a simulated robot by the commands of docs/robots.md.

.venv-lerobot/bin/python benchmarks/lerobot_robot.py --out runs/lerobot
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from common import print_table, rate
from typer.testing import CliRunner

from surefoot.cli import main

SIMULATION = Path(__file__).resolve().parents[1] / "tests/lerobot/simulation"
sys.path += [str(SIMULATION), str(SIMULATION.parents[1] / "helpers")]

from guides import commands  # noqa: E402
from slalom_robot import attended  # noqa: E402
from slalom_training import record, train  # noqa: E402

GUIDE = commands("robots.md")


def run(words, first_scene=0):
    """A command's answer, with the simulated person at the keys."""
    started = time.process_time()
    with attended(scenes=first_scene):
        result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    if result.exit_code:
        sys.exit(result.stderr[-2000:])
    print(f"{words[0]}: {time.process_time() - started:.0f} s of CPU", file=sys.stderr)
    return json.loads(result.stdout)


def success(answer):
    return rate(SimpleNamespace(**answer))


def measure(options):
    shutil.copy(SIMULATION / "robot.yaml", "robot.yaml")
    train(record(Path("data/demos"), options.demonstrations), "outputs/act", "act", options.steps)
    run(GUIDE["wrap"])
    # A repeated flag overrides the guide's, but the horizons of a sweep add to its own.
    swept = run([*GUIDE["sweep"], "--episodes", options.episodes, "--horizon", "4,16,32"])
    rows = sorted((row["horizon"], success(row)) for row in swept["rows"])
    print_table(f"Sweep, {options.episodes} episodes each", ["Horizon", "Success, %"], rows)

    improved = run([*GUIDE["improve"], "--budget", options.budget], first_scene=10**6)
    rows = [(each["plays"], each["episodes"], success(each)) for each in improved["rounds"]]
    print_table(f"Improve. {improved['verdict']}", ["Plays", "Episodes", "Success, %"], rows)

    # The sweep's best row is flattered by its selection, so every agent is played again on new scenes.
    again = [*GUIDE["rollout"][2:], "--episodes", options.episodes]
    best = swept["best"]["horizon"]
    agents = {
        "As trained": ["runs/act", *again, "--spread", 0],
        f"The sweep's best horizon, {best}": ["runs/act", *again, "--spread", 0, "--horizon", best],
        "Improved": ["runs/better", *again],
    }
    rows = [(name, success(run(["rollout", *words], 2 * 10**6))) for name, words in agents.items()]
    print_table(f"New scenes, {options.episodes} episodes each", ["Agent", "Success, %"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="A new folder to work in.")
    parser.add_argument("--demonstrations", type=int, default=20)
    parser.add_argument("--steps", type=int, default=600, help="Of LeRobot's training.")
    parser.add_argument("--episodes", type=int, default=200, help="For each rate.")
    parser.add_argument("--budget", type=int, default=600)
    options = parser.parse_args()
    options.out.mkdir(parents=True)
    os.chdir(options.out)
    measure(options)
