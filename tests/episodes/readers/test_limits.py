"""Inputs past each limit of docs/limits.md are refused by that limit, within a cap on memory and CPU time."""

import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import surefoot
from surefoot.base.folders import new_folder
from surefoot.base.limits import FREELY_UNPACKED, Allowance

h5py, Image = pytest.importorskip("h5py"), pytest.importorskip("PIL.Image")
pytest.importorskip("zarr")
pytest.importorskip("msgpack")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")

CAPPED = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import surefoot
from surefoot.base import wire
for path in sys.argv[1:]:
    try:
        if path.endswith(".msgpack"):
            wire.unpack(open(path, "rb").read())
        episodes = surefoot.read(path, embed=False)
        print(json.dumps(f"read {list(next(episodes.originals(episodes[0].name)))}"))
    except surefoot.SurefootError as error:
        print(json.dumps(str(error)))
"""
MANY, EXPANDS, HUGE = 5_000_000, "the limit is 200 times", "the limit is 64 GiB"


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return file


def npz(root, **arrays):
    np.savez_compressed(root / "0.npz", **{"obs": np.ones(1), "action": np.ones(1)} | arrays)
    return root


def npz_claiming(root, shape, method=zipfile.ZIP_STORED):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(root / "0.npz", "w", method) as archive:
        archive.writestr("action.npy", header.getvalue() + bytes(4))
    return root


def hdf5(root, shape, **storage):
    with h5py.File(root / "demos.hdf5", "w") as file:
        file.create_dataset("data/demo_0/actions", (shape[0], 1), "f4")
        file.create_dataset("data/demo_0/obs/state", shape, **{"dtype": "f4"} | storage)
    return root / "demos.hdf5"


def zarr(root, frames, **arrays):
    plain = {"zarr_format": 2, "order": "C", "fill_value": 0, "compressor": None, "filters": None}
    arrays = {"state": {}, "action": {}} | arrays
    write(root / "meta/episode_ends/.zarray", plain | {"shape": [1], "chunks": [1], "dtype": "<i8"})
    write(root / "meta/episode_ends/0", np.int64(frames).tobytes())
    for name, header in arrays.items():
        write(
            root / f"data/{name}/.zarray",
            plain | {"shape": [frames], "chunks": [frames], "dtype": "<f4"} | header,
        )
        write(root / f"data/{name}/0", bytes(4 * min(frames, 10**5)))
    return root


def lerobot(root, rows=1, features=None, **columns):
    info = {"codebase_version": "v3.0", "data_path": "{file_index}.parquet", "features": features or {}}
    write(root / "meta/info.json", info)
    zeros = dict.fromkeys(("episode_index", "state", "action"), np.zeros(rows, np.int8))
    pq.write_table(pa.table(zeros | columns), root / "0.parquet", compression="zstd")
    return root


def lerobot_image(root, side):
    Image.new("1", (side, side)).save(encoded := io.BytesIO(), "PNG")
    return lerobot(root, features={"top": {"dtype": "image"}}, top=[{"bytes": encoded.getvalue()}])


def minari(root, rows, width):
    write(root / "data/metadata.json", {"data_format": "arrow", "total_episodes": 1})
    batch = pa.record_batch({"actions": pa.FixedSizeListArray.from_arrays(np.zeros(width), width)})
    file, options = write(root / "data/0/part-0.arrow", b""), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(file, batch.schema, options=options) as writer:
        for _ in range(rows):
            writer.write(batch)
    return root


def store(root, **changes):
    """A store whose list of episodes says otherwise than its tables, under hashes that match."""
    honest = surefoot.read(npz(root))
    surefoot.write(honest, root / "honest")
    with new_folder(root / "store", "episodes", honest.schema) as draft:
        for file in (root / "honest").glob("*.parquet"):
            write(draft / file.name, file.read_bytes())
        index = pq.read_table(draft / "episodes.parquet").to_pydict()
        pq.write_table(pa.table(index | changes), draft / "episodes.parquet")
    return root / "store"


def message(root, values):
    return write(root / "request.msgpack", b"\xdc\x01\x90" + values)  # a list of 400


def grown(file, size):
    """With zeros that take no room on the disk."""
    os.truncate(file, size)
    return file


INPUTS = {
    "an NPZ header that lies": (lambda root: npz_claiming(root, (10**12, 3)), "claims the shape"),
    "an NPZ bomb": (lambda root: npz(root, action=np.zeros(MANY, bool)), EXPANDS),
    "an NPZ in bzip2": (lambda root: npz_claiming(root, (1,), zipfile.ZIP_BZIP2), "other than deflate"),
    "a wide observation": (lambda root: npz(root, obs=np.ones((1, 10_001))), "the limit is 10,000"),
    "a wide action": (lambda root: npz(root, action=np.ones((1, 1_001))), "the limit is 1,000"),
    "a huge number": (
        lambda root: npz(root, obs=np.float32([3e38])),
        "obs[0] is 3e+38, and the limit is 1e+15",
    ),
    "an HDF5 length that lies": (lambda root: hdf5(root, (10**12, 3)), HUGE),
    "an HDF5 width that lies": (lambda root: hdf5(root, (1, 10**9)), EXPANDS),
    "a huge HDF5 chunk": (lambda root: hdf5(root, (1, 1), chunks=(2**28, 1), maxshape=(None, 1)), EXPANDS),
    "a huge HDF5 frame": (
        lambda root: hdf5(root, (1, 10**5, 10**5, 3), dtype="u1"),
        "the limit is 16,777,216",
    ),
    "a zarr length that lies": (lambda root: zarr(root, 10**12), HUGE),
    "a huge zarr chunk": (lambda root: zarr(root, 1, state={"chunks": [2**30]}), EXPANDS),
    "countless zarr chunks": (lambda root: zarr(root, 10**5, success={"chunks": [1]}), EXPANDS),
    "a Parquet bomb": (lambda root: lerobot(root, MANY), EXPANDS),
    "a PNG bomb": (lambda root: lerobot_image(root, 5000), "the limit is 16,777,216"),
    "a huge info.json": (lambda root: grown(lerobot(root) / "meta/info.json", 2**33).parents[1], "is 4 MiB"),
    "a huge list of episodes": (
        lambda root: grown(write(lerobot(root) / "meta/episodes.jsonl", b""), 2**33).parents[1],
        "is 256 MiB",
    ),
    "an Arrow bomb": (lambda root: minari(root, 40, 2**20), EXPANDS),
    "a store's length that lies": (lambda root: store(root, frames=[10**12]), "episodes.parquet counts"),
    "a message of many values": (
        lambda root: message(root, (b"\xdc\xff\xff" + b"\x90" * 0xFFFF) * 400),
        "262144 values",
    ),
    "a message of lists that lie": (
        lambda root: message(root, b"\xdd\x00\x04\x00\x00" * 2**16),
        "not in openpi's encoding",
    ),
    "an endless CSV line": (lambda root: grown(write(root / "0.csv", b"a,b"), 2**33), "1,048,576 characters"),
    "countless CSV columns": (lambda root: write(root / "0.csv", b"a," * 20_000), "16,384 columns"),
    "short CSV rows under a wide header": (
        lambda root: write(root / "0.csv", b"observation,action" + b",a" * 16_000 + b"\n1" * 10**5),
        EXPANDS,
    ),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    paths = [make(tmp_path_factory.mktemp("input")) for make, _ in INPUTS.values()]
    plain = {
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "OPENBLAS_NUM_THREADS": "1",
    }  # these reserve no memory ahead
    printed = subprocess.check_output([sys.executable, "-c", CAPPED, *paths], env=os.environ | plain)
    return dict(zip(INPUTS, map(json.loads, printed.splitlines()), strict=True))


@pytest.mark.parametrize("name", INPUTS)
def test_it_is_refused(answers, name):
    assert INPUTS[name][1] in answers[name]


def test_a_large_recording_is_read_if_it_is_large_on_disk_too(tmp_path):
    allowance = Allowance(grown(write(tmp_path / "log", b""), 2**22).parent)
    allowance.spend(3 * FREELY_UNPACKED)
    with pytest.raises(surefoot.SurefootError, match="unpack to 1 GiB or more from 4 MiB"):
        allowance.spend(FREELY_UNPACKED)
