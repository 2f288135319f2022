"""The robots' networks: one decision beside LeRobot's diffusion policy, and TD updates beside d3rlpy."""

from . import Done, Row, public_data, scratch

DECISIONS, UPDATES, BATCH, HORIZON = 50, 500, 256, 4


def make_chooser(_):
    """An agent of the default sizes. Its speed does not depend on how long it was trained."""
    import surefoot

    agent = surefoot.fit(public_data("pusht.zarr"), preset="pusht", updates=20)
    played = surefoot.rollout(agent, "gym_pusht:gym_pusht/PushT-v0", 6, workers=1).played
    played = played.holding(_labelled(episode, i % 2) for i, episode in enumerate(played))
    critic = surefoot.train(played, preset="pusht", steps=20).critic
    surefoot.attach(agent, critic, choose=True, candidates=16).save(scratch() / "chooser", overwrite=True)


def _labelled(episode, won):
    from dataclasses import replace

    import surefoot

    return replace(episode, outcome=surefoot.Outcome.SUCCESS if won else surefoot.Outcome.FAILURE)


def decide(_):
    import surefoot

    agent = surefoot.load(scratch() / "chooser").but(horizon=1)  # every act decides
    observations = surefoot.read(public_data("pusht.zarr")).observations[:DECISIONS]

    def job():
        agent.reset(seed=0)
        for observation in observations:
            agent.act(observation)
        return Done(DECISIONS)

    return job


def diffuse(widths):
    """PushT from keypoints: 2 observations, a chunk of 16, and 10 DDIM steps."""
    import torch
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
    from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy

    inputs = {
        "observation.state": PolicyFeature(FeatureType.STATE, (2,)),
        "observation.environment_state": PolicyFeature(FeatureType.ENV, (16,)),
    }
    config = DiffusionConfig(
        input_features=inputs,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (2,))},
        horizon=16,
        n_action_steps=8,
        down_dims=widths,
        noise_scheduler_type="DDIM",
        num_inference_steps=10,
        device="cpu",
    )
    policy = DiffusionPolicy(config).eval()
    batch = {name: torch.zeros(1, 2, *feature.shape) for name, feature in inputs.items()}
    note = f"{sum(weights.numel() for weights in policy.parameters()) / 1e6:.0f} M weights"

    @torch.inference_mode()
    def job():
        policy.predict_action_chunk(batch)
        return Done(note=note)

    return job


def _logs(episodes):
    """(episodes, 200, 6) observations and (episodes, 200, 2) actions of a random walk."""
    import numpy as np

    rng = np.random.default_rng(0)
    return rng.normal(size=(episodes, 200, 6)).cumsum(1).astype("f"), rng.uniform(-1, 1, (episodes, 200, 2))


def update(episodes):
    import numpy as np

    import surefoot
    from surefoot.critics.settings import Training
    from surefoot.learning.objective import Objective
    from surefoot.learning.trainer import Trainer
    from surefoot.learning.transitions import Transitions

    logs = [
        _labelled(surefoot.Episode(str(i), seen, np.float32(sent)), i % 2)
        for i, (seen, sent) in enumerate(zip(*_logs(episodes), strict=True))
    ]
    schema = surefoot.Schema(observation_names=tuple("abcdef"), action_names=("u", "v"))
    data = surefoot.Episodes(tuple(logs), schema)
    critic = surefoot.train(data, horizon=HORIZON, steps=2).critic
    material = Objective(Transitions.of(data, critic))
    training = Training(steps=UPDATES, batch_questions=BATCH, td_n_step=1)

    def job():
        Trainer(critic, material, training).run(None)
        return Done(UPDATES, f"{len(critic.input_scale.mean) + 2} inputs")

    return job


def evaluate_q(episodes):
    """The same decisions, inputs, layers and batch. The policy that it evaluates is as small as can be."""
    import d3rlpy
    import numpy as np

    seen, sent = _logs(episodes)
    states = np.dstack([seen, seen, seen[..., :2]])[:, ::HORIZON]  # as wide as ours: foreseen, and the clock
    chunks, ends = sent.reshape(-1, 2 * HORIZON).astype("f"), np.zeros(states.shape[:2])
    ends[:, -1] = 1
    rewards = ends * (np.arange(episodes) % 2)[:, None]
    dataset = d3rlpy.dataset.MDPDataset(np.vstack(states), chunks, rewards.ravel(), ends.ravel())
    layers = d3rlpy.models.VectorEncoderFactory
    policy = d3rlpy.algos.BCConfig(encoder_factory=layers([8])).create(device="cpu:0")
    policy.build_with_dataset(dataset)
    config = d3rlpy.ope.FQEConfig(
        encoder_factory=layers([128] * 3, activation="swish", use_layer_norm=True),
        batch_size=BATCH,
        gamma=1.0,
        target_update_interval=25,
    )
    fqe = d3rlpy.ope.FQE(policy, config, device="cpu:0")

    def job():
        silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
        fqe.fit(dataset, n_steps=UPDATES, n_steps_per_epoch=UPDATES, **silent)
        return Done(UPDATES, f"{states.shape[2] + chunks.shape[1]} inputs")

    return job


ROWS = [
    Row(
        "decision",
        "One PushT decision: 16 candidates and the critic",
        decide,
        {
            "Small U-Net": (256, 512, 1024),
            "Default U-Net": (512, 1024, 2048),
        },
        diffuse,
        "LeRobot's diffusion policy, 10 steps, one sample",
        target=100,
        prepare=make_chooser,
        unit="decision",
        repeats=3,
        peer_python="SUREFOOT_LEROBOT_PYTHON",
        needs=("SUREFOOT_TEST_DATA",),
    ),
    Row(
        "critic",
        "Numeric critic, TD updates",
        update,
        {"100 episodes": 100, "5,000 episodes": 5000},
        evaluate_q,
        "d3rlpy's FQE",
        target=2,
        unit="update",
        repeats=3,
        peer_python="SUREFOOT_D3RLPY_PYTHON",
    ),
]
