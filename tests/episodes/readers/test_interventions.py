"""An episode in which a person took over is the policy's failure, wherever it is read from."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gymnasium import spaces

import surefoot
from surefoot import Columns, Outcome, SurefootError
from surefoot.workflows.fit import demonstrations

# Three episodes of three steps, which all end well. A person played the middle of the second.
EPISODE, FRAME = np.divmod(np.arange(9), 3)
STATE = np.column_stack([np.arange(9.0), FRAME]).astype(np.float32)
ACTION, WON, TAKEN = STATE[:, :1] / 8, FRAME == 2, np.arange(9) == 4


def as_csv(folder, column):
    rows = zip(EPISODE, *STATE.T, ACTION[:, 0], WON, TAKEN, strict=True)
    lines = [f"episode,observation_x,observation_y,action,success,{column}"]
    (folder / "log.csv").write_text("\n".join(lines + [",".join(map(str, row)) for row in rows]))
    return folder / "log.csv"


def as_csv_folder(folder, column):
    for i in range(3):
        flags = [f",{column}", ",", ",yes", ",no"] if i == 1 else [""] * 4
        lines = ["observation_x,observation_y,action,success", *(f"{i},{t},1,{t == 2}" for t in range(3))]
        (folder / f"{i}.csv").write_text("\n".join(map(str.__add__, lines, flags)))
    return folder


def as_npz(folder, column):
    np.savez(folder / "log.npz", obs=STATE, action=ACTION, episode=EPISODE, success=WON, **{column: TAKEN})
    return folder / "log.npz"


def as_npz_folder(folder, column):
    for i, rows in enumerate(np.arange(9).reshape(3, 3)):
        flags = {column: TAKEN[rows].astype(float)} if i == 1 else {}
        np.savez(folder / f"{i}.npz", obs=STATE[rows], action=ACTION[rows], success=True, **flags)
    return folder


def as_lerobot(folder, column):
    columns = {"episode_index": EPISODE, "frame_index": FRAME, "observation.state": STATE.tolist()}
    columns |= {"action": ACTION.tolist(), "next.success": WON, column: TAKEN[:, None].tolist()}
    for name in ("data", "meta"):
        (folder / name).mkdir()
    pq.write_table(pa.table(columns).take([8, 4, 0, 1, 2, 3, 5, 6, 7]), folder / "data/0.parquet")
    info = {"codebase_version": "v3.0", "fps": 10, "data_path": "data/{file_index}.parquet"}
    (folder / "meta/info.json").write_text(json.dumps(info))
    return folder


def as_hdf5(folder, column):
    with pytest.importorskip("h5py").File(folder / "demos.hdf5", "w") as file:
        for i, rows in enumerate(np.arange(9).reshape(3, 3)):
            demo = file.create_group(f"data/demo_{i}")
            demo["obs/state"], demo["actions"], demo["rewards"] = STATE[rows], ACTION[rows], 1.0 * WON[rows]
            if i == 1:
                demo[column] = TAKEN[rows]
    return folder / "demos.hdf5"


def as_zarr(folder, column):
    group = pytest.importorskip("zarr").open_group(folder / "demos.zarr", mode="w")
    group.create_array("meta/episode_ends", data=np.array([3, 6, 9]))
    for key, values in {"state": STATE, "action": ACTION, "success": WON, column: TAKEN}.items():
        group.create_array(f"data/{key}", data=values)
    return folder / "demos.zarr"


def assert_second_was_rescued(episodes):
    assert episodes.succeeded.tolist() == [True, False, True]
    assert (episodes[1].outcome, episodes[1].interventions.tolist()) == ("failure", [False, True, False])
    assert (episodes.schema.observation_dim, episodes.schema.action_dim) == (2, 1)
    assert len(demonstrations(episodes)) == 3


@pytest.mark.parametrize("save", [as_csv, as_csv_folder, as_npz, as_npz_folder, as_lerobot, as_hdf5, as_zarr])
@pytest.mark.parametrize(
    "column", ["intervention", "complementary_info.is_intervention", "observation_Intervened"]
)
def test_in_every_format(save, column, tmp_path):
    assert_second_was_rescued(surefoot.read(save(tmp_path, column)))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("store", ["hdf5", "arrow"])
def test_in_minaris_infos(store, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    buffers = [
        minari.data_collector.EpisodeBuffer(
            observations=STATE[[*rows, 0]],
            actions=ACTION[rows],
            rewards=np.zeros(3),
            terminations=WON[rows],
            truncations=np.zeros(3, bool),
            infos={"is_success": np.r_[False, WON[rows]], "is_intervention": np.r_[False, TAKEN[rows]]},
        )
        for rows in np.arange(9).reshape(3, 3)
    ]
    boxes = {"observation_space": spaces.Box(0, 9, (2,)), "action_space": spaces.Box(0, 2, (1,))}
    minari.create_dataset_from_buffers("lab/reach-v0", buffers, data_format=store, **boxes)
    assert_second_was_rescued(surefoot.read("lab/reach-v0"))


@pytest.mark.parametrize("stored", [False, True])
def test_a_side_file_says_how_a_rescue_ended_and_no_more(stored, tmp_path):
    data, side = as_npz(tmp_path, "intervention"), tmp_path / "outcomes.csv"
    if stored:
        surefoot.write(surefoot.read(data), data := tmp_path / "store")
    side.write_text("episode,outcome\n0,success\n1,success\n")
    assert_second_was_rescued(surefoot.read(data, Columns(outcomes=side)))
    side.write_text("episode,outcome,intervention\n1,failure,\n2,success,yes\n")
    episodes = surefoot.read(data, Columns(outcomes=side))
    assert episodes.succeeded.tolist() == [True, False, False]
    assert [episode.name for episode in demonstrations(episodes)] == ["0", "2"]


def test_inspect_counts_them_and_no_pattern_observes_them(shell, tmp_path):
    log = as_csv(tmp_path, "observation_intervention")
    seen = shell.json("inspect", log, "--observation-column", "obs*")
    assert (seen["successes"], seen["rescued"], seen["observation_dim"]) == (2, 1, 2)
    assert "1 by a person" in shell.run("inspect", log).stdout


def test_a_flag_that_is_neither_true_nor_false_is_refused(tmp_path):
    np.savez(tmp_path / "log.npz", obs=STATE, action=ACTION, episode=EPISODE, intervention=TAKEN / 2)
    with pytest.raises(SurefootError, match=r"episode 1: intervention holds 0\.5\. Write true or false"):
        surefoot.read(tmp_path / "log.npz")


@pytest.mark.parametrize("meanwhile", ["acts", "waits", "is reset"])
def test_a_recorder_keeps_a_takeover(meanwhile, agent, recordings, tmp_path):
    agent = agent.but(horizon=2)
    recorder, taken = surefoot.Recorder(tmp_path / "log", agent), [False] * 4 + [True] * 2 + [False] * 2
    agent.reset(seed=0)
    for seen, helped in zip(recordings[0].observations, taken, strict=False):
        sent = agent.act(seen) if not helped or meanwhile == "acts" else recordings[0].actions[0]
        if helped and meanwhile == "is reset":
            agent.reset(seed=1)
        recorder.step(seen, sent, intervention=helped)
    recorder.finish(True)
    [episode] = surefoot.read(tmp_path / "log")
    assert (episode.outcome, episode.rescue) == (Outcome.FAILURE, Outcome.SUCCESS)
    assert (episode.interventions.tolist(), episode.decisions.steps.tolist()) == (taken, [0, 2, 6])
