"""No output destroys an input, whatever the command and however the two are named."""

import shutil
from pathlib import Path

import pytest

import surefoot
from surefoot import SurefootError
from surefoot.base.folders import new_folder
from surefoot.base.types import Settings

SLALOM = "--env surefoot/Slalom-v0"
DECLARED = """
primary = ["td", "mc"]
seeds = [17]
cases.file = "study/plan/cases.jsonl"
conditions = { mc = { td_weight = 0 }, td = { td_weight = 1 } }
"""


@pytest.fixture(scope="module")
def prepared(recordings, agent, tmp_path_factory):
    """`box` is an agent whose manifest lists an input of each kind, so nothing else keeps it."""
    root, few = tmp_path_factory.mktemp("outputs"), recordings.holding(recordings.items[:8])
    surefoot.write(few, root / "rec")
    agent.save(root / "agent")
    surefoot.Recorder(root / "journal")
    surefoot.write(few, root / "journal/episodes-1-run-")
    for name, kind in (("demo", "demo"), ("box", "agent")):
        with new_folder(root / name, kind, Settings()) as folder:
            shutil.copytree(root / "rec", folder / "recordings")
            shutil.copytree(root / "agent", folder / "improved")
            (folder / "outcomes.csv").write_text(f"episode,outcome\n{few[0].name},success\n")
            (folder / "preset.toml").write_text("horizon = 4\n")
            (folder / "policy.py").write_text("def act(observation):\n    return [[0.0, 0.0]] * 16\n")
    (root / "link").symlink_to("rec")
    (root / "inner").symlink_to("box/recordings")
    shutil.copytree(root / "rec", root / "new.unfinished/episodes")
    (root / "new.unfinished/.surefoot-lock").touch()
    for name in ("set/meta/info.json", "set/videos/0.mp4", "logs/0.csv", "page.html"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("episode,observation,action\n0,1,2\n0,2,1\n")
    return root


@pytest.fixture
def here(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "here", symlinks=True))


def everything():
    return {file: file.is_file() and file.read_bytes() for file in Path().rglob("*")}


@pytest.mark.parametrize(
    "line",
    [
        "fit rec --out rec",
        "fit link --out rec",
        "fit rec --out link",
        "fit ./rec/ --out agent/../rec",
        "fit demo/recordings --out demo",
        "fit inner --out box",
        "fit journal/part-1 --out journal",
        "fit rec --outcomes box/outcomes.csv --out box",
        "fit rec --preset box/preset.toml --out box",
        "wrap box/policy.py:act --out box",
        "wrap box/policy.py:act --data rec --out rec",
        "train --input rec --output-dir rec",
        "train --input rec --init-checkpoint agent --output-dir agent",
        "train --input new.unfinished/episodes --output-dir new",
        "attach agent critic --out agent",
        "attach agent box --out box",
        "attach agent critic --alarm-rollouts box/recordings --out box",
        f"improve agent {SLALOM} --budget 12 --out agent",
        f"improve demo/improved {SLALOM} --budget 12 --out demo",
        "improve agent --rollouts rec --out rec",
        f"rollout agent {SLALOM} --episodes 1 --out agent",
        f"rollout agent {SLALOM} --episodes 1 --journal journal --out journal",
        f"rollout agent {SLALOM} --episodes 1 --journal fresh --out fresh",
        f"record {SLALOM} --episodes 1 --env-arg course=rec/config.json --out rec",
        "record --cases box/outcomes.csv --out box",
        "questions rec --out rec",
        "questions other --retain rec --out rec",
        "advise rec --outcomes page.html --report page.html",
        "summarize study --baseline old=page.html --report page.html",
    ],
)
def test_an_output_that_would_replace_an_input_is_refused(line, here, shell):
    before = everything()
    assert "would destroy the input" in shell.refusal(*line.split(), "--overwrite")
    assert everything() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("show set --out set/videos/0.mp4", "part of the input set"),
        ("fit logs --out logs/agent.csv", "part of the input logs"),
        ("fit journal --out journal/episodes-1-run-", "part of the input journal"),
        ("fit rec --out rec/agent.parquet", "would spoil the saved folder"),
        ("cases --task snake --out agent/cases.jsonl", "would spoil the saved folder"),
        ("cases --task snake --out rec/manifest.json", "would spoil the saved folder"),
        ("fit rec --out journal", "holds a saved 'journal', which 'agent' never replaces"),
        ("demo --out rec", "holds a saved 'episodes'"),
        (f"rollout agent {SLALOM} --episodes 1 --out x.html --report x.html", "named for two outputs"),
    ],
)
def test_nor_does_it_spoil_what_is_saved(line, cause, here, shell):
    before = everything()
    assert cause in shell.refusal(*line.split(), "--overwrite")
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    [
        "fit rec --out agent",
        "fit rec --out rec2",
        "fit rec --out rec/agent",
        "fit rec --head kernel --out kernel",
        "fit demo/recordings --out demo/improved",
        f"rollout agent {SLALOM} --episodes 1 --out rec",
    ],
)
def test_any_other_output_is_written_and_replaced(line, here, shell):
    for _ in range(2):
        shell.json(*line.split(), "--overwrite")
    assert len(surefoot.read("rec")) == (1 if "rollout" in line else 8)


def test_in_python_a_folder_is_replaced_only_by_its_like(here, agent):
    before = everything()
    for folder in ("rec", "link", "journal", "demo"):
        with pytest.raises(SurefootError, match="which 'agent' never replaces"):
            agent.save(folder, overwrite=True)
    for folder in ("agent", "journal"):
        with pytest.raises(SurefootError, match="which 'episodes' never replaces"):
            surefoot.write(surefoot.read("rec"), folder, overwrite=True)
    assert everything() == before


def test_an_experiment_does_not_start_afresh_over_its_own_cases(here, shell):
    surefoot.write_cases(surefoot.cases(tasks=["snake"])[:2], "study/plan/cases.jsonl")
    Path("study.toml").write_text(DECLARED)
    refusal = shell.refusal("experiment", "study.toml", "--out", "study", "--overwrite")
    assert "would destroy the input study/plan/cases.jsonl" in refusal
