"""Reading recordings into chunks, and how the commands that read them grow with their size."""

import json
import os
from functools import partial

from . import Done, Row, command, public_data, scratch

CHUNK, BATCH = 16, 256
PEER_BATCHES = 40  # of its epoch: the rest would take minutes, at the same cost each
GROWTH = {  # frames, and the frames of an episode
    "100,000 frames, 250 episodes": (10**5, 400),
    "1 million frames, 2,500 episodes": (10**6, 400),
    "10 million frames, 25,000 episodes": (10**7, 400),
}
SHORT_EPISODES = {"1 million frames, 25,000 episodes": (10**6, 40)}


def logs(form, size):
    return scratch() / f"arm-{form}-{size[0]}-{size[1]}"


def write_logs(form, size):
    from . import _arm_logs

    if not logs(form, size).exists():
        getattr(_arm_logs, f"write_{form}")(logs(form, size), *size)


def dataset(source):
    return scratch() / source if isinstance(source, str) else logs("lerobot", source)


def write_dataset(source):
    """A public dataset is copied without its cameras, so that neither side decodes a video."""
    if not isinstance(source, str):
        return write_logs("lerobot", source)
    from shutil import copyfile, copytree

    root = copytree(public_data(source), dataset(source), copy_function=copyfile)
    info = json.loads((root / "meta/info.json").read_text())
    info["features"] = {name: kind for name, kind in info["features"].items() if kind["dtype"] != "video"}
    return (root / "meta/info.json").write_text(json.dumps(info))


def shuffled_batches(frames):
    import numpy as np

    return np.split(np.random.default_rng(0).permutation(frames), range(BATCH, frames, BATCH))


def checksum(states, chunks, real):
    """The same on both sides, if they give the same first batch."""
    return f"sum {states.sum(dtype=float) + chunks[real].sum(dtype=float):.6g}"


def our_chunks(source):
    """Open the dataset, and give each frame's state, chunk and mask once, in shuffled batches."""
    from surefoot import read
    from surefoot.episodes.windows import Plans

    def job():
        episodes = read(dataset(source))
        plans, note = Plans.of(episodes), ""
        for frames in shuffled_batches(episodes.frames):
            batch = episodes.observations[frames], *plans.chunks(frames, CHUNK)
            note = note or checksum(*batch)
        return Done(episodes.frames, note)

    return job


def lerobot_chunks(source):
    """The same, by batched reads. The untimed first run fills its Arrow cache, and opening is not counted."""
    os.environ |= {"HF_HOME": str(scratch() / "huggingface"), "HF_HUB_OFFLINE": "1"}
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from torch.utils.data import DataLoader

    fps = json.loads((dataset(source) / "meta/info.json").read_text())["fps"]
    offsets = {"action": [step / fps for step in range(CHUNK)]}
    opened = LeRobotDataset("local/arm", dataset(source), delta_timestamps=offsets)
    batches = [frames.tolist() for frames in shuffled_batches(len(opened))[:PEER_BATCHES]]

    def job():
        note = ""
        for batch in DataLoader(opened, batch_sampler=batches):
            parts = batch["observation.state"], batch["action"], ~batch["action_is_pad"]
            note = note or checksum(*(part.numpy() for part in parts))
        return Done(sum(map(len, batches)), note)

    return job


def through(verb, form, size):
    """The whole command, in a process of its own. `train` makes the same number of updates at every size."""
    data = logs(form, size)
    training = "--input", data, "--output-dir", scratch() / "critic", "--overwrite", "--steps", 300
    return partial(command, verb, *(training if verb == "train" else [data]), "--json")


def reading(name, inputs, needs=()):
    work, beside = "Reading states and actions into chunks", "LeRobotDataset, batched"
    peer = {"peer": lerobot_chunks, "beside": beside, "target": 20, "peer_python": "SUREFOOT_LEROBOT_PYTHON"}
    return Row(
        name, work, our_chunks, inputs, prepare=write_dataset, unit="frame", repeats=3, needs=needs, **peer
    )


ROWS = [
    reading("read-arm", {"40,000 frames": (40_000, 400), "1 million frames": (10**6, 400)}),
    reading("read-so101", {"35,144 frames": "so101_bimanual_desk_v30"}, needs=("SUREFOOT_TEST_DATA",)),
    *(
        Row(
            f"growth-{verb}-{form}",
            f"`{verb}` on {words}",
            partial(through, verb, form),
            GROWTH | (SHORT_EPISODES if form == "lerobot" else {}),
            prepare=partial(write_logs, form),
            repeats=1,
            warm_up=False,
        )
        for form, words in (("native", "the native store"), ("lerobot", "LeRobot Parquet"))
        for verb in ("inspect", "advise", "train")
    ),
]
