"""Games through the one rollout loop and store."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot import SurefootError

pytestmark = pytest.mark.usefixtures("single_thread")


def digests(episodes):
    return {episode.name: episode.digest() for episode in episodes}


def moves(result):
    return {episode.name: episode.actions.tolist() for episode in result.played}


def test_episodes_of_several_games_come_back_from_the_store(taught, tmp_path):
    surefoot.write(taught, tmp_path / "kept")
    again = surefoot.read(tmp_path / "kept")
    assert {episode.case.task for episode in again} == {"maze", "snake"}
    assert digests(again) == digests(taught)
    for first, second in zip(taught, again, strict=True):
        assert (second.case, second.seed, second.rollout_seed, second.code) == (
            first.case,
            first.seed,
            0,
            first.code,
        )
        assert all(map(np.array_equal, vars(first.views).values(), vars(second.views).values()))


def test_an_episode_depends_only_on_its_case_and_the_seed(game_policy, cohort):
    cases = cohort[::6]
    usual = moves(surefoot.rollout(game_policy, cases=cases, seed=17, workers=1))
    assert moves(surefoot.rollout(game_policy, cases=cases[::-1], seed=17, env_batch=1, workers=1)) == usual
    assert moves(surefoot.rollout(game_policy, cases=cases[3:5], seed=17, workers=1)).items() <= usual.items()
    assert moves(surefoot.rollout(game_policy, cases=cases, seed=18, workers=1)) != usual


def test_workers_change_nothing(cohort, taught):
    assert digests(surefoot.record(cases=cohort, workers=2)) == digests(taught)


@pytest.mark.parametrize(
    ("controller", "kind"), [("sample", "choice"), ("greedy", "choice"), ("q_greedy", "boolean")]
)
def test_the_recorded_probabilities_are_the_controllers(game_critic, cohort, controller, kind):
    model = surefoot.load_critic(game_critic)
    for episode in surefoot.rollout(
        game_critic, cases=cohort[::12], controller=controller, epsilon=0.2, workers=1
    ).played:
        offered, logits = episode.views.offered, model.answer(episode.views, episode.views.offered, kind)
        wanted = np.exp(logits) if controller == "sample" else logits == logits.max(axis=1, keepdims=True)
        expected = 0.8 * wanted / wanted.sum(1, keepdims=True) + 0.2 * offered / offered.sum(1, keepdims=True)
        assert episode.decisions.probabilities == pytest.approx(expected, abs=1e-5)


def test_a_tie_goes_to_the_alphabetically_first_move(game_critic, cohort):
    agent = surefoot.load(game_critic).but(epsilon=0)
    agent.policy.model.reader.scalar.weight.data.zero_()
    for episode in surefoot.rollout(agent, cases=cohort[::12], workers=1).played:
        for ids, offered, played in zip(
            episode.views.moves, episode.views.offered, episode.decisions.played, strict=True
        ):
            assert ids[played] == min(ids[offered])


def test_a_loaded_model_plays_step_by_step_as_it_does_in_a_rollout(game_critic, cohort):
    agent = surefoot.load(game_critic)
    for episode in surefoot.rollout(game_critic, cases=cohort[::25], workers=1).played:
        env = gym.make(episode.case.env, **episode.case.arguments)
        observation, _ = env.reset(seed=episode.case.seed)
        agent.reset(seed=episode.seed)
        for recorded in episode.actions[:, 0]:
            assert agent.act(observation) == recorded
            observation, *_, info = env.step(int(recorded))
        assert info["is_success"] == (episode.outcome == "success")
        assert agent.success_probability is None


def test_a_forecaster_speaks_only_for_the_policy_that_it_learnt_from(
    game_policy, game_critic, cohort, tmp_path
):
    with pytest.raises(SurefootError, match="another policy's episodes"):
        surefoot.attach(game_policy, game_critic)
    surefoot.attach(game_policy, game_critic, epsilon=0.35).save(tmp_path / "agent")
    agent, observation = surefoot.load(tmp_path / "agent"), gym.make("surefoot/Snake-v0").reset(seed=0)[0]
    changed = agent.but(epsilon=0.1)
    for each in (agent, changed):
        each.reset(seed=0)
        each.act(observation)
    assert 0 < agent.success_probability < 1
    assert changed.success_probability is None


def test_a_forecaster_with_no_skill_states_its_games_plain_rate(game_policy, cohort):
    played = surefoot.rollout(game_policy, cases=cohort, epsilon=0.35).played
    critic = surefoot.train(played, steps=1, learning_rate=1e-9).critic
    agent = surefoot.attach(game_policy, critic, epsilon=0.35)
    agent.reset(seed=0)
    agent.act(gym.make("surefoot/Snake-v0").reset(seed=0)[0])
    won = [e.outcome == "success" for e in played if (e.case.task, e.case.split) == ("snake", "train")]
    assert agent.success_probability == pytest.approx((sum(won) + 0.5) / (len(won) + 1))


def test_the_identity_covers_the_weights_the_controller_and_epsilon(game_policy, game_critic):
    agent = surefoot.load(game_critic)
    others = agent.but(epsilon=0.1), agent.but(controller="sample"), surefoot.load(game_policy)
    assert len({each.identity for each in (agent, *others)}) == 4
    assert surefoot.load(game_critic).identity == agent.identity


def test_what_cannot_be_played_is_refused(game_policy, cohort):
    with pytest.raises(SurefootError, match="q_greedy needs a critic"):
        surefoot.rollout(game_policy, cases=cohort, controller="q_greedy")
    with pytest.raises(SurefootError, match="knows maze, snake, not shooting"):
        surefoot.rollout(game_policy, cases=surefoot.cases(tasks=["shooting"])[:1])
    with pytest.raises(SurefootError, match="only once"):
        surefoot.record(cases=[cohort[0], cohort[0]])
    agent = surefoot.load(game_policy)
    agent.reset()
    with pytest.raises(SurefootError, match="as the game gave it"):
        agent.act(np.zeros(3))


def test_replay_finds_no_mismatch_in_games(games_played, taught):
    result = surefoot.replay(games_played + taught, workers=1)
    assert (result.episodes, result.mismatches) == (2 * len(games_played), 0)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


ALTERATIONS = {
    "the states differ at step 2": lambda e: replace(
        e, views=replace(e.views, states=changed(e.views.states, 2, "Won"))
    ),
    "the facts differ at step 1": lambda e: replace(
        e, views=replace(e.views, facts=changed(e.views.facts, 1, 9))
    ),
    "the actions differ at step 0": lambda e: replace(e, actions=changed(e.actions, 0, 7)),
    "differ at step 1": lambda e: replace(e, actions=changed(e.actions, 0, (e.actions[0] + 1) % 3)),
    "differ at step 0": lambda e: replace(e, origin=e.case.but(seed=e.case.seed + 1)),
    "it ends in success, not failure": lambda e: replace(e, outcome=surefoot.Outcome.FAILURE),
}


@pytest.mark.parametrize("difference", ALTERATIONS)
def test_replay_catches_an_altered_game(taught, difference):
    first, second, *_ = (e for e in taught if e.case.task == "snake" and e.outcome == "success")
    result = surefoot.replay(taught.holding([first, ALTERATIONS[difference](second)]), workers=1)
    assert result.mismatches == 1
    assert f"episode {second.name}: " in result.differences[0]
    assert result.differences[0].endswith(difference)


def test_a_robots_episodes_replay_with_their_environments_arguments(tmp_path):
    surefoot.write(
        surefoot.record(surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.05}), 4), tmp_path / "kept"
    )
    recorded = surefoot.read(tmp_path / "kept")
    assert surefoot.replay(recorded).mismatches == 0
    first = recorded[0]
    calm, nudged = (
        replace(first, origin=first.origin.but(arguments={"gust": 0})),
        replace(first, actions=first.actions * 0.9),
    )
    assert surefoot.replay(recorded.holding([first, calm, nudged])).mismatches == 2
    with pytest.raises(SurefootError, match="does not name an environment"):
        surefoot.replay(recorded.holding([replace(first, origin=None)]))
