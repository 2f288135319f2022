"""Side files of episode, outcome."""

import numpy as np
import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read
from surefoot.episodes.store import write

CLEAN = "episode,outcome\n0,success\n1,failure\n2,timeout\n3,abort\n"
OUTCOMES = ["success", "failure", "timeout", "abort", "unknown"]


@pytest.fixture
def log(tmp_path):
    np.savez(tmp_path / "log.npz", observations=np.arange(5), actions=np.ones(5), episode=np.arange(5))
    return tmp_path / "log.npz"


def labelled(data, text):
    file = data.parent / "outcomes.csv"
    file.write_text(text, encoding="utf-8")
    return read(data, Columns(outcomes=file))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffRuns\n\nResult ; Episode;Notes\nAborted;3,0;lunch\nYES;0;\n;;\nno;1;\nTimed out;2;\n;4;\n",
        "episode_index\tsuccess\nepisode_000000\tTRUE\n001\t0\ndemo_2\ttimeout\n3\tabort\n3\tabort\n",
    ],
)
def test_however_it_was_saved(log, text):
    episodes = labelled(log, text)
    assert [e.outcome for e in episodes] == OUTCOMES
    assert "outcomes.csv gives the outcomes of 4 of 5 episodes." in episodes.notes


def test_it_overrules_surefoots_own_store_and_says_so(log, tmp_path):
    write(labelled(log, CLEAN), tmp_path / "store")
    episodes = labelled(tmp_path / "store", "episode,outcome\n0,failure\n4,success\n")
    assert [e.outcome for e in episodes] == ["failure", *OUTCOMES[1:4], "success"]
    assert "overrules the recording on 1" in episodes.notes[-1]


def test_it_may_lie_among_the_logs(tmp_path):
    for name in ("Left", "Right"):
        (tmp_path / f"{name}.csv").write_text("observation,action\n1,2\n")
    (tmp_path / "labels.csv").write_text("episode,outcome\nright,timeout\n")
    episodes = read(tmp_path, Columns(outcomes=tmp_path / "labels.csv"))
    assert [(e.name, e.outcome) for e in episodes] == [("Left", "unknown"), ("Right", "timeout")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "5,success\n", r"line 6: episode is '5'\. .* has no episode of that name\. It has: 0, 1"),
        (CLEAN + "4,almost\n", "line 6: outcome is 'almost'"),
        (CLEAN + "2,failure\n", "line 6: .* gives episode 2 as timeout"),
        (CLEAN + ",success\n", "line 6: episode is empty"),
        ("0,success\n1,failure\n", "Head its columns episode, outcome"),
        ("episode,outcome,success\n0,timeout,yes\n", "both outcome and success"),
        ("", "is empty"),
    ],
)
def test_bad_side_files_name_the_cause(log, text, message):
    with pytest.raises(SurefootError, match=message):
        labelled(log, text)


def test_a_missing_side_file(log):
    with pytest.raises(SurefootError, match=r"absent\.csv is not a file"):
        read(log, Columns(outcomes=log.parent / "absent.csv"))
