import copy
import json
import shutil

import numpy as np
import pytest
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference
from lerobot.processor import AbsoluteActionsProcessorStep, RelativeActionsProcessorStep

import surefoot
from surefoot import SurefootError
from surefoot.policies.wrapped.lerobot import LeRobotPolicy
from surefoot.policies.wrapped.lerobot_inputs import Inputs
from surefoot.policies.wrapped.lerobot_noise import seeded_noise

STATE, SCENE, TOP = "observation.state", "observation.environment_state", "observation.images.top"
CPU = torch.device("cpu")


def observation(seed, camera=0):
    draw = np.random.default_rng(seed)
    if camera:
        return {STATE: draw.random(4, np.float32), TOP: draw.integers(256, size=(40, 40, 3), dtype=np.uint8)}
    return {STATE: draw.random(2, np.float32), SCENE: draw.random(2, np.float32)}


def seeds(*values):
    return np.array(values, np.uint64)


def chunk(policy, seen, before=None, seed=0):
    return policy.chunks([seen], [seen if before is None else before], 1, seeds(seed))[0, 0]


def own_actions(folder, before, now, seed):
    """What LeRobot's select_action plays from `now`, having seen `before`."""
    config = PreTrainedConfig.from_pretrained(folder)
    model = get_policy_class(config.type).from_pretrained(folder)
    pre, post = make_pre_post_processors(config, folder)

    def act(seen):
        return post(model.select_action(pre(prepare_observation_for_inference(dict(seen), CPU))))[0]

    act(before)
    model.drop_queued_actions()
    torch.manual_seed(seed)
    return np.array([act(now).numpy() for _ in range(config.n_action_steps)])


@pytest.fixture(scope="module")
def act(trained):
    return LeRobotPolicy(str(trained("act")), None, "cpu")


@pytest.fixture(scope="module")
def diffusion(trained):
    return LeRobotPolicy(str(trained("diffusion")), None, "cpu")


@pytest.fixture(scope="module")
def sighted(trained):
    return LeRobotPolicy(str(trained("act", 40)), None, "cpu")


@pytest.fixture
def folder(act, tmp_path):
    return shutil.copytree(act.folder, tmp_path / "policy")


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


@pytest.mark.parametrize("camera", [0, 40])
@pytest.mark.parametrize(("kind", "usual", "length"), [("act", 24, 32), ("diffusion", 8, 15)])
def test_a_chunk_begins_with_what_lerobot_would_play(trained, kind, camera, usual, length):
    policy = LeRobotPolicy(str(trained(kind, camera)), None, "cpu")
    before, now = observation(0, camera), observation(1, camera)
    ours = chunk(policy, now, before, seed=7)
    assert (ours.shape, policy.usual_horizon, policy.deterministic) == ((length, 2), usual, kind == "act")
    np.testing.assert_allclose(ours[:usual], own_actions(policy.folder, before, now, 7), atol=1e-5)


def test_a_checkpoint_that_ensembles_its_chunks_plays_so(folder):
    edit(folder / "config.json", lambda c: c.update(n_action_steps=1, temporal_ensemble_coeff=0.01))
    agent, model = surefoot.wrap(folder), get_policy_class("act").from_pretrained(folder)
    pre, post = make_pre_post_processors(model.config, folder)
    agent.reset(0)
    for step in np.linspace(-1, 1, 40, dtype=np.float32):
        statistics = agent.policy.source.recorded.statistics
        seen = {name: statistics[name]["mean"] + step * statistics[name]["std"] for name in (STATE, SCENE)}
        own = post(model.select_action(pre(prepare_observation_for_inference(dict(seen), CPU))))[0]
        np.testing.assert_allclose(agent.act(seen), own, atol=1e-4)


def test_diffusion_uses_the_step_before(diffusion):
    now = observation(0)
    assert not np.allclose(chunk(diffusion, now, observation(1)), chunk(diffusion, now, observation(2)))


def test_a_longer_memory_is_refused(diffusion, tmp_path):
    folder = shutil.copytree(diffusion.folder, tmp_path / "policy")
    edit(folder / "config.json", lambda c: c.update(n_obs_steps=4))
    with pytest.raises(SurefootError, match="looks 3 steps back"):
        LeRobotPolicy(str(folder))


def test_samples_depend_on_their_own_seed_and_not_on_the_batch(diffusion):
    seen = [observation(0), observation(0), observation(1)]
    together = diffusion.chunks(seen, seen, 4, seeds(1, 2, 2**64 - 1))
    alone = diffusion.chunks(seen[2:], seen[2:], 4, seeds(2**64 - 1))
    np.testing.assert_allclose(together[2], alone[0], atol=1e-4)
    assert len(np.unique(together.reshape(12, -1), axis=0)) == 12


def test_the_noise_of_flow_policies_is_seeded_by_row_too():
    from lerobot.policies.common.flow_matching import sample_noise

    with seeded_noise([1, 2], 3, CPU):
        together = sample_noise((6, 5, 2), CPU)
    with seeded_noise([2], 3, CPU):
        assert torch.equal(together[3:], sample_noise((3, 5, 2), CPU))


def test_the_global_random_state_and_the_weights_are_left_alone(trained):
    source = str(trained("diffusion"))
    state = torch.get_rng_state()
    policy = LeRobotPolicy(source, None, "cpu")
    first, fingerprint = chunk(policy, observation(0)), policy.fingerprint
    chunk(policy, observation(1), seed=1)
    assert np.array_equal(first, chunk(policy, observation(0)))
    assert torch.equal(state, torch.get_rng_state())
    assert copy.copy(policy).fingerprint == fingerprint


def test_a_batch_of_several_passes_keeps_its_order(sighted):
    seen = [observation(seed, 40) for seed in range(34)]
    chunks = sighted.chunks(seen, seen, 3, seeds(*range(34)))
    assert chunks.shape == (34, 3, 32, 2)
    np.testing.assert_allclose(chunks[33, 2], chunk(sighted, seen[33]), atol=1e-5)


def test_every_form_of_numbers_gives_the_same_chunk(act):
    seen = observation(0)
    forms = [
        {"environment_state": seen[SCENE].astype(np.float64), "agent_pos": seen[STATE].tolist()},
        {"state": seen[STATE], "environment_state": seen[SCENE], "timestamp": 3.0, "task": "anything"},
        np.concatenate([seen[STATE], seen[SCENE]]),
    ]
    assert all(np.array_equal(chunk(act, form), chunk(act, seen)) for form in forms)


def test_every_form_of_image_gives_the_same_chunk(sighted):
    seen = observation(0, 40)
    forms = [
        {"agent_pos": seen[STATE], "pixels": seen[TOP]},
        {"agent_pos": seen[STATE], "pixels": {"top": seen[TOP], "side": 0 * seen[TOP]}},
        {STATE: seen[STATE], TOP: torch.from_numpy(seen[TOP]).permute(2, 0, 1) / 255},
    ]
    assert all(np.array_equal(chunk(sighted, form), chunk(sighted, seen)) for form in forms)


@pytest.mark.parametrize(
    ("seen", "fault"),
    [
        (np.zeros(5), "is 5 numbers"),
        (np.zeros(4), f"lacks {TOP}: it has only numbers"),
        ({STATE: np.zeros(4), "observation.images.side": 0}, f"lacks {TOP}: it has {STATE}, observation"),
        (observation(0, 40) | {STATE: np.zeros(3)}, f"has 3 numbers in {STATE}"),
        (observation(0, 40) | {STATE: "up"}, f"has something other than numbers in {STATE}"),
        (observation(0, 40) | {TOP: np.zeros((8, 8, 3), np.uint8)}, f"has {TOP} of shape (8, 8, 3)"),
        (observation(0, 40) | {TOP: np.full((40, 40, 3), 255.0)}, f"has {TOP} as float64 up to 255"),
    ],
)
def test_what_does_not_fit_is_told_what_the_policy_needs(sighted, seen, fault):
    with pytest.raises(SurefootError) as refusal:
        chunk(sighted, seen)
    assert fault in str(refusal.value)
    assert f"needs {STATE} (4 numbers), {TOP} (a 40×40×3 uint8 image)" in str(refusal.value)


def test_a_policy_that_adapts_takes_some_of_its_cameras_at_any_size():
    cameras = dict.fromkeys(["observation.images.camera1", "observation.images.camera2"], (256, 256, 3))
    inputs = Inputs({STATE: 4}, cameras, {TOP: "observation.images.camera1"}, adapts=True)
    shapes = {name: values.shape for name, values in inputs.batch([observation(0, 40)], CPU).items()}
    assert shapes == {STATE: (1, 4), "observation.images.camera1": (1, 3, 40, 40)}
    with pytest.raises(SurefootError, match=f"lacks {TOP}"):
        inputs.batch([{STATE: np.zeros(4)}], CPU)


def test_the_saved_renaming_is_followed(act, folder):
    renaming = {"observation.cup": SCENE}
    edit(folder / "policy_preprocessor.json", lambda c: c["steps"][0]["config"].update(rename_map=renaming))
    seen = observation(0)
    renamed = chunk(LeRobotPolicy(str(folder)), {STATE: seen[STATE], "observation.cup": seen[SCENE]})
    np.testing.assert_allclose(renamed, chunk(act, seen), atol=1e-5)


def test_relative_actions_are_added_to_each_rows_own_state(act, folder):
    pre, post = make_pre_post_processors(PreTrainedConfig.from_pretrained(folder), folder)
    relative = RelativeActionsProcessorStep(enabled=True)
    pre.steps.insert(-1, relative)
    post.steps.insert(1, AbsoluteActionsProcessorStep(enabled=True, relative_step=relative))
    for pipeline in pre, post:
        pipeline.save_pretrained(folder)
    policy, seen = LeRobotPolicy(str(folder)), [observation(0), observation(1)]
    expected = [chunk(act, one) + one[STATE] for one in seen]
    np.testing.assert_allclose(policy.chunks(seen, seen, 1, seeds(0, 0))[:, 0], expected, atol=1e-5)
    assert policy.recorded.statistics["action"] == {}


def test_a_checkpoint_tells_of_its_training_data(act, trained):
    recorded = act.recorded
    assert recorded.fps == 20
    assert recorded.names == {
        STATE: ("shoulder.pos", "elbow.pos"),
        SCENE: ("cup.x", "cup.y"),
        "action": ("shoulder.vel", "elbow.vel"),
    }
    stated = json.loads((trained("act").parent / "data-0/meta/stats.json").read_text())
    assert list(recorded.statistics) == [STATE, SCENE, "action"]
    for name, statistics in recorded.statistics.items():
        assert list(statistics) == ["min", "max", "mean", "std", "q01", "q99"]
        for kind, values in statistics.items():
            np.testing.assert_allclose(values, stated[name][kind], rtol=1e-5)


def test_the_training_data_is_found_from_the_run_or_left_unknown(folder, trained, tmp_path):
    edit(folder / "train_config.json", lambda c: c["dataset"].update(root="data/demos"))
    recorded = LeRobotPolicy(str(folder)).recorded
    assert (recorded.names, recorded.fps, recorded.statistics[STATE]["min"].shape) == ({}, None, (2,))
    shutil.copytree(trained("act").parent / "data-0/meta", tmp_path / "data/demos/meta")
    assert LeRobotPolicy(str(folder)).recorded.fps == 20


def test_the_task_reaches_the_model_and_the_fingerprint(act):
    policy, heard = LeRobotPolicy(act.source, "Carry the cup"), []
    policy._model.model.register_forward_pre_hook(lambda _, inputs: heard.append(inputs[0]["task"]))
    policy.chunks([observation(0)] * 2, [observation(0)] * 2, 1, seeds(0, 1))
    assert heard == [["Carry the cup"] * 2]
    assert policy.fingerprint != act.fingerprint


def test_the_fingerprint_follows_the_weights_and_not_the_path(act, folder):
    assert LeRobotPolicy(str(folder)).fingerprint == act.fingerprint
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32(0.125).tobytes())
    assert LeRobotPolicy(str(folder)).fingerprint != act.fingerprint


def test_a_hub_id_is_found_in_the_hubs_cache(act, tmp_path, monkeypatch):
    stored, commit = tmp_path / "models--someone--slalom", "0" * 40
    shutil.copytree(act.folder, stored / "snapshots" / commit)
    (stored / "refs").mkdir()
    (stored / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert LeRobotPolicy("someone/slalom").fingerprint == act.fingerprint
    with pytest.raises(SurefootError, match="not a folder, and the Hugging Face hub did not give it"):
        LeRobotPolicy("someone/else")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "config.json").unlink(), "is not a LeRobot checkpoint"),
        (lambda f: (f / "policy_preprocessor.json").unlink(), "migrate_policy_normalization"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut short"), "Cannot load"),
        (lambda f: edit(f / "config.json", lambda c: c.update(type="novel")), "'novel'.*not registered"),
        (lambda f: edit(f / "config.json", lambda c: c.update(later_field=1)), "later_field"),
        (lambda f: edit(f / "config.json", lambda c: c.update(use_peft=True)), "Merge it"),
        (
            lambda f: edit(
                f / "policy_preprocessor.json", lambda c: c["steps"].append({"class": "own.Step"})
            ),
            "Importing 'own' requires",
        ),
    ],
)
def test_a_checkpoint_that_cannot_be_used_says_why(folder, damage, message):
    damage(folder)
    with pytest.raises(SurefootError, match=message):
        LeRobotPolicy(str(folder))
