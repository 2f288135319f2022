"""How each golden sample is opened, and what is noted of it. `make_golden.py` makes the samples."""

import hashlib
import os
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import torch

import surefoot
from surefoot.base.checkpoints import Checkpoints
from surefoot.base.resuming import resumable
from surefoot.episodes.vision import embed
from surefoot.tasks.presets import find_preset
from surefoot.workflows.experiments.declaration import Declaration

ARCHIVES = Path(__file__).parents[1] / "golden"
WRAPPED = "numpy:atleast_2d"  # a policy that every machine has: its one action is its observation


@contextmanager
def apart(folder):
    """With the folder's own cache of embeddings, and none of the user's configuration."""
    with TemporaryDirectory() as configuration:
        places = {"SUREFOOT_CACHE": str(folder / "cache"), "XDG_CONFIG_HOME": configuration}
        with mock.patch.dict(os.environ, places):
            yield


def flat(value, place=""):
    """Nested values as one dictionary of numbers and text. What is None is left out."""
    if isinstance(value, np.ndarray):
        return {place: f"{value.shape} {hashlib.sha256(repr(value.tolist()).encode()).hexdigest()[:8]}"}
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, part in parts for name, leaf in flat(part, f"{place}/{key}").items()}
    return {} if value is None else {place: value}


def episodes(path):
    opened = surefoot.read(path)
    return [opened.schema, *map(asdict, opened)]


def play(agent, observations):
    agent.reset(seed=0)
    return [(np.asarray(agent.act(seen)).tolist(), agent.success_probability) for seen in observations]


def robot_agent(path):
    surefoot.wrap(WRAPPED)  # which trusts it
    return play(surefoot.load(path), surefoot.read(path.parent / "episodes")[0].observations[:9])


def mlp_agent(path):
    agent = surefoot.load(path)
    return agent.identity, play(agent, agent.demonstrations[0].observations[:9])


def critic(path):
    score = surefoot.score(path, path.parent / "episodes")
    return score.brier, score.nll, score.time_brier


def game_agent(path):
    """Shown stored views, so that the games themselves are free to change."""
    views = surefoot.read(path.parent / "game-episodes")[0].views
    rows = zip(
        views.tasks,
        views.states,
        views.steps_left,
        views.moves,
        views.descriptions,
        views.offered,
        views.facts,
        strict=True,
    )
    keys = "task", "state", "steps_left", "moves", "descriptions", "offered", "facts"
    agent = surefoot.load(path)
    logits = agent.policy.model.answer(views[:2], views.offered[:2], "boolean")[views.offered[:2]]
    return logits.tolist(), play(agent, [dict(zip(keys, row, strict=True)) for row in rows][:3])


def questions(path):
    opened = surefoot.QuestionSet.read(path)
    return opened.counts(), opened.digest()


def experiment(path):
    summary = surefoot.summarize(path)
    return summary.complete, summary.seeds, summary.control, asdict(summary.primary)


def cache(path):
    """The stored embeddings are found again, and are still what the encoder makes of the frames."""
    filmed = surefoot.read(path.parent / "filmed.npz", surefoot.Columns(encoder=str(path.parent / "encoder")))
    live = embed(filmed.schema.cameras[0], np.load(path.parent / "filmed.npz")["top"])
    names = sorted(file.name for file in path.rglob("*.safetensors"))
    return names, filmed.observations[0, :4].tolist(), live[0, :4].tolist()


def checkpoints():
    return Checkpoints(torch.nn.Identity())


def stopped_run(path):
    with TemporaryDirectory() as scratch:  # a run that ends well removes its progress
        shutil.copytree(path, Path(scratch, "run.unfinished"))
        with resumable(Path(scratch, "run"), {"seed": 0}):
            return checkpoints().latest()


OPENERS = {
    **dict.fromkeys(("episodes", "journal", "game-episodes"), episodes),
    **dict.fromkeys(("kernel-agent", "flow-agent", "wrapped-agent"), robot_agent),
    **dict.fromkeys(("compact-model", "text-model", "game-agent"), game_agent),
    "mlp-agent": mlp_agent,
    "critic": critic,
    "questions": questions,
    "experiment": experiment,
    "cache": cache,
    "stopped.unfinished": stopped_run,
    "cases.jsonl": surefoot.read_cases,
    "preset.toml": find_preset,
    "experiment.toml": Declaration.read,
}


def noted(folder, name):
    with apart(folder):
        return flat(OPENERS[name](folder / name))
