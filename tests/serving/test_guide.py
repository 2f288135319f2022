import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

GUIDE = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")


def blocks(language, port):
    """The guide's code, on a port that this test owns."""
    return re.findall(rf"```{language}\n(.*?)```", GUIDE.replace("8000", port), re.S)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:openpi_client")
def test_the_guide_runs(stock, agent, shell, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    agent.but(horizon=8).save("runs/demo/improved")
    words = [sys.executable, "-m", *shlex.split(blocks("sh", "0")[0])]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"ws://127.0.0.1:(\d+)", server.stderr.readline())[1]
            exec(blocks("python", port)[0], {})
            assert capsys.readouterr().out == "True None\n" * 3
            shell.json(*shlex.split(blocks("sh", port)[1])[1:])
            played = shell.json("rollout", "runs/remote", "--env", "surefoot/Slalom-v0", "--episodes", 4)
            assert played["success_rate"] >= 0.5
        finally:
            server.kill()
