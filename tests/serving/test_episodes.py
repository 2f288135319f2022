from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import surefoot
from surefoot.serving.gaps import Follower, Gap, jumped

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:openpi_client")
START = np.array([0.5, 0.5], np.float32)


def play(env, seed, ask):
    """Play every row of each reply. `ask` is shown the observations so far."""
    seen, replies, sent = [env.reset(seed=seed)[0]], [], []
    while True:
        replies.append(ask(seen))
        for action in np.atleast_2d(replies[-1]["actions"]):
            observation, _, terminated, truncated, info = env.step(action)
            seen.append(observation)
            sent.append(action)
            if terminated or truncated:
                return np.array(sent), replies, info["is_success"]


def in_process(agent, env, seed):
    agent = replace(agent)
    agent.reset(seed)
    return play(env, seed, lambda seen: {"actions": agent.act(seen[-1]), "odds": agent.success_probability})


@pytest.fixture(scope="module")
def env():
    return gym.make("surefoot/Slalom-v0")


@pytest.fixture(scope="module")
def lagging():
    """An agent whose actions are targets, of which the pose goes 0.4 of the way in a step."""
    random, episodes = np.random.default_rng(0), []
    for name in range(10):
        targets = random.uniform(-20, 20, 2) + np.cumsum(random.normal(size=(60, 2)), axis=0)
        poses = [targets[0]]
        for target in targets[:-1]:
            poses.append(poses[-1] + 0.4 * (target - poses[-1]))
        seen = np.c_[poses, (name + 0.3 * np.arange(60)) % (2 * np.pi)]
        episodes.append(surefoot.Episode(str(name), seen.astype(np.float32), targets.astype(np.float32)))
    schema = surefoot.Schema(observation_names=("x", "y", "angle"), action_names=("to_x", "to_y"))
    data = surefoot.Episodes(tuple(episodes), schema, "a lagging robot")
    return surefoot.fit(data, horizon=4, bandwidth=5), data


def test_the_optional_keys_make_it_exact(forecasting, env, serving, client_of):
    client = client_of(serving(forecasting))
    for seed in (3, 4, 4):

        def ask(seen, seed=seed):
            return client.ask(
                {"state": seen[-1], "seed": seed, "step": len(seen) - 1, "previous": seen[-2:][0]}
            )

        (sent, replies, _), (expected, own, _) = play(env, seed, ask), in_process(forecasting, env, seed)
        np.testing.assert_array_equal(sent, expected)
        assert [reply["success_probability"] for reply in replies] == [step["odds"] for step in own[::8]]
    assert type(replies[0]["success_probability"]) is float


@pytest.mark.parametrize(
    ("executor", "how"), [("track", {}), ("ensemble", {}), ("commit", {"every_step": True})]
)
def test_one_row_a_request_is_exact(executor, how, agent, env, serving, client_of):
    agent = agent.but(executor=executor, horizon=8)
    client = client_of(serving(agent, **how))
    assert client.metadata["action_horizon"] == 1
    for seed in (1, 2):
        sent = play(env, seed, lambda seen, seed=seed: client.ask({"state": seen[-1], "seed": seed}))[0]
        np.testing.assert_array_equal(sent, in_process(agent, env, seed)[0])


@pytest.mark.parametrize("broker", [False, True])
def test_a_stock_client_has_its_episodes_noticed(broker, stock, forecasting, env, serving):
    policy = stock.websocket_client_policy.WebsocketClientPolicy("127.0.0.1", serving(forecasting).port)
    horizon = policy.get_server_metadata()["action_horizon"]
    policy = stock.action_chunk_broker.ActionChunkBroker(policy, horizon) if broker else policy
    successes = 0
    for seed in range(20):
        policy.reset()
        _, replies, succeeded = play(
            env, seed, lambda seen: policy.infer({"state": seen[-1], "prompt": "go"})
        )
        steps = [reply["step"] for reply in replies[:: horizon if broker else 1]]
        assert steps == list(range(0, 8 * len(steps), 8))
        successes += succeeded
    assert abs(successes - sum(in_process(forecasting, env, seed)[2] for seed in range(20))) <= 3


def test_a_stock_client_is_told_of_its_error(stock, agent, serving):
    policy = stock.websocket_client_policy.WebsocketClientPolicy("127.0.0.1", serving(agent).port)
    with pytest.raises(RuntimeError, match="needs 2 numbers"):
        policy.infer({"state": np.zeros(3)})


def test_the_deadline_starts_an_episode_unless_the_client_marks_them(agent, serving, client_of):
    server = serving(agent, horizon=4, deadline=10)
    silent, marking = client_of(server), client_of(server)
    assert [silent.ask({"state": START})["step"] for _ in range(5)] == [0, 4, 8, 0, 4]
    resets = [True, False, False, False, True]
    assert [marking.ask({"state": START, "reset": np.bool_(r)})["step"] for r in resets] == [0, 4, 8, 12, 0]
    assert marking.ask({"state": START + 9})["step"] == 4


def test_clients_do_not_share_episodes(agent, env, serving, client_of):
    agent = agent.but(executor="track")
    server = serving(agent)
    first, second = client_of(server), client_of(server)

    def ask(seen):
        second.ask({"state": seen[0], "reset": True})
        return first.ask({"state": seen[-1], "seed": 7})

    np.testing.assert_array_equal(play(env, 7, ask)[0], in_process(agent, env, 7)[0])


def test_the_servers_seed_fixes_every_episodes_draws(wide_agent, env, serving, client_of):
    def openings(seed):
        client, start = client_of(serving(wide_agent, horizon=40, seed=seed)), env.reset(seed=0)[0]
        return [client.ask({"state": start, "reset": True})["actions"].tobytes() for _ in range(20)]

    assert openings(1) == openings(1) != openings(2)
    assert len(set(openings(1))) > 1


def test_the_step_before_is_recovered_from_the_commands(lagging):
    agent, data = lagging
    follower, seen, sent = Follower(agent.encoder), data[0].observations, data[0].actions
    for step in range(0, 56, 4):
        error = follower.previous(Gap(seen[step], sent[step : step + 4], seen[step + 4])) - seen[step + 3]
        np.testing.assert_allclose([*error[:2], np.sin(error[2] / 2)], 0, atol=1e-4)


def test_only_a_reset_is_a_jump(lagging):
    agent, data = lagging
    seen, sent = data[0].observations, data[0].actions
    assert not any(jumped(agent.encoder, Gap(seen[t], sent[t : t + 4], seen[t + 4])) for t in range(56))
    assert not jumped(agent.encoder, Gap(seen[0], sent[:4] + 50, seen[0]))  # blocked
    assert all(jumped(agent.encoder, Gap(seen[-4], sent[-4:], later.observations[0])) for later in data[1:3])


def test_a_wrapped_policy_gets_the_clients_dictionary(serving, client_of):
    def policy(observation):
        return np.c_[np.arange(16), np.full(16, observation["top"].sum() + observation["state"][0])]

    client = client_of(serving(surefoot.wrap(policy, horizon=2), every_step=True))
    requests = [{"state": [step], "top": np.ones((2, 2, 3), np.uint8)} for step in range(4)]
    rows = [client.ask(request)["actions"].tolist() for request in requests]
    assert rows == [[[0, 12]], [[1, 12]], [[0, 14]], [[1, 14]]]
    client = client_of(serving(surefoot.wrap(policy, horizon=2)))
    assert client.metadata["action_horizon"] == 2
    replies = [client.ask(request) for request in requests[::2]]
    assert [reply["actions"].tolist() for reply in replies] == [[[0, 12], [1, 12]], [[0, 14], [1, 14]]]
    assert [reply["step"] for reply in replies] == [0, 2]


def test_a_wrapped_policy_is_shown_an_estimate_of_the_step_before(serving, client_of, monkeypatch):
    agent, shown = surefoot.wrap(lambda observation: np.zeros((8, 2)), horizon=4), []
    chunks = agent.policy.source.chunks
    monkeypatch.setattr(agent.policy.source, "chunks", lambda *all: shown.append(all[1][0]) or chunks(*all))
    client, picture = client_of(serving(agent)), np.ones((2, 2, 3), np.uint8)
    for step in 0, 4:
        client.ask({"wrist": 10 + step, "arm": {"joints": [step, -2 * step]}, "top": step * picture})
    np.testing.assert_equal(shown[-1], {"wrist": 13, "arm": {"joints": [3, -6]}, "top": 4 * picture})
