import pytest

import surefoot
from surefoot.agents.config import Playing
from surefoot.policies.policy import KernelSettings


@pytest.mark.parametrize(
    ("settings", "name", "default"), [(Playing, "candidates", 4), (KernelSettings, "temperature", 0.5)]
)
def test_a_changed_default_leaves_a_stored_agent_as_it_was(agent, tmp_path, settings, name, default):
    agent.save(tmp_path / "agent")
    identity, field = agent.identity, settings.model_fields[name]
    try:
        usual, field.default = field.default, default
        settings.model_rebuild(force=True)
        assert surefoot.load(tmp_path / "agent").identity == identity
    finally:
        field.default = usual
        settings.model_rebuild(force=True)


def test_every_way_of_playing_has_an_identity_of_its_own(agent):
    changes = {"horizon": 39, "executor": "track", "candidates": 2, "epsilon": 0.1, "spread": 0.1, "delay": 1}
    identities = {agent.identity, *(agent.but(**{name: value}).identity for name, value in changes.items())}
    assert len(identities) == len(changes) + 1
