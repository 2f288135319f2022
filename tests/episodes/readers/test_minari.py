"""Datasets written by the real minari package, in each of its stores."""

import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

minari = pytest.importorskip("minari")
EpisodeBuffer = pytest.importorskip("minari.data_collector").EpisodeBuffer

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.parametrize("store", ["hdf5", "arrow", "parquet"]),
]
NAME = "lab/reach-v0"
VECTOR = spaces.Box(-np.inf, np.inf, (2,))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def episode(steps, observations=None, ending="truncations", won=None):
    flags = {"terminations": np.zeros(steps, bool), "truncations": np.zeros(steps, bool)}
    flags[ending][-1] = True
    counts = np.arange(steps + 1, dtype=np.float32)[:, None]
    return EpisodeBuffer(
        observations=counts * np.float32([1, 10]) if observations is None else observations,
        actions=(counts[:-1] + 1) / 8,
        rewards=np.ones(steps),
        infos=None if won is None else {"is_success": np.array(won, bool)},
        **flags,
    )


def write(store, episodes, observation_space=VECTOR, action_space=None, **options):
    return minari.create_dataset_from_buffers(
        NAME,
        episodes,
        observation_space=observation_space,
        action_space=action_space or spaces.Box(-2, 2, (1,)),
        data_format=store,
        **options,
    )


def test_it_matches_minaris_own_reading_by_folder_or_id(tmp_path, store):
    theirs = write(store, [episode(steps) for steps in range(1, 13)])
    for path in (NAME, tmp_path / NAME, tmp_path / NAME / "data"):
        ours = read(path)
        for mine, own in zip(ours, theirs, strict=True):
            assert (mine.name, mine.outcome) == (str(own.id), "unknown")
            assert mine.observations.tolist() == own.observations[:-1].tolist()
            assert mine.actions.tolist() == own.actions.tolist()
    assert (ours.format, ours.schema.action_limits) == (f"Minari {store}", ((-2, 2),))


@pytest.mark.parametrize("limit", [None, 3])
def test_the_four_outcomes_stay_distinct(store, limit):
    episodes = [
        episode(2, ending="terminations", won=[0, 0, 1]),
        episode(2, ending="terminations", won=[1, 0, 0]),  # the reset's info says nothing of the episode
        episode(3, won=[0, 0, 0, 0]),
        episode(1, won=[0, 0]),
    ]
    write(store, episodes, env=limit and gymnasium.make("Pendulum-v1", max_episode_steps=limit))
    found = read(NAME)
    assert [e.outcome for e in found] == ["success", "failure", "timeout", "abort"]
    assert found[0].deadline == limit


def test_nested_spaces(store):
    ones = np.ones((3, 2), np.float32)
    space = spaces.Dict(
        [("goal", VECTOR), ("arm", spaces.Tuple([spaces.Discrete(9), spaces.Box(0, 9, (2, 1))]))]
    )
    write(store, [episode(2, {"goal": ones, "arm": (np.arange(3) + 5, 2 * ones[..., None])})], space)
    episodes = read(NAME)
    assert episodes.observations.tolist() == [[1, 1, 5, 2, 2], [1, 1, 6, 2, 2]]
    assert episodes.schema.observation_names[1:3] == ("observations.goal[1]", "observations.arm.0[0]")
    assert next(episodes.originals("0"))["observations.arm.1"].shape == (2, 1)
    assert read(NAME, Columns(observation=("*.goal",))).schema.observation_dim == 2


@pytest.mark.parametrize("jpeg", [True, False])
@pytest.mark.parametrize("look", ["colour", "grey", "still"])
def test_pixels_alone(store, jpeg, look, looking, pictures, assert_filmed):
    frames = {"colour": pictures, "grey": pictures[..., 0], "still": pictures[[0] * 7]}[look]
    write(store, [episode(6, frames)], spaces.Box(0, 255, frames.shape[1:], np.uint8), jpeg_encoding=jpeg)
    expected = np.broadcast_to(frames.reshape(7, 64, 80, -1), pictures.shape)[:-1]
    assert_filmed(read(NAME, looking), "observations", expected, tolerance=3 * jpeg)
    with pytest.raises(SurefootError, match="--camera all"):
        read(NAME, Columns(cameras=("none",)))


def test_discrete_actions_are_refused(store):
    moves = EpisodeBuffer(
        observations=np.ones((2, 2), np.float32), actions=[1], rewards=[0], terminations=[1], truncations=[0]
    )
    write(store, [moves], action_space=spaces.Discrete(2))
    with pytest.raises(SurefootError, match="actions is Discrete"):
        read(NAME)


def test_damage_is_named(tmp_path, store):
    write(store, [episode(2), episode(3)])
    data = tmp_path / NAME / "data"
    file = data / ("main_data.hdf5" if store == "hdf5" else f"1/part-0.{store}")
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(SurefootError, match=r"(main_data\.hdf5|1) is damaged"):
        read(NAME)
    if store != "hdf5":
        shutil.rmtree(data / "1")
        with pytest.raises(SurefootError, match=r"holds 1 episodes, and its metadata\.json counts 2"):
            read(NAME)
