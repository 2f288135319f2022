from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from guides import block

import surefoot
from surefoot import Episode, Episodes, Outcome, SurefootError
from surefoot.episodes.model import Decisions
from surefoot.evaluation.boundaries import Boundaries
from surefoot.learning.reliability import Stated

SLALOM = "--env", "surefoot/Slalom-v0"


@pytest.fixture(scope="module")
def runs(recordings, wide_agent, played, critic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    surefoot.write(recordings, folder / "data")
    surefoot.write(played, folder / "played")
    wide_agent.save(folder / "agent")
    critic.save(folder / "critic")
    return folder


@pytest.fixture
def inside(runs, monkeypatch):
    monkeypatch.chdir(runs)


COMMANDS = [
    (("advise", "data", "--agent", "agent"), "Play {horizon} step"),
    (("sweep", "agent", *SLALOM, "--episodes", 10, "--horizon", "4,8"), "A horizon of {best[horizon]} with"),
    (("score", "critic", "played"), "<dd>{brier:.3f}</dd>"),
    (("rollout", "agent", *SLALOM, "--episodes", 2), "{successes} of 2 episodes succeeded."),
]


@pytest.mark.parametrize(("words", "said"), COMMANDS, ids=[words[0] for words, _ in COMMANDS])
def test_a_command_writes_its_report_when_asked_and_keeps_a_file_that_exists(
    shell, inside, tmp_path, words, said
):
    file = tmp_path / "page.html"
    file.write_text("mine")
    assert "--overwrite" in shell.refusal(
        words[0], "nowhere", *words[2:], "--report", file
    )  # before the work
    assert file.read_text() == "mine"
    result = shell.json(*words, "--report", file, "--overwrite")
    assert result["report"] == str(file)
    assert said.format(**result) in file.read_text(encoding="utf-8")
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("advise", "data", "--report", "data/config.json", "--overwrite"), "part of the input"),
        (("advise", "data", "--report", "agent/config.json", "--overwrite"), ".html"),
        (("rollout", "agent", *SLALOM, "--video", "a.avi"), ".gif or .mp4"),
        (("rollout", "agent", *SLALOM, "--video", "data/config.json/a.gif"), "not a writable folder"),
        (("show", "played", "--out", "a.html", "--episode", "none"), "has no episode 'none'"),
        (("show", "data", "--out", "a.html", "--agent", "agent"), "did not play"),
        (("lab", "--port", 70_000), "--port"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(shell, inside, words, cause):
    before = set(Path().rglob("*"))
    assert cause in shell.refusal(*words)
    assert set(Path().rglob("*")) == before


def test_rollout_and_show_write_videos(shell, inside, played, tmp_path):
    shell.json("rollout", "agent", *SLALOM, "--deadline", 5, "--episodes", 1, "--video", tmp_path / "a.gif")
    shortest = min(played, key=len).name
    shell.json("show", "played", "--episode", shortest, "--out", tmp_path / "b.mp4")
    assert (tmp_path / "a.gif").read_bytes()[:6] == b"GIF89a"
    assert (tmp_path / "b.mp4").read_bytes()[4:8] == b"ftyp"


def test_an_improved_agents_folder_loads_and_is_replaced_with_its_report_or_without(shell, inside, tmp_path):
    out, calm = tmp_path / "better", (*SLALOM, "--env-arg", "gust=0", "--deadline", 5)
    result = shell.json("improve", "agent", *calm, "--budget", 12, "--rounds", 2, "--out", out)
    assert result["report"] == str(out / "report.html")
    assert "<h1>No gain" in (out / "report.html").read_text(encoding="utf-8")
    surefoot.load(out).save(out, overwrite=True)
    assert not (out / "report.html").exists()
    (out / "report.html").write_text("mine")
    with pytest.raises(SurefootError, match="did not write"):
        surefoot.load(out).save(out, overwrite=True)


def test_a_report_that_cannot_be_written_after_all_does_not_cost_the_result(
    shell, inside, tmp_path, monkeypatch
):
    taken, page, write = tmp_path / "played", tmp_path / "a.html", surefoot.write
    monkeypatch.setattr(surefoot, "write", lambda *given: (write(*given), page.mkdir()))
    result = shell.run("rollout", "agent", *SLALOM, "--episodes", 2, "--out", taken, "--report", page)
    assert result.exit_code == 1
    assert "The report was not written" in result.stderr
    assert "2 episodes" in result.stdout
    assert len(surefoot.read(taken)) == 2


def test_the_guides_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(block("reports.md", "python"), {})
    assert {file.name for file in Path("runs").iterdir()} == {"sweep.html", "played.html"}


def test_other_things_have_no_report(agent, tmp_path):
    with pytest.raises(SurefootError, match="no report of a Agent"):
        surefoot.report(agent, tmp_path / "a.html")


@pytest.mark.slow
def test_reports_of_10_000_episodes_stay_under_15_mb(played, critic, painted, tmp_path):
    many = played.holding(replace(played[i % 200], name=f"copy {i}") for i in range(10_000))
    score = surefoot.score(critic, many)
    assert score.episodes == 10_000
    for name, result in {"score": score, "episodes": many, "noise": painted(3, 40, noisy=True)}.items():
        assert surefoot.report(result, tmp_path / f"{name}.html").stat().st_size < 15e6
    assert (tmp_path / "noise.html").stat().st_size < 8.1e6  # which leaves room for the charts


def test_the_advised_limit_is_where_the_drawn_misses_leave_the_room(recordings, wide_agent):
    advice = surefoot.advise(recordings, agent=wide_agent)
    assert advice.evidence.misses[advice.upper - 1] <= advice.room < advice.evidence.misses[advice.upper]


def test_the_jump_is_measured_at_decisions_alone(agent):
    commands = np.array([[1, 0], [1, 0.1], [1, 0.2], [-1, 0.2], [-1, 0.3]], np.float32)
    taken = Decisions(np.array([0, 3]), *[None] * 5)
    episodes = Episodes(
        tuple(Episode(name, commands, commands, decisions=taken) for name in "ab"), agent.layout
    )
    assert vars(Boundaries.of(episodes, agent.encoder.actions)) == pytest.approx(
        {"jump": 2, "within": 0.1, "swerves": 1}
    )


def test_reliability_counts_episodes_and_not_decisions():
    episodes = [
        Episode("", np.zeros((50, 1)), np.zeros((50, 1)), o)
        for o in [Outcome.SUCCESS] * 3 + [Outcome.FAILURE]
    ]
    (only,) = Stated(episodes, np.full(200, 0.72), np.repeat(range(4), 50)).reliability()
    assert (only.stated, only.observed, only.decisions) == (pytest.approx(0.72), 0.75, 200)
    assert only.interval[0] < 0.31 < 0.95 < only.interval[1]  # Wilson's for 3 of 4
