"""PushT from pixels: LeRobot datasets with AV1 videos, taken through `fit`, `advise` and `train`.

    python benchmarks/pixels.py pusht.zarr runs/pixels --agent runs/pusht
    python benchmarks/pixels.py pusht.zarr --probe

The demonstrations are Diffusion Policy's, drawn again from their states. None reaches the simulator's
threshold, so the critic learns from drawn rollouts of AGENT (`fit --preset pusht`) and their true outcomes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import PUSHT, print_table

import surefoot
from surefoot.episodes.readers.video import frames_at
from surefoot.episodes.vision import camera_for, embed

CAMERA, FPS = "observation.image", 10
DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
FIRST = {"chunk_index": 0, "file_index": 0}


def draw(states):
    """A frame for each state. A reset turns the block about its centre of gravity, so undo that shift."""
    with gymnasium.make(PUSHT, obs_type="pixels") as env:
        for *pusher, x, y, angle in np.asarray(states, float):
            start = [*pusher, x - 45 * np.sin(angle), y - 45 * (1 - np.cos(angle)), angle]
            yield env.unwrapped.reset(options={"reset_to_state": start})[0]


def write_dataset(root, episodes):
    """LeRobot v3.0, with the pusher's position as the state: the block is only in the video."""
    states = np.concatenate([episode.observations for episode in episodes])
    lengths = [len(episode) for episode in episodes]
    steps = np.concatenate([np.arange(length) for length in lengths])
    rows = {
        "observation.state": list(states[:, :2]),
        "action": [action for episode in episodes for action in episode.actions],
        "timestamp": np.float32(steps / FPS),
        "frame_index": steps,
        "episode_index": np.repeat(np.arange(len(lengths)), lengths),
    }
    entries = {"episode_index": range(len(lengths)), "length": lengths}
    entries |= {f"{kind}/{key}": [0] * len(lengths) for kind in ("data", f"videos/{CAMERA}") for key in FIRST}
    entries[f"videos/{CAMERA}/from_timestamp"] = np.flatnonzero(steps == 0) / FPS
    for name, table in ((DATA.format(**FIRST), rows), ("meta/episodes/chunk-000/file-000.parquet", entries)):
        (root / name).parent.mkdir(parents=True)
        pq.write_table(pa.table(table), root / name)
    features = {CAMERA: {"dtype": "video", "shape": [96, 96, 3]}}
    info = {"codebase_version": "v3.0", "fps": FPS, "data_path": DATA, "video_path": VIDEO}
    (root / "meta/info.json").write_text(json.dumps(info | {"features": features}))
    write_video(root / VIDEO.format(video_key=CAMERA, **FIRST), draw(states))


def write_video(file, frames):
    """With LeRobot's settings."""
    os.environ.setdefault("SVT_LOG", "1")
    file.parent.mkdir(parents=True)
    with av.open(file, "w") as container:
        options = {"g": "2", "crf": "30", "preset": "12"}
        stream = container.add_stream("libsvtav1", FPS, options, width=96, height=96, pix_fmt="yuv420p")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def write_outcomes(file, outcomes):
    file.write_text("episode,outcome\n" + "".join(f"{i},{word}\n" for i, word in enumerate(outcomes)))


def run(command, folder):
    """A row of the table: the command's seconds of CPU, and its answer."""
    before = os.times()
    words = [sys.executable, "-m", "surefoot", *command.split(), "--json"]
    cold = os.environ | {"SUREFOOT_CACHE": str(folder.resolve() / "cache")}
    answer = json.loads(subprocess.check_output(words, cwd=folder, env=cold))
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    answer |= answer.get("test", {})
    shown = (
        "frames",
        "observation_dim",
        "horizon",
        "lower",
        "upper",
        "selected_step",
        "brier",
        "prior_brier",
    )
    found = {key: answer[key] for key in (*shown, "success_rate", "score") if key in answer}
    return (
        f"`{command}`",
        f"{seconds:.0f}",
        ", ".join(f"{key} {value and round(value, 3)}" for key, value in found.items()),
    )


def through_the_commands(demonstrations, options):
    out = options.out
    if not out.exists():
        played = surefoot.rollout(options.agent, PUSHT, options.rollouts, workers=1).played
        write_dataset(out / "demos", demonstrations.items[: options.demonstrations])
        write_dataset(out / "rollouts", played)
        write_outcomes(out / "outcomes.csv", [episode.outcome for episode in played])
        print(f"{played.succeeded.sum()} of {len(played)} rollouts succeeded, in {played.frames} frames.")
    commands = [
        "fit demos --out agent --overwrite",
        "advise demos --agent agent",
        "advise demos --camera none",
        f"rollout agent --env {PUSHT} --env-arg obs_type=pixels_agent_pos --episodes 3 --workers 1",
        "train --input rollouts --outcomes outcomes.csv --output-dir critic --overwrite",
    ]
    print_table("From pixels", ["Command", "CPU seconds", "Answer"], [run(each, out) for each in commands])


def probe(demonstrations, frames=600):
    """How well ridge regression finds the block: fitted on a video's frames, and tested on fresh ones."""
    states = demonstrations.observations[np.linspace(0, demonstrations.frames - 1, frames).astype(int)]
    images, known = np.stack(list(draw(states))), 4 * frames // 5
    with tempfile.TemporaryDirectory() as scratch:
        write_video(video := Path(scratch, "videos/probe.mp4"), images[:known])
        images[:known] = list(frames_at(video, np.arange(known) / FPS))
    poses = np.column_stack([states[:, 2:4], np.cos(states[:, 4]), np.sin(states[:, 4])])

    def errors(inputs):
        inputs = (inputs - inputs[:known].mean(0)) / (inputs[:known].std(0) + 1e-6)
        seen, centre = inputs[:known], poses[:known].mean(0)
        gram = seen.T @ seen + 30 * np.eye(seen.shape[1])
        guesses = inputs[known:] @ np.linalg.solve(gram, seen.T @ (poses[:known] - centre)) + centre
        turns = np.angle((guesses[:, 2:] @ [1, 1j]) / (poses[known:, 2:] @ [1, 1j]), deg=True)
        distances = np.linalg.norm(guesses[:, :2] - poses[known:, :2], axis=1)
        nearest = ((seen**2).sum(axis=1) - 2 * inputs[known:] @ seen.T).argmin(axis=1)
        misses = np.linalg.norm(poses[nearest, :2] - poses[known:, :2], axis=1)
        return [f"{np.median(values):.0f}" for values in (distances, abs(turns), misses)]

    rows = [["The pusher's position alone", "", *errors(states[:, :2])]]
    for change in ({}, {"grain": 0}, {"grid": 1}, {"layers": 12}, {"layers": 3}, {"pixels": 84}):
        camera = camera_for(CAMERA).but(**change)
        embed(camera, images[:1])  # loads the encoder
        start = time.process_time()
        embeddings = np.concatenate([embed(camera, batch) for batch in np.array_split(images, frames // 16)])
        rows.append(
            [change or "Default", f"{1000 * (time.process_time() - start) / frames:.0f}", *errors(embeddings)]
        )
    print_table(
        "Linear probe",
        ["Embedding", "CPU ms a frame", "Position, pixels", "Angle, degrees", "Nearest frame, pixels"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zarr", type=Path)
    parser.add_argument("out", type=Path, nargs="?", help="The datasets are drawn only if it is new.")
    parser.add_argument("--agent", type=Path)
    parser.add_argument("--demonstrations", type=int, default=30)
    parser.add_argument("--rollouts", type=int, default=30)
    parser.add_argument("--probe", action="store_true")
    options = parser.parse_args()
    if options.probe:
        probe(surefoot.read(options.zarr))
    elif options.out and options.agent:
        through_the_commands(surefoot.read(options.zarr), options)
    else:
        parser.error("give OUT and --agent, or --probe")
