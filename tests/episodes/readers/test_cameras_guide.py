"""The commands of docs/cameras.md, on a tiny PushT dataset with real videos and the default encoder."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from guides import commands

import surefoot
from surefoot.episodes.model import Episode
from surefoot.episodes.vision import embed

ROOT = Path(__file__).parents[3]

for needed in ("av", "gym_pusht", "transformers"):
    pytest.importorskip(needed)


def push(seed, steps=18):
    """The pusher and the block glide to the right together."""
    start = np.random.default_rng(seed).uniform([60, 100, 140, 100, 0], [100, 400, 200, 400, 6])
    states = np.float32(start + np.arange(steps + 2)[:, None] * [8, 0, 8, 0, 0])
    return Episode(str(seed), states[:-2], states[2:, :2])


@pytest.fixture
def pixels(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return runpy.run_path(str(ROOT / "benchmarks/pixels.py"))


def test_the_guide(tmp_path, monkeypatch, shell, pixels):
    monkeypatch.chdir(tmp_path)
    pushes = [push(seed) for seed in range(10)]
    pixels["write_dataset"](Path("pusht-videos"), pushes)
    pixels["write_outcomes"](Path("outcomes.csv"), ["success", "timeout"] * 5)
    answers = {name: shell.json(*words) for name, words in commands("cameras.md").items()}

    assert list(answers) == ["inspect", "fit", "advise", "train", "rollout"]
    assert (answers["inspect"]["frames"], answers["inspect"]["observation_dim"]) == (180, 2 + 256)
    assert answers["advise"]["horizon"] == answers["fit"]["horizon"]
    assert (answers["train"]["train_episodes"], answers["rollout"]["episodes"]) == (8, 1)
    [camera] = surefoot.load("runs/sighted").layout.cameras
    assert camera.encoder == "facebook/dinov2-small"

    recorded = surefoot.read("pusht-videos")
    live = embed(camera, np.stack(list(pixels["draw"]([each.observations[9] for each in pushes]))))
    nearest = np.linalg.norm(live[:, None] - recorded.observations[:, 2:], axis=2).argmin(axis=1)
    assert recorded.owners[nearest].tolist() == list(range(10))


def test_a_block_drawn_at_the_goal_covers_it(pixels):
    beside, on = pixels["draw"]([[50, 50, 400, 100, 0], [50, 50, 256, 256, np.pi / 4]])
    goal_green = [(frame == (144, 238, 144)).all(axis=2).sum() for frame in (beside, on)]
    assert goal_green[1] < 0.02 * goal_green[0]
