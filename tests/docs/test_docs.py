import re
from pathlib import Path

import pytest
from guides import block, lines

import surefoot

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "printed"), [("commands.md", "1.0 (0.96"), ("environments.md", "True None")]
)
def test_the_python_examples_run(page, printed, agent, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    agent.but(executor="track").save("runs/demo/improved")
    exec(block(page, "python"), {})
    assert printed in capsys.readouterr().out


@pytest.mark.slow
def test_the_tutorial_runs_from_its_text(shell, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    answers = {words[0]: shell.json(*words) for number in range(3) for words in lines("tutorial.md", number)}
    short, middling, long = (row["success_rate"] for row in answers["sweep"]["rows"])
    assert max(short, long) < middling < answers["rollout"]["success_rate"] - 0.1
    exec(block("tutorial.md", "python"), {})
    assert re.fullmatch(r"(True|False) [01]\.\d+\n", capsys.readouterr().out)


def test_every_public_name_imports():
    assert all(getattr(surefoot, name) for name in surefoot.__all__)
