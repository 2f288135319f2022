"""Whatever a file holds, it is read or refused with a SurefootError. No other error or warning escapes."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mutations import VALUES, edited, spliced

import surefoot
from surefoot import Columns, SurefootError
from surefoot.base import wire
from surefoot.serving.session import Service, Session
from surefoot.tasks.games.cases import check_splits, read_cases
from surefoot.tasks.presets import find_preset

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOG = b"""episode,timestamp,observation_x,action_x,success
1,0.0,0.5,-0.1,
1,0.1,0.4,0.2,true
b,0.0,0.2,0.3,
b,0.1,0.3,0.1,timeout
"""
CELLS = [
    *',;\t|"\n\r#\0-.e\ufeff٣²',
    "1e999",
    "1e38",
    "1e-320",
    "9" * 30,
    "nan",
    "0001-01-01T00:00+23:00",
    "total",
]
FOUR = np.arange(4, dtype=np.float32)
DTYPES = st.sampled_from(["|O", "<c8", "<f16", "|S0", "<U2", "|b1", "<i3", "<u8", "<f2", ">f4", "|V8"])
ANY_ARRAY = arrays.arrays(
    arrays.scalar_dtypes() | st.sampled_from([np.dtype(kind) for kind in ("S3", "U3", "i8", "f8", "f4,f4")]),
    st.sampled_from([(), (0,), (1,), (2,), (4,), (4,), (5,), (4, 0), (4, 1), (4, 2), (2, 2), (4, 1, 2)]),
)


@contextmanager
def folder_of(files):
    with tempfile.TemporaryDirectory() as folder, suppress(SurefootError):
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
        yield Path(folder)


def look_at(path, columns=None):
    """What was read can be inspected and stored."""
    episodes = surefoot.read(path, columns, embed=False)
    assert np.isfinite(episodes.observations).all()
    assert surefoot.inspect(episodes).frames == len(episodes.actions)
    for frame in episodes.originals(episodes[0].name):
        assert frame


def parquet(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


@given(spliced(LOG, CELLS))
def test_csv_logs(log):
    with folder_of({"log.csv": log}) as folder:
        look_at(folder / "log.csv")


@given(
    st.dictionaries(st.integers(5, 24), st.sampled_from(CELLS) | st.floats().map(str), min_size=1, max_size=4)
)
@example({11: "1e-320", 21: "1e-320"})
@example({7: "3e38", 12: "-3e38"})
@example({6: "-1e308", 11: "1e308"})
def test_csv_cells(changed):
    cells = [
        changed.get(place, cell) for place, cell in enumerate(LOG.decode().replace("\n", ",").split(","))
    ]
    log = "\n".join(",".join(cells[start : start + 5]) for start in range(0, 25, 5))
    with folder_of({"log.csv": log.encode()}) as folder:
        look_at(folder / "log.csv")


@given(spliced(b"episode,outcome,note\n1,success,\nb,abort,fell\n", CELLS))
def test_outcomes(side_file):
    with folder_of({"log.csv": LOG, "outcomes.csv": side_file}) as folder:
        assert len(surefoot.read(folder / "log.csv", Columns(outcomes=folder / "outcomes.csv"))) == 2


ROWS = {
    "episode_index": [0, 0, 1, 1],
    "frame_index": [0, 1, 0, 1],
    "timestamp": [0.0, 0.1, 0.0, 0.1],
    "observation.state": [[0.0, 1.0], [2.0, 1.0], [3.0, 4.0], [5.0, 4.0]],
    "action": FOUR,
    "next.success": [False, True, False, False],
}
META = {
    "info": {
        "codebase_version": "v2.1",
        "fps": 10,
        "chunks_size": 1000,
        "total_frames": 4,
        "data_path": "data/{episode_chunk:03d}.parquet",
        "video_path": "videos/{video_key}/{episode_index:06d}.mp4",
        "features": {
            "observation.state": {"dtype": "float32", "names": {"motors": ["pan", "lift"]}},
            "top": {"dtype": "video", "info": {"video.is_depth_map": False}},
        },
    },
    "episodes": [{"episode_index": i, "length": 2, "videos": {"top/file_index": 0}} for i in (0, 1)],
}
TEMPLATES = st.lists(
    st.sampled_from([*"/.\\\0*{}x", "..", "{video_key:3d}", "{file_index:99d}", "data"])
).map("".join)


def lerobot(meta, rows):
    listed = meta.get("episodes") if isinstance(meta.get("episodes"), list) else []
    entries = "\n".join(map(json.dumps, listed)).encode()
    return {"meta/info.json": meta.get("info"), "meta/episodes.jsonl": entries, "data/000.parquet": rows}


@given(edited(META, VALUES | TEMPLATES))
def test_lerobot_metadata(meta):
    with folder_of(lerobot(meta, parquet(ROWS))) as folder:
        look_at(folder)


_KINDS = [st.integers(-(2**63), 2**63 - 1), st.floats(), st.booleans(), st.text(max_size=2)]
_KINDS += [st.lists(kind, min_size=1, max_size=2) for kind in _KINDS]
COLUMN = st.sampled_from(_KINDS).flatmap(lambda kind: st.lists(kind | st.none(), min_size=4, max_size=4))


@given(st.sampled_from(list(ROWS)), COLUMN)
def test_lerobot_columns(name, column):
    with folder_of(lerobot(META, parquet(ROWS | {name: column}))) as folder:
        look_at(folder)


NPZ_KEYS = (
    "obs",
    "action",
    "episode",
    "episode_lengths",
    "episode_starts",
    "dones",
    "success",
    "timestamp",
    "fps",
)


@given(st.dictionaries(st.sampled_from(NPZ_KEYS), ANY_ARRAY, min_size=1, max_size=2), st.booleans())
@example({"success": np.array("1970", "datetime64[Y]")}, False)
def test_npz_arrays(changed, alone):
    with folder_of({}) as folder:
        np.savez(folder / "log.npz", **{"obs": FOUR, "action": FOUR, "dones": FOUR % 2} | changed)
        look_at(folder / "log.npz" if alone else folder)


@given(st.data())
def test_npz_bytes(data):
    with folder_of({}) as folder:
        np.savez(folder / "log.npz", obs=FOUR, action=FOUR, episode_ends=[2, 4])
        (folder / "log.npz").write_bytes(data.draw(spliced((folder / "log.npz").read_bytes())))
        look_at(folder / "log.npz")


ZARR = {"zarr_format": 2, "order": "C", "fill_value": 0, "compressor": None, "filters": None}
HEADERS = {
    "meta/episode_ends": ZARR | {"shape": [2], "chunks": [2], "dtype": "<i8"},
    "data/state": ZARR | {"shape": [4], "chunks": [4], "dtype": "<f4"},
    "data/action": ZARR | {"shape": [4], "chunks": [4], "dtype": "<f4"},
    "data/success": ZARR | {"shape": [4], "chunks": [4], "dtype": "|b1"},
}


@given(edited(HEADERS, VALUES | DTYPES))
def test_zarr_headers(headers):
    pytest.importorskip("zarr")
    chunks = {"meta/episode_ends/0": np.int64([2, 4]), "data/state/0": FOUR, "data/action/0": FOUR}
    files = {name: values.tobytes() for name, values in chunks.items()}
    with folder_of(files | {f"{name}/.zarray": header for name, header in headers.items()}) as folder:
        look_at(folder)


BOX = {"type": "Box", "dtype": "float32", "shape": [1], "low": [-1.0], "high": [1.0]}
MINARI = {
    "observation_space": {"type": "Dict", "subspaces": {"x": BOX}},
    "action_space": dict(BOX),
    "env_spec": {"id": "Reach-v0", "entry_point": "reach:Reach", "max_episode_steps": 3},
}
STEPS = {
    "observations": [{"x": x} for x in FOUR],
    "actions": FOUR,
    "infos": [{"is_success": x > 2} for x in FOUR],
}


@given(edited(MINARI))
def test_minari_metadata(described):
    meta = {name: json.dumps(value) for name, value in described.items()}
    meta |= {"data_format": "parquet", "total_episodes": 1}
    with folder_of({"data/metadata.json": meta, "data/0/part-0.parquet": parquet(STEPS)}) as folder:
        look_at(folder)


CASE = {"env": "surefoot/Maze-v0", "arguments": {"size": 5}, "id": "a", "seed": 1, "split": "train"}
CASE |= {"task": "maze", "scenario": "tree", "size": "5", "layout": "1f", "version": 1}


@given(
    edited(CASE).map(lambda case: json.dumps(case).encode())
    | spliced(json.dumps(CASE).encode(), ["[" * 3000])
)
def test_cases(line):
    with folder_of({"cases.jsonl": line}) as folder:
        cases = read_cases(folder / "cases.jsonl")
        check_splits(cases)
        assert all(case.model_dump_json() for case in cases)


PRESET = b"""fps = 10
head = "flow"
features = [{ columns = [0, 1], minus = [1, 0], frame = 1, squash = 2.0 }, { columns = [0], point = [0.5] }]
"""


@given(spliced(PRESET, [*'[]{},=-"\n', "[" * 3000, "9" * 5000, "9" * 30, "inf", "1e308"]))
@example(b"a = " + b"[" * 3000)
def test_presets(preset):
    with folder_of({"preset.toml": preset}) as folder:
        assert find_preset(folder / "preset.toml").highest_column >= 0


def tagged(**fields):
    return {name.encode(): value for name, value in fields.items()}


REQUEST = {
    "state": tagged(__ndarray__=True, data=FOUR[:2].tobytes(), dtype="<f4", shape=[2]),
    "previous": [0.5, tagged(__npgeneric__=True, data=0.5, dtype="<f4")],
    "step": 4,
    "seed": 1,
    "prompt": "go",
}
PACKED = wire.pack(REQUEST)


@given(st.data())
def test_requests(agent, data):
    session = Session(Service(agent.but(horizon=4), False, None, 0), 0)
    session.answer(wire.unpack(PACKED) | {"step": 0})
    with suppress(SurefootError):
        message = data.draw(spliced(PACKED)) if data.draw(st.booleans()) else None
        message = message or wire.pack(data.draw(edited(REQUEST, VALUES | DTYPES)))
        assert np.isfinite(session.answer(wire.unpack(message))["actions"]).all()
