import re
import subprocess
import sys

import pytest
from guides import block, lines


def on_port(port, number):
    """One of the guide's commands, on a port that this test owns."""
    return [word.replace("8000", port) for word in lines("serving.md", number)[0]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:openpi_client")
def test_the_guide_runs(stock, agent, shell, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    agent.but(horizon=8).save("runs/demo/improved")
    words = [sys.executable, "-m", "surefoot", *on_port("0", 0)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"ws://127.0.0.1:(\d+)", server.stderr.readline())[1]
            exec(block("serving.md", "python").replace("8000", port), {})
            assert capsys.readouterr().out == "True None\n" * 3
            shell.json(*on_port(port, 1))
            played = shell.json("rollout", "runs/remote", "--env", "surefoot/Slalom-v0", "--episodes", 4)
            assert played["success_rate"] >= 0.5
        finally:
            server.kill()
