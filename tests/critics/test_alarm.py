import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.critics.alarm import Warnings, first_sounded, set_alarm, successes_needed


def ending(*outcomes, length=10):
    frames = np.zeros((length, 1), np.float32)
    episodes = tuple(Episode(str(i), frames, frames, outcome) for i, outcome in enumerate(outcomes))
    return Episodes(episodes, Schema(observation_names=("o",), action_names=("a",)))


def test_the_threshold_keeps_its_rate_nine_times_in_ten():
    rng, episodes = np.random.default_rng(0), ending(*[Outcome.SUCCESS] * 200)
    # With uniform probabilities, the threshold is the true rate of false alarms.
    rates = np.array(
        [set_alarm(rng.random(200), np.arange(200), episodes, 0.05).threshold for _ in range(300)]
    )
    assert (rates <= 0.05).mean() >= 0.88
    assert rates.mean() > 0.025


@pytest.mark.parametrize(("rate", "needed"), [(0.05, 45), (0.01, 230)])
def test_too_few_successes_set_no_alarm(rate, needed):
    few, enough = (
        set_alarm(np.ones(n), np.arange(n), ending(*[Outcome.SUCCESS] * n), rate)
        for n in (needed - 1, needed)
    )
    assert (few, enough.threshold, successes_needed(rate)) == (None, 1, needed)


def test_recall_and_lead_match_a_hand_worked_case():
    alarm = set_alarm(np.full(45, 0.5), np.arange(45), ending(*[Outcome.SUCCESS] * 45), 0.05)
    stated = np.array([0.9, 0.4, 0.9, 0.5, 0.2, 0.9, 0.9, 0.8])
    sounded = first_sounded(alarm, stated, np.tile([2, 6], 4), np.repeat(np.arange(4), 2))
    episodes = ending(Outcome.SUCCESS, Outcome.SUCCESS, Outcome.FAILURE, Outcome.TIMEOUT)
    assert Warnings.of(sounded, episodes) == Warnings(false_alarms=0.5, recall=0.5, lead_steps=4)


def test_an_agent_sounds_as_score_says_it_does(agent, gusty):
    agent = agent.but(horizon=4)
    learning, held_out, fresh = (
        surefoot.rollout(agent, gusty, count, seed=seed).played for seed, count in enumerate((2000, 200, 300))
    )
    critic = surefoot.train(learning, steps=1500).critic
    with pytest.raises(SurefootError, match="needs 230 held-out successes"):
        surefoot.attach(agent, critic, alarm_rollouts=held_out, false_alarms=0.01)
    warning = surefoot.attach(agent, critic, alarm_rollouts=held_out, false_alarms=0.2)
    sounded = []
    for episode in fresh:
        warning.reset(episode.seed)
        for step in episode.decisions.steps:
            warning.decide(episode.observations[step], step=step)
        sounded.append(warning.alarm)
    scored = surefoot.score(warning.forecaster, fresh).alarm
    assert np.mean(sounded, where=fresh.succeeded) == scored.false_alarms <= 0.25
    assert np.mean(sounded, where=~fresh.succeeded) == scored.recall > 1.5 * scored.false_alarms
    assert surefoot.score(warning.forecaster, held_out).alarm is None
