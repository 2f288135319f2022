"""Hugging Face ids, through the real client, from a server on the loopback that answers as the Hub does."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

from surefoot.episodes.readers import read

pytest.importorskip("huggingface_hub")

COMMIT = "c0" * 20
LOG = "episode,observation,action\n0,1,2\n0,3,4\n"
READER = """
import sys
from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read
for name in sys.argv[2:]:
    try:
        episodes = read(name, Columns.model_validate_json(sys.argv[1]))
        print(episodes.source, episodes.format, episodes.frames, episodes.schema.observation_dim)
    except SurefootError as error:
        print(error)
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(body := self.do_HEAD())
        if "/resolve/" in self.path and body:
            self.server.fetched.append(unquote(self.path).split("/", 6)[6])

    def do_HEAD(self):
        self.server.asked += 1
        _, owner, name, *rest = unquote(urlsplit(self.path).path).removeprefix("/api").split("/")[1:]
        repo = self.server.folder / owner / name
        files = {f.relative_to(repo).as_posix(): f.read_bytes() for f in repo.rglob("*") if f.is_file()}
        if not files:
            body = b""
        elif rest[:1] == ["resolve"]:
            body = files["/".join(rest[2:])]
        elif rest[:1] == ["tree"]:
            tree = [{"type": "file", "path": k, "size": len(v), "oid": etag(v)} for k, v in files.items()]
            body = json.dumps(tree).encode()
        else:
            siblings = [{"rfilename": file} for file in files]
            body = json.dumps({"id": f"{owner}/{name}", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(200 if files else 404)
        for header, value in (("X-Repo-Commit", COMMIT), ("ETag", etag(body)), ("Content-Length", len(body))):
            self.send_header(header, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        return None


def etag(content):
    return hashlib.sha1(content).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self, scratch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scratch, self.folder, self.fetched, self.asked = scratch, scratch / "hub", [], 0

    def put(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def read(self, *names, **columns):
        """What a new process prints for each name. The client fixes its endpoint when it is imported."""
        settings = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        settings |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(self.scratch / "hf"),
        }
        settings |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
        words = [sys.executable, "-c", READER, json.dumps(columns), *names]
        return subprocess.check_output(words, env=settings, cwd=self.scratch, text=True).splitlines()

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path):
    server = Hub(tmp_path)
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield server
    server.stop()


def test_only_the_chosen_videos_are_fetched_and_the_cache_serves_offline(hub, filmed, looking):
    read(filmed(hub.folder / "lab/reach", cameras=("top", "wrist")), looking)  # fills the cache of embeddings
    hub.put("lab/reach/README.md", "Reaching.")
    assert hub.read("lab/reach", cameras=["none"]) == ["lab/reach LeRobot v3.0 7 2"]
    assert {file.split("/")[0] for file in hub.fetched} == {"meta", "data"}
    hub.fetched.clear()
    assert hub.read("lab/reach", cameras=["top"], encoder=looking.encoder) == ["lab/reach LeRobot v3.0 7 258"]
    assert {file.rsplit("/", 2)[0] for file in hub.fetched} == {"videos/top"}
    hub.stop()
    known, unknown = hub.read("lab/reach", "lab/other", cameras=["top"], encoder=looking.encoder)
    assert known == "lab/reach LeRobot v3.0 7 258"
    assert "lab/other does not exist, and Hugging Face could not be reached" in unknown


def test_other_formats_and_paths_inside_a_repository(hub):
    for path in ("logs/a.csv", "logs/b.csv", "many/day [1]/log.csv", "many/two/log.csv", "empty/README.md"):
        hub.put(f"lab/{path}", f"{path}\n{LOG}")
    hub.put("lab/one/raw/notes.md", "Unused.")
    np.savez(hub.folder / "lab/one/raw/log.npz", obs=[1, 2], actions=[3, 4], episode_ends=[2])
    inside = "hf://datasets/lab/many@v1/day [1]/log.csv"
    logs, one, chosen, many, empty = hub.read("lab/logs", "lab/one", inside, "lab/many", "lab/empty")
    assert (logs, one, chosen[-7:]) == ("lab/logs CSV 4 1", "lab/one NPZ 2 1", "CSV 2 1")
    assert sorted(hub.fetched) == ["a.csv", "b.csv", "day [1]/log.csv", "raw/log.npz"]
    assert "several recordings" in many
    assert "holds no recording" in empty


def test_a_mistyped_path_does_not_exist(hub):
    (hub.scratch / "runs").mkdir()
    for answer in hub.read("runs/demso", "dta/log.csv", "a/b/c", "absent"):
        assert answer.endswith("does not exist. Give the path of a recording.")
    assert not hub.asked
    assert "rnus/demos does not exist, and Hugging Face has no such dataset" in hub.read("rnus/demos")[0]
