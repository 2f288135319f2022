"""The trainer, on a chain of four links whose exact Q is known.

At each link the agent takes a careful step (+1) or a rash one (−1), and falls with a known chance.
"""

from dataclasses import replace

import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.episodes.model import Decisions

LINKS = 4
MOVES = np.array([1.0, -1.0], np.float32).reshape(2, 1, 1)
POLICY = np.array([0.7, 0.3])
HOLDS = np.array([0.95, 0.6])
EXACT = HOLDS * (POLICY @ HOLDS) ** np.arange(LINKS - 1, -1, -1)[:, None]


def chain(count, seed):
    rng, episodes = np.random.default_rng(seed), []
    for index in range(count):
        played = rng.choice(2, LINKS, p=POLICY)
        falls = np.flatnonzero(rng.random(LINKS) > HOLDS[played])
        steps = np.arange(falls[0] + 1 if len(falls) else LINKS)
        played, nothing = played[steps], np.full(len(steps), -1)
        offered, chances = np.tile(MOVES, (len(steps), 1, 1, 1)), np.tile(POLICY, (len(steps), 1))
        episodes.append(
            Episode(
                f"{seed}-{index}",
                steps[:, None].astype(np.float32),
                MOVES[played, 0],
                Outcome.FAILURE if len(falls) else Outcome.SUCCESS,
                decisions=Decisions(steps, offered, chances, played, nothing, nothing * np.nan),
                deadline=LINKS,
            )
        )
    return Episodes(tuple(episodes), Schema(observation_names=("link",), action_names=("step",)))


@pytest.fixture(scope="module")
def episodes():
    return chain(6000, seed=0)


@pytest.mark.parametrize(
    ("n", "weight", "loss"), [(1, 0, "ce"), (2, 0.5, "brier"), (1, 1, "ce")], ids=["mc", "mixed", "td"]
)
def test_a_trained_critic_finds_the_exact_q(episodes, n, weight, loss):
    run = surefoot.train(episodes, td_n_step=n, td_weight=weight, loss=loss, steps=400, eval_every=400)
    for link in range(LINKS):
        here = np.full((1, 1), link, np.float32)
        stated = run.critic.probabilities(
            {"state": here, "previous": np.maximum(here - 1, 0)}, MOVES[None], LINKS - link
        )
        assert stated[0] == pytest.approx(EXACT[link], abs=0.04)
    assert run.test.brier < run.test.prior_brier


def test_the_kept_step_is_the_best_on_held_out_episodes():
    run = surefoot.train(chain(60, seed=1), steps=60, eval_every=10)
    assert list(run.development_nll) == [0, 10, 20, 30, 40, 50, 60]
    assert run.selected_step == min(run.development_nll, key=run.development_nll.get)


def test_only_td_uses_a_target_network():
    episodes = chain(60, seed=1)
    td, mc = (surefoot.train(episodes, steps=60, td_n_step=1, td_weight=weight) for weight in (1, 0))
    assert (td.target_refreshes, mc.target_refreshes, mc.target_inferences) == (3, 0, 0)


def test_a_saved_critic_scores_alike_and_never_on_its_own_episodes(tmp_path):
    seen, fresh = chain(60, seed=1), chain(60, seed=2)
    run = surefoot.train(seen, steps=20)
    run.critic.save(tmp_path / "critic")
    assert surefoot.score(tmp_path / "critic", fresh) == surefoot.score(run.critic, fresh)
    assert surefoot.score(run.critic, seen).episodes == 6
    assert (run.test.episodes, run.test.cross_validated) == (60, True)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [(Outcome.UNKNOWN, "has an outcome"), (Outcome.ABORT, "has an outcome"), (Outcome.SUCCESS, "both kinds")],
)
def test_training_needs_successes_and_failures(outcome, message):
    episodes = chain(20, seed=1)
    with pytest.raises(SurefootError, match=message):
        surefoot.train(episodes.holding(replace(episode, outcome=outcome) for episode in episodes))
