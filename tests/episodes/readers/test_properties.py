"""Any episodes, written in any format, are read back as they were."""

import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import surefoot
from surefoot import Episode, Episodes, Outcome, Schema
from surefoot.episodes.model import Decisions
from surefoot.episodes.windows import Plans

NUMBERS = st.floats(-(2.0**40), 2.0**40, width=32)
SIZES = st.integers(1, 4)


def numbers(*shape):
    return arrays(np.float32, shape, elements=NUMBERS)


@st.composite
def recordings(draw):
    observed, acted, items = draw(SIZES), draw(SIZES), []
    for number, length in enumerate(draw(st.lists(st.integers(1, 5), min_size=1, max_size=12))):
        outcome = draw(st.sampled_from([Outcome.SUCCESS, Outcome.FAILURE])) if number else Outcome.SUCCESS
        items.append(
            Episode(str(number), draw(numbers(length, observed)), draw(numbers(length, acted)), outcome)
        )
    return Episodes(tuple(items), Schema(observation_names=("o",) * observed, action_names=("a",) * acted))


@st.composite
def rollouts(draw):
    """Recordings in which each episode has its own choice of the optional fields, in shapes of its own."""
    plain, items = draw(recordings()), []
    for episode in plain.items[:4]:
        frames, acted, choices = len(episode), plain.schema.action_dim, draw(SIZES)
        steps = np.arange(0, frames, draw(SIZES))
        candidates, played = draw(numbers(len(steps), choices, draw(SIZES), acted)), steps % choices
        chances, forecasts = (
            np.full((len(steps), choices), 1 / choices),
            np.full(len(steps), np.nan, np.float32),
        )
        optional = {
            "rewards": numbers(frames),
            "plans": numbers(frames, draw(SIZES), acted),
            "decisions": st.just(Decisions(steps, candidates, chances, played, played - 1, forecasts)),
            "outcome": st.sampled_from(Outcome),
            **dict.fromkeys(("name", "policy", "route", "fault"), st.text(max_size=3)),
            **dict.fromkeys(("deadline", "seed"), st.integers(1, 2**63 - 1)),
        }
        items.append(replace(episode, **draw(st.fixed_dictionaries({}, optional=optional))))
    return plain.holding(items)


def successes(episodes):
    return episodes.succeeded[episodes.owners] & (episodes.remaining == 1)


def as_csv(path, episodes, order):
    header = [f"observation_{i}" for i in range(episodes.schema.observation_dim)]
    header += [f"action_{i}" for i in range(episodes.schema.action_dim)]
    columns = (
        episodes.observations,
        episodes.actions,
        episodes.owners,
        episodes.steps / 8,
        successes(episodes),
    )
    header = ",".join([*header, "episode", "timestamp", "success"])
    np.savetxt(path / "log.csv", np.column_stack(columns)[order], "%.17g", ",", header=header)
    return path / "log.csv"


def as_lerobot(path, episodes, order):
    """With the rows in any order, over two files."""
    rows = {"observation.state": episodes.observations.tolist(), "action": episodes.actions.tolist()}
    rows |= {
        "episode_index": episodes.owners,
        "frame_index": episodes.steps,
        "next.success": successes(episodes),
    }
    for number, part in enumerate(np.array_split(order, 2)):
        pq.write_table(pa.table(rows).take(part), path / f"{number}.parquet", row_group_size=3)
    (path / "meta").mkdir()
    (path / "meta/info.json").write_text(
        json.dumps({"codebase_version": "v3.0", "data_path": "{file_index}.parquet"})
    )
    return path


def flat_arrays(episodes):
    return {"state": episodes.observations, "action": episodes.actions, "success": successes(episodes)}


def as_npz(path, episodes, order):
    np.savez(path / "log.npz", episode_lengths=episodes.lengths, **flat_arrays(episodes))
    return path / "log.npz"


def as_zarr(path, episodes, order):
    group = pytest.importorskip("zarr").open_group(path, mode="w", zarr_format=2)
    for name, values in flat_arrays(episodes).items():
        group.create_array(f"data/{name}", data=values, config={"write_empty_chunks": True})
    group.create_array("meta/episode_ends", data=np.cumsum(episodes.lengths))
    return path


def as_robomimic(path, episodes, order):
    with pytest.importorskip("h5py").File(path / "demos.hdf5", "w") as file:
        for episode in episodes:
            demo = file.create_group(f"data/demo_{episode.name}")
            demo["obs/state"], demo["actions"] = episode.observations, episode.actions
            demo.attrs["outcome"] = episode.outcome.value
    return path / "demos.hdf5"


@pytest.mark.parametrize("write", [as_csv, as_lerobot, as_npz, as_zarr, as_robomimic])
@settings(max_examples=10)
@given(recordings(), st.data())
def test_a_reader_gives_back_every_number_in_its_episode(write, episodes, data):
    order = np.array(data.draw(st.permutations(range(episodes.frames))))
    with tempfile.TemporaryDirectory() as folder, mock.patch("surefoot.episodes.parquet._BATCH_VALUES", 20):
        found = surefoot.read(write(Path(folder), episodes, order))
        key = next(name for name in next(found.originals(found[-1].name)) if name.startswith("action"))
        firsts = [np.ravel(frame[key])[0] for frame in found.originals(found[-1].name)]
    np.testing.assert_equal(
        *([(e.observations, e.actions, e.outcome) for e in each] for each in (found, episodes))
    )
    np.testing.assert_equal(firsts, episodes[-1].actions[:, 0])


@given(rollouts(), st.sampled_from([1, 30, 2**20]))
def test_the_store_keeps_every_field_however_it_is_cut_into_groups(episodes, size):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("surefoot.episodes.store._GROUP_NUMBERS", size),
        mock.patch("surefoot.episodes.parquet._BATCH_VALUES", size),
    ):
        surefoot.write(episodes, folder)
        stored = surefoot.read(folder)
    np.testing.assert_equal(*([asdict(e) for e in each] for each in (stored, episodes)))
    assert [e.digest() for e in stored] == [e.digest() for e in episodes]


@given(rollouts(), st.integers(1, 7))
def test_chunks_are_the_plans_or_else_the_actions_that_follow(episodes, length):
    plans = [e.actions[t:] if e.plans is None else e.plans[t] for e in episodes for t in range(len(e))]
    chunks, real = Plans.of(episodes).chunks(np.arange(episodes.frames), length)
    for chunk, mask, plan in zip(chunks, real, plans, strict=True):
        np.testing.assert_equal(chunk[mask], plan[:length])
        assert (chunk[~mask] == plan[-1]).all()


@given(rollouts(), st.integers(1, 60))
def test_batches_hold_each_episode_once_and_in_order(episodes, size):
    with mock.patch("surefoot.episodes.model._BATCH_NUMBERS", size):
        assert tuple(episode for batch in episodes.batches() for episode in batch) == episodes.items
