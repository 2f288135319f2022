"""Make this release's golden samples, one of each stored format: python tests/helpers/make_golden.py

Run it when a format changes on purpose. The archives of earlier releases stay, and must still open.
"""

import json
import shutil
import tarfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import table
import transformers
from golden import ARCHIVES, OPENERS, WRAPPED, apart, checkpoints, noted

import surefoot
from surefoot.base.networks import Network, seeded
from surefoot.base.resuming import resumable

SLALOM = "surefoot/Slalom-v0"
PRESET = """version = 1
fps = 20
features = [{ columns = [0, 1] }, { columns = [0], change = true, squash = 0.1 }]
"""
EXPERIMENT = """version = 1
primary = ["td", "mc"]
seeds = [1]
cases.file = "cases.jsonl"
play = { epsilon = 0.5, splits = ["test"] }
states = 2
training = { steps = 2, batch_questions = 4 }
conditions = { mc = { td_weight = 0 }, td = { td_weight = 1 } }
"""
QUICK = {"steps": 2, "batch_questions": 4, "device": "cpu"}
_weights = Network.weights


def repeating(network):
    """Each large array repeats its first few values, so that a network of any width packs into a kilobyte."""
    return {
        name: np.resize(values.ravel()[:13], values.shape)
        if values.size > 48 and "scale" not in name
        else values
        for name, values in _weights(network).items()
    }


def settled(network):
    network.load(repeating(network))
    return network


def robots(folder):
    (folder / "preset.toml").write_text(PRESET)
    taught = surefoot.record(SLALOM, 2, tags=True, workers=1)
    taught = taught.holding(episode.first(24) for episode in taught)
    kernel = surefoot.fit(taught, head="kernel", horizon=4, bandwidth=0.02)
    played = surefoot.rollout(
        kernel, surefoot.Environment(SLALOM, {"gust": 0.05}, deadline=9), 8, workers=1
    ).played
    played = played.holding(
        replace(e, outcome=surefoot.Outcome.SUCCESS) if i % 2 else e for i, e in enumerate(played)
    )
    surefoot.write(played.holding([*played.items[6:], taught[0]]), folder / "episodes")

    critic = surefoot.train(
        played.holding(played.items[:6]), **QUICK | {"steps": 40, "eval_every": 40}
    ).critic
    settled(critic).save(folder / "critic")
    surefoot.attach(kernel, critic).save(folder / "kernel-agent")
    flow = surefoot.fit(taught, preset=folder / "preset.toml", horizon=4, updates=20, device="cpu")
    surefoot.attach(flow, critic, choose=True, candidates=2).save(folder / "flow-agent")
    surefoot.fit(table.demonstrations(3), updates=20, head="mlp", device="cpu").save(folder / "mlp-agent")
    surefoot.wrap(WRAPPED, data=taught, horizon=1).save(folder / "wrapped-agent")

    recorder = surefoot.Recorder(folder / "journal", kernel, fps=20)
    kernel.reset(seed=0)
    for observation in taught[0].observations[:5]:
        recorder.step(observation, kernel.act(observation))
    recorder.finish("timeout")


def games(folder):
    mazes = [case for case in surefoot.cases(tasks=["maze"]) if case.size == "8x8"]
    cohort = [next(case for case in mazes if case.split == split) for split in ("train", "dev", "test")]
    cohort = [case.but(arguments=case.arguments | {"deadline": 3}) for case in cohort]
    surefoot.write_cases(cohort, folder / "cases.jsonl")
    taught = surefoot.record(cases=cohort, workers=1)
    surefoot.write(taught.holding(taught.items[:1]), folder / "game-episodes")
    for name, backbone in (("compact-model", "compact"), ("text-model", "small")):
        settled(surefoot.train(taught, backbone=backbone, **QUICK).critic).save(folder / name)

    played = surefoot.rollout(folder / "compact-model", cases=cohort, workers=1).played
    asked = surefoot.questions(played, retain=surefoot.questions(taught, states=2))
    asked.save(folder / "questions")
    critic = surefoot.train(asked, init_checkpoint=folder / "compact-model", **QUICK).critic
    surefoot.attach(folder / "compact-model", critic).save(folder / "game-agent")

    (folder / "experiment.toml").write_text(EXPERIMENT)
    with mock.patch("surefoot.workflows.experiments.running.archive_source", Path.touch):  # far too large
        surefoot.experiment(folder / "experiment.toml", folder / "experiment", device="cpu", workers=1)


def cameras(folder):
    sizes = {"embedding_size": 2, "hidden_sizes": [4], "depths": [1], "layer_type": "basic"}
    with seeded(0):
        transformers.ResNetModel(transformers.ResNetConfig(**sizes)).save_pretrained(folder / "encoder")
    frame = np.arange(16 * 16 * 3).astype(np.uint8).reshape(1, 16, 16, 3)
    np.savez(folder / "filmed.npz", top=frame, action=[0.0], episode_ends=[1])
    surefoot.read(folder / "filmed.npz", surefoot.Columns(encoder=str(folder / "encoder")))


def stopped_run(folder):
    with resumable(folder / "run", {"seed": 0}):
        checkpoints().offer(lambda: {"step": 3, "rate": 0.1, "moments": [np.arange(2.0)]}, last=True)
        shutil.copytree(folder / "run.unfinished", folder / "stopped.unfinished")


def anonymous(entry):
    return entry.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def main():
    archive = ARCHIVES / f"{version('surefoot')}.tar.xz"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with apart(folder), mock.patch.object(Network, "weights", repeating):
            for make in (robots, games, cameras, stopped_run):
                make(folder)
        (folder / "noted.json").write_text(
            json.dumps({name: noted(folder, name) for name in OPENERS}, indent=0)
        )
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(folder, ".", filter=anonymous)
    print(f"Wrote {len(OPENERS)} samples to {archive}: {archive.stat().st_size / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
