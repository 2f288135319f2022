"""The games' record: the teacher, the policy head and q_greedy on fresh cases, and a forecaster of q_greedy.

python benchmarks/games.py
"""

import argparse
from functools import reduce
from operator import add
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import print_table

import surefoot
from surefoot.base.balanced import balanced_lead, balanced_rate
from surefoot.learning.games.scores import Truth, forecast

SEEDS = 17, 29, 41
POLICY = {"steps": 1000, "learning_rate": 3e-3, "eval_every": 1000}
CRITIC = {"steps": 4000, "learning_rate": 2e-3, "eval_every": 2000, "retention_fraction": 0.5}
SCALE = 34  # 1,020 cases in each held-out split


def first(cases, split, count, scenario=None):
    """The first so many cases of a split, in each scenario or in one."""
    own = (case for case in cases if case.split == split and scenario in (None, case.scenario))
    return [case for case in own if int(case.id.rpartition("-")[2]) < count]


def play(cases, agent=None, **options):
    """An engine is slow to start, so shooting takes a smaller batch than the grids."""
    parts = []
    for task in dict.fromkeys(case.task for case in cases):
        own, batch = [case for case in cases if case.task == task], 4 if task == "shooting" else 128
        player = agent or surefoot.Agent.of_game()
        parts.append(surefoot.rollout(player, cases=own, env_batch=batch, workers=1, **options).played)
    return reduce(add, parts)


def trained(questions, seed):
    with TemporaryDirectory() as folder:
        policy = Path(folder, "policy")
        surefoot.train(questions, seed=seed, device="cpu", **POLICY).critic.save(policy)
        run = surefoot.train(questions, init_checkpoint=policy, seed=seed, device="cpu", **CRITIC)
    return surefoot.Agent.of_game(run.critic)


def shown(estimate, form=".1f", scale=100):
    return "{:{f}} ({:{f}} to {:{f}})".format(*scale * np.r_[estimate.mean, estimate.interval], f=form)


def compare(title, cases, agents, epsilon):
    """Every player has the same cases and random streams. The policy head is the first seed's."""
    teacher = play(cases, epsilon=epsilon)
    tasks, layouts, scenarios = np.array([(e.case.task, e.case.layout, e.case.scenario) for e in teacher]).T
    policy = play(cases, agents[0], controller="greedy", epsilon=epsilon).succeeded
    critic = np.array([play(cases, agent, epsilon=epsilon).succeeded for agent in agents])
    groups = {"All": tasks == tasks} | {name: scenarios == name for name in dict.fromkeys(scenarios)}
    rows = []
    for name, own in list(groups.items())[len(groups) == 2 :]:
        kinds = tasks[own], layouts[own]
        rates = [balanced_rate(won[..., own], *kinds) for won in (teacher.succeeded, policy, critic)]
        lead = balanced_lead(critic[0, own], policy[own], *kinds)
        by_seed = " ".join(f"{100 * rate:.1f}" for rate in rates[-1].by_seed)
        rows.append([name, own.sum(), *map(shown, rates), by_seed, shown(lead, "+.1f")])
    print_table(
        title, ["", "Cases", "Teacher", "Policy head", "q_greedy", "By seed", "Against the head"], rows
    )


def forecasting(agent, cases):
    """New models with the default settings learn from 2,000 episodes, 285 or so in each scenario."""
    rollouts = play((first(cases, "train", 243) + first(cases, "dev", 43))[:2000], agent)
    models = [surefoot.train(rollouts, seed=seed, device="cpu").critic for seed in SEEDS]
    fresh, rows = play(first(cases, "test", 400), agent), []
    for task in (None, *models[0].settings.tasks):
        own = [episode for episode in fresh if task in (None, episode.case.task)]
        truth, stated = Truth.of(own), np.array([forecast(model, own) for model in models])
        simple = truth.constant(models[0].settings.baselines), truth.by_time(models[0].settings.baselines)
        errors = " ".join(f"{truth.ece(row):.3f}" for row in stated)
        briers = [f"{truth.brier(each).mean:.3f}" for each in (stated, *simple)]
        leads = [shown(truth.brier(stated, each), "+.3f", 1) for each in simple]
        failed = f"{100 * np.mean([episode.outcome != 'success' for episode in own]):.1f}"
        rows.append([task or "All", len(own), failed, errors, *briers, *leads])
    scores = "ECE by seed", "Brier", "Constant", "Time alone", "Against a constant", "Against time"
    print_table("A forecaster", ["", "Episodes", "Failed, %", *scores], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027, help="of the cases")
    seed = parser.parse_args().seed
    cases = surefoot.cases(scale=SCALE, seed=seed)
    taught = play(first(cases, "train", np.inf) + first(cases, "dev", 48))
    questions = surefoot.questions(taught, states=800)
    print(f"The teachers played {len(taught):,} episodes of {taught.frames:,} decisions.", flush=True)
    agents = [trained(questions, each) for each in SEEDS]
    del taught, questions

    for split in ("test", "ood"):
        compare(f"{split}, ε = 0.15", first(cases, split, np.inf), agents, 0.15)
    more = surefoot.cases(test_scale=150, seed=seed + 1)
    compare("The 50×50 maze, ε = 0.15", first(more, "test", 300, "maze50"), agents, 0.15)
    compare("Predict Position, ε = 0", first(more, "test", 600, "doom_predict_position"), agents, 0)
    forecasting(agents[0], surefoot.cases(scale=61, test_scale=200, seed=seed + 2))


if __name__ == "__main__":
    main()
