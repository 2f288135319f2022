import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surefoot
from surefoot import Episode, Episodes, Schema, SurefootError
from surefoot.base.folders import new_folder
from surefoot.episodes.windows import Plans


def counting(lengths):
    """Episodes whose every action is its episode's number, then its step."""
    episodes = [
        Episode(str(i), np.zeros((n, 1), np.float32), np.c_[np.full(n, i), np.arange(n)].astype(np.float32))
        for i, n in enumerate(lengths)
    ]
    return Episodes(tuple(episodes), Schema(observation_names=("o",), action_names=("episode", "step")))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=5), st.integers(1, 16))
def test_chunks_never_cross_an_episodes_end_and_padding_is_masked(lengths, length):
    episodes = counting(lengths)
    chunks, real = Plans.of(episodes).chunks(np.arange(episodes.frames), length)
    assert (chunks[..., 0] == episodes.owners[:, None]).all()
    assert (real == (chunks[..., 1] == episodes.steps[:, None] + np.arange(length))).all()
    assert (real.sum(axis=1) == np.minimum(episodes.remaining, length)).all()


def test_every_field_survives_the_store(tmp_path, agent, slalom):
    episodes = surefoot.rollout(agent, slalom, 3).played + surefoot.record(slalom, 4, dagger=1, tags=True)
    surefoot.write(episodes, tmp_path / "data")
    stored = surefoot.read(tmp_path / "data")
    assert stored.schema == episodes.schema
    np.testing.assert_equal([asdict(e) for e in stored], [asdict(e) for e in episodes])


def test_an_episode_that_broke_off_at_its_reset_is_stored_counted_and_not_learnt_from(tmp_path):
    episodes = counting([30, 40])
    nothing = np.empty((0, 1), np.float32), np.empty((0, 2), np.float32)
    broken = Episode("broken", *nothing, surefoot.Outcome.ABORT, fault="reset() raised OSError")
    surefoot.write(episodes.holding([broken, *episodes]), tmp_path / "data")
    stored = surefoot.read(tmp_path / "data")
    np.testing.assert_equal(asdict(stored[0]), asdict(broken))
    assert [episode.name for episode in stored.without_faults()] == ["0", "1"]
    assert surefoot.inspect(stored).faults == 1
    surefoot.write(episodes.holding([broken]), tmp_path / "alone")
    with pytest.raises(SurefootError, match="raised OSError"):
        surefoot.read(tmp_path / "alone").without_faults()
    with pytest.raises(SurefootError, match="has no observations"):
        episodes.holding([Episode("empty", *nothing)])


@given(st.lists(st.integers(1, 12), min_size=1, max_size=9), st.integers(1, 60))
def test_a_sample_has_as_many_frames_as_fit_from_the_starts_of_episodes(lengths, frames):
    sample = counting(lengths).sample(frames)
    assert sample.frames == min(frames, sum(lengths))
    assert (sample.actions[:, 1] == sample.steps).all()
    assert (np.diff(sample.actions[:, 0]) >= 0).all()


@pytest.fixture
def saved(tmp_path):
    surefoot.write(counting([3, 4]), tmp_path / "data")
    return tmp_path / "data"


@pytest.mark.parametrize("name", ["frames.parquet", "episodes.parquet", "config.json", "manifest.json"])
def test_a_damaged_file_is_named(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-9])
    with pytest.raises(SurefootError, match=name):
        surefoot.read(saved)


def test_a_later_version_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(SurefootError, match="Upgrade"):
        surefoot.read(saved)


def test_an_interrupted_write_leaves_the_old_folder_and_nothing_else(saved):
    with (
        pytest.raises(KeyboardInterrupt),
        new_folder(saved, "episodes", counting([1]).schema, overwrite=True),
    ):
        raise KeyboardInterrupt
    assert list(saved.parent.iterdir()) == [saved]
    assert surefoot.read(saved).frames == 7


def test_overwriting_needs_asking_and_spares_other_files(saved):
    with pytest.raises(SurefootError, match="--overwrite"):
        surefoot.write(counting([5]), saved)
    surefoot.write(counting([5]), saved, overwrite=True)
    assert surefoot.read(saved).frames == 5
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(SurefootError, match=r"notes\.txt"):
        surefoot.write(counting([6]), saved, overwrite=True)


def test_nan_is_refused_by_episode_frame_and_field():
    episodes = counting([3, 4])
    episodes[1].actions[2, 1] = np.nan
    with pytest.raises(SurefootError, match="episode 1, frame 2: step is nan"):
        episodes.holding(episodes)
