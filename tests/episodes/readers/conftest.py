import json
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from surefoot.episodes.readers import Columns


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """The folder of embeddings, new for each test."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SUREFOOT_CACHE", str(folder))
    return folder / "embeddings"


@pytest.fixture(scope="session")
def new_encoder(tmp_path_factory):
    """Saves a tiny model with random weights, and gives its folder."""
    transformers = pytest.importorskip("transformers")
    from surefoot.base.networks import seeded

    def save(kind="dinov2", seed=0):
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
        if kind == "resnet":
            sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]}
        folder = tmp_path_factory.mktemp(kind)
        with seeded(seed):
            model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
        model.save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def looking(new_encoder):
    """Columns that embed with a tiny encoder."""
    return Columns(encoder=new_encoder())


@pytest.fixture(scope="session")
def pictures():
    """Seven flat frames of different colours, which lossy codecs keep apart."""
    colours = np.uint8([[30 * i + 20, 220 - 25 * i, 90] for i in range(7)])
    return np.broadcast_to(colours[:, None, None], (7, 64, 80, 3)).copy()


@pytest.fixture(scope="session")
def assert_filmed():
    """The originals show these frames, and the last columns are what a live agent would make of them."""
    from surefoot.episodes.vision import embed

    def check(episodes, name, expected, tolerance=0):
        shown = np.stack([frame[name] for e in episodes for frame in episodes.originals(e.name)])
        assert (shown.dtype, shown.shape) == (np.uint8, expected.shape)
        assert np.abs(shown.astype(int) - expected).max() <= tolerance
        [camera] = (camera for camera in episodes.schema.cameras if camera.name == name)
        columns = [episodes.schema.observation_names.index(column) for column in camera.columns]
        np.testing.assert_allclose(episodes.observations[:, columns], embed(camera, shown), atol=1e-4)

    return check


@pytest.fixture(scope="session")
def filmed(pictures):
    """Writes a LeRobot dataset of `pictures`, in episodes of 3, 2 and 2 frames, with H.264 videos."""
    av = pytest.importorskip("av")

    def made(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def write(root, version="v3.0", cameras=("top",), lost=0, **columns):
        rows = {"episode_index": [0, 0, 0, 1, 1, 2, 2], "timestamp": np.float32([0, 1, 2, 0, 1, 0, 1]) / 30}
        rows |= {"observation.state": [[i, -i] for i in range(7)], "action": range(7)} | columns
        table = pa.table({name: values for name, values in rows.items() if values is not None})
        pq.write_table(table, made(root / "data/0.parquet"), row_group_size=2)
        entries = {"episode_index": [0, 1, 2], "length": [3, 2, 2]}
        if version == "v3.0":  # two files, whose numbers are not those of the data
            template, clips = (
                "videos/{video_key}/{chunk_index}/{file_index}.mp4",
                {4: [0, 1, 2], 5: [5, 6, 3, 4]},
            )
            places = {"chunk_index": [0] * 3, "file_index": [4, 5, 5], "from_timestamp": [0, 2 / 30, 0]}
            entries |= {f"videos/{name}/{key}": values for name in cameras for key, values in places.items()}
        else:
            template, clips = "videos/{video_key}/{episode_index}.mp4", {0: [0, 1, 2], 1: [3, 4], 2: [5, 6]}
        pq.write_table(pa.table(entries), made(root / "meta/episodes/0/0.parquet"))
        features = {name: {"dtype": "video"} for name in cameras}
        info = {"codebase_version": version, "fps": 30, "data_path": "data/{file_index}.parquet"}
        (root / "meta/info.json").write_text(
            json.dumps(info | {"video_path": template, "features": features})
        )
        for name, (number, frames) in product(cameras, clips.items()):
            file = template.format(video_key=name, chunk_index=0, file_index=number, episode_index=number)
            with av.open(made(root / file), "w") as container:
                stream = container.add_stream("libx264", 30, {"crf": "5"}, width=80, height=64)
                for picture in pictures[frames[: len(frames) - lost]]:
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
                container.mux(stream.encode())
        return root

    return write
