"""What people pass to `Episode` means what they meant, and a rescue is never the policy's success."""

from dataclasses import replace

import numpy as np
import pytest

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema, SurefootError
from surefoot.episodes.model import Decisions
from surefoot.workflows.fit import demonstrations

SCHEMA = Schema(observation_names=("x", "y"), action_names=("u",))
SEEN, SENT = np.arange(12, dtype=np.float32).reshape(6, 2) / 7, np.ones((6, 1), np.float32)
TAKEOVER = [False, False, False, True, True, False]
MEANT = {
    Outcome.SUCCESS: [True, np.True_, 1, 1.0, np.float32(1), np.array([True]), "success", " Success", b"yes"],
    Outcome.FAILURE: [False, np.False_, 0, np.int64(0), "failure", "False"],
    Outcome.TIMEOUT: ["TIMEOUT"],
    Outcome.UNKNOWN: [None, float("nan"), "unknown"],
}


@pytest.mark.parametrize(("given", "meant"), [(given, meant) for meant in MEANT for given in MEANT[meant]])
def test_an_outcome_is_what_was_meant(given, meant):
    episodes = Episodes((Episode("a", SEEN, SENT, given),), SCHEMA)
    assert episodes[0].outcome is meant
    assert episodes.succeeded.tolist() == [meant is Outcome.SUCCESS]


@pytest.mark.parametrize("given", ["won", 2, -1, 0.5, [True], {"task": True}, np.array([True, False])])
def test_anything_else_is_no_outcome(given):
    with pytest.raises(SurefootError, match="Episode a: An outcome is one of success, failure"):
        Episode("a", SEEN, SENT, given)


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.float64, list])
@pytest.mark.parametrize("container", [list, iter])
def test_lists_and_doubles_are_the_episode_that_is_stored(form, container, tmp_path):
    episode = Episode(7, form(SEEN), form(SENT), True, rewards=[0] * 6, deadline=9.0, route=2)
    episodes = Episodes(container([episode]), SCHEMA)
    surefoot.write(episodes, tmp_path / "rec")
    stored = surefoot.read(tmp_path / "rec")
    assert len(episodes + stored) == 2
    assert (stored[0].name, stored[0].deadline, stored[0].digest()) == ("7", 9, episode.digest())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"observations": [[1, 2], [3]]}, "observations must be numbers"),
        ({"observations": [{"x": 1}] * 6}, "observations must be numbers"),
        ({"observations": np.ma.masked_less(SEEN, 0.1)}, "frame 0: x is nan"),
        ({"actions": SENT * 1j}, "actions must be numbers"),
        ({"rewards": np.zeros(5)}, "one for each of its 6 steps"),
        ({"plans": np.zeros((6, 4, 2))}, "must be an action, of 1 numbers"),
        ({"deadline": 2.5}, "deadline must be a whole number"),
        ({"interventions": [3, 4]}, "True or False at each step"),
        ({"interventions": [True]}, "one for each of its 6 steps"),
    ],
)
def test_a_field_that_could_not_be_stored_is_refused(fields, message):
    with pytest.raises(SurefootError, match=message):
        Episodes((Episode(**{"name": "a", "observations": SEEN, "actions": SENT} | fields),), SCHEMA)


@pytest.mark.parametrize("ending", Outcome)
def test_a_rescue_is_the_policys_failure_and_is_stored_whole(ending, tmp_path):
    plain = Episode("plain", SEEN, SENT, True)
    rescued = replace(Episode("rescued", SEEN, SENT, ending, interventions=TAKEOVER), route="copied")
    surefoot.write(Episodes((plain, rescued), SCHEMA), tmp_path / "rec")
    stored = surefoot.read(tmp_path / "rec")
    assert stored.succeeded.tolist() == [True, False]
    assert (stored[1].outcome, stored[1].rescue) == (Outcome.FAILURE, ending)
    assert (stored[0].interventions, stored[1].interventions.tolist()) == (None, TAKEOVER)
    imitated = [(episode.name, episode.outcome) for episode in demonstrations(stored)]
    assert imitated == [("plain", Outcome.SUCCESS), ("rescued", ending)][: 2 - ending.failed]


def test_the_policys_own_part_ends_at_the_first_takeover():
    zeros = np.zeros(3, int)
    decisions = Decisions(np.array([0, 2, 3]), np.zeros((3, 1, 2, 1)), np.ones((3, 1)), zeros, zeros, zeros)
    rescued = Episode("a", SEEN, SENT, True, np.ones(6), decisions=decisions, interventions=TAKEOVER)
    own = rescued.own()
    assert (len(own), len(own.rewards), own.outcome, own.rescued) == (3, 3, Outcome.FAILURE, False)
    assert (own.observations.tolist(), own.decisions.steps.tolist()) == (SEEN[:3].tolist(), [0, 2])
    alone, correction = (Episode("b", SEEN, SENT, True, interventions=[flag] * 6) for flag in (False, True))
    assert (alone.own(), alone.outcome) == (alone, Outcome.SUCCESS)
    assert Episodes((rescued, correction, alone), SCHEMA).own().lengths.tolist() == [3, 6]
    with pytest.raises(SurefootError, match="A person played every episode"):
        Episodes((correction,), SCHEMA).own()
