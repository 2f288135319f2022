"""NumPy archives, divided into episodes in each of the usual ways."""

import pickle

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

STATE = np.arange(14.0).reshape(7, 2)
ENDS = {"episode_ends": [3, 5, 7]}


def archive(file, save=np.savez, **arrays):
    save(file, **{"observations": STATE, "actions": -STATE[:, 0]} | arrays)
    return file


@pytest.mark.parametrize(
    "divider",
    [
        ENDS,
        {"episode_lengths": [3, 2, 2]},
        {"episode_starts": [1, 0, 0, 1, 0, 1, 0]},
        {"episode": [0.0, 0, 0, 1, 1, 2, 2]},
        {"Episode_Index": np.array(list("0001122"), "S")},
        {"terminals": [0, 0, 1, 0, 0, 0, 0], "timeouts": [0, 0, 0, 0, 1, 0, 0]},
    ],
    ids=lambda divider: next(iter(divider)),
)
def test_dividers(tmp_path, divider):
    episodes = read(archive(tmp_path / "log.npz", fps=20, **divider))
    assert [(e.name, len(e)) for e in episodes] == [("0", 3), ("1", 2), ("2", 2)]
    assert episodes.observations.tolist() == STATE.tolist()
    assert (episodes[2].actions.tolist(), episodes.schema.fps) == ([[-10], [-12]], 20)


@pytest.mark.parametrize(
    ("marks", "outcomes"),
    [
        ([0, 1, 0, 0, 0, 0, 1], ["success", "failure", "success"]),
        ([True, False, False], ["success", "failure", "failure"]),
        (["timeout", "Abort", "success"], ["timeout", "abort", "success"]),
    ],
)
def test_outcomes_for_each_step_or_episode(tmp_path, marks, outcomes):
    assert [e.outcome for e in read(archive(tmp_path / "log.npz", success=marks, **ENDS))] == outcomes


def test_a_file_for_each_episode(tmp_path):
    for number, won in ((10, True), (9, False)):
        np.savez(tmp_path / f"run{number}.npz", obs=STATE + number, action=STATE[:-1], is_success=won)
    episodes = read(tmp_path)
    assert [(e.name, len(e), e.outcome) for e in episodes] == [
        ("run9", 6, "failure"),
        ("run10", 6, "success"),
    ]
    assert episodes[1].observations[0].tolist() == [10, 11]


def test_flags(tmp_path):
    np.savez(
        tmp_path / "log.npz", q=STATE, u=STATE[:, 0], trial=list("aaabbcc"), won=[0, 1, 0], t=STATE[:, 0] / 8
    )
    columns = Columns(observation=("q",), action=("u",), episode="trial", success="won", timestamp="t")
    episodes = read(tmp_path / "log.npz", columns)
    assert (episodes[1].name, episodes[1].outcome, episodes.schema.fps) == ("b", "success", 4)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_images_with_channels_first_in_the_unit_range(tmp_path, save, looking, pictures, assert_filmed):
    file = archive(tmp_path / "log.npz", save, top=pictures.transpose(0, 3, 1, 2) / 255, **ENDS)
    assert_filmed(read(file, looking), "top", pictures)


def test_a_pickle_is_never_loaded(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(pickle, "load", lambda *given, **_: loaded.append(given))
    objects = np.array([{}] * 7)
    assert "could run code: infos" in " ".join(read(archive(tmp_path / "a.npz", infos=objects, **ENDS)).notes)
    for key in ("observations", "actions", "success", "episode_ends"):
        with pytest.raises(SurefootError, match="is a pickle"):
            read(archive(tmp_path / "b.npz", **ENDS | {key: objects}))
    assert not loaded


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "Nothing in .* divides it into episodes"),
        ({"episode_ends": [3, 5]}, "episode_ends does not divide its 7 steps"),
        ({"episode_ends": [3.5, 7]}, "episode_ends does not divide"),
        ({"episode": [0, 0, 1, 1, 0, 0, 0]}, "rows must be together"),
        ({"episode": [0, 1]}, "episode does not divide"),
        (ENDS | {"observations": STATE[:5]}, r"observations has shape \(5, 2\), but there are 7 actions"),
        (ENDS | {"actions": np.ones((7, 3, 2))}, "Save a row for each step"),
        (ENDS | {"success": [1, 0]}, "success has shape"),
        (ENDS | {"success": ["won", "no", "no"]}, "episode 0: success is 'won'"),
        (ENDS | {"fps": -1}, "fps must be one positive number"),
    ],
)
def test_bad_archives_name_the_cause(tmp_path, arrays, message):
    with pytest.raises(SurefootError, match=message):
        read(archive(tmp_path / "log.npz", **arrays))


def test_a_file_cut_short(tmp_path):
    file = archive(tmp_path / "log.npz", **ENDS)
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(SurefootError, match=r"log\.npz is damaged"):
        read(file)
