"""The constants of `improve` can be set, are kept, and give `train` the same chooser."""

import numpy as np
import pytest

import surefoot
from surefoot import ImproveConfig

pytestmark = pytest.mark.usefixtures("single_thread")

CONFIG = """
rounds = 3
horizon = 8
candidates = 4
discount = 0.99

[training]
steps = 20
td_n_step = 2
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "improve.toml").write_text(CONFIG)
    return file


def test_train_and_attach_make_each_chooser_that_improve_makes(shell, agent, gusty, config):
    given, varying, *choosing = surefoot.improve(
        agent.but(horizon=8), gusty, 80, config=config, rounds=4, device="cpu", workers=1
    ).rounds
    start, episodes = varying.agent, given.played
    for index, (latest, taught) in enumerate(zip([varying, *choosing], choosing, strict=False), 2):
        episodes += latest.played
        start.save(f"start-{index}")
        surefoot.write(episodes, f"played-{index}")
        flags = f"--discount 0.99 --steps 20 --td-n-step 2 --seed {index} --device cpu"
        shell.json(
            *f"train --input played-{index} --agent start-{index} --output-dir critic-{index} {flags}".split()
        )
        shell.json(*f"attach start-{index} critic-{index} --choose --candidates 4 --out made-{index}".split())
        start = surefoot.load(f"made-{index}")
        np.testing.assert_equal(start.chooser.weights(), taught.agent.chooser.weights())
    assert start.identity == choosing[-1].agent.identity


def test_the_agent_keeps_the_settled_config_and_flags_override_the_file(shell, agent, config):
    agent.save("agent")
    line = "improve agent --env surefoot/Slalom-v0 --env-arg gust=0.1 --budget 12 --workers 1 --out better"
    result = shell.json(*line.split(), "--config", config, "--rounds", 2, "--td-n-step", 5)
    kept = ImproveConfig(**surefoot.load("better").history["improve"])
    assert len(result["rounds"]) == kept.rounds == 2
    assert (kept.discount, kept.training.steps, kept.training.td_n_step) == (0.99, 20, 5)
    assert kept.spread == ImproveConfig().usual_spread


@pytest.mark.parametrize(("text", "named"), [("dicsount = 0.9", "dicsount"), ("discount = 2", "discount")])
def test_a_wrong_config_is_refused_by_name(shell, agent, config, text, named):
    agent.save("agent")
    config.write_text(text)
    line = "improve agent --env surefoot/Slalom-v0 --budget 12 --out better --config"
    assert named in shell.refusal(*line.split(), config)
