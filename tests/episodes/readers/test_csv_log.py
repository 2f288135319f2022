"""A log gives the same episodes however it was saved, or a message that names the cause."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.base.errors import SurefootError
from surefoot.episodes.readers import Columns, read

HEADER = "episode,timestamp,observation_x,observation_y,action,success"
ROWS = [
    "2,0.0,0.5,10,-0.25,0",
    "2,0.1,0.75,11,0.25,0",
    "2,0.2,1.5,12,0.375,1",
    "10,0.0,0.25,13,-1.5,0",
    "10,0.1,0.125,14,2.25,0",
]
CLEAN = "\n".join([HEADER, *ROWS, ""])


@pytest.fixture
def log(tmp_path):
    def load(text, **columns):
        (tmp_path / "log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read(tmp_path / "log.csv", Columns(**columns))

    return load


def marked(*marks):
    return "episode,observation,action,success\n" + "".join(f"a,{i},1,{m}\n" for i, m in enumerate(marks))


def timed(times):
    return "episode,timestamp,observation,action\n" + "".join(f"a,{t},{i},1\n" for i, t in enumerate(times))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace(",", ";").replace(".", ","), id="decimal commas"),
        pytest.param(re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN), id="quoted decimal commas"),
        pytest.param(CLEAN.replace(",", ";"), id="semicolons"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="windows"),
        pytest.param("Episode log; observations, actions\n\n" + CLEAN, id="title"),
        pytest.param(CLEAN.replace("\n", "\n\n,,,,,\n"), id="empty rows"),
        pytest.param(CLEAN.upper().replace(",", " , "), id="capitals and spaces"),
        pytest.param("# " + CLEAN + "# end\n", id="comments"),
        pytest.param(CLEAN.replace("\n10,0.0", f"\n{HEADER}\n10,0.0"), id="joined logs"),
        pytest.param(CLEAN.replace("\n2,0.1", "\n2.0,0.1").replace("-", "−"), id="number spellings"),
        pytest.param("\n".join([HEADER, *(ROWS[i] for i in (4, 2, 3, 0, 1))]), id="shuffled"),
        pytest.param(re.sub(r"(\n2,.*),0(?=\n)|(\n10,0.0.*),0", r"\1\2", CLEAN), id="only last, no comma"),
        pytest.param(re.sub(r"(?m)^(?=\d)", "7,", "," + CLEAN), id="data frame index"),
    ],
)
def test_every_way_of_saving_gives_the_same_episodes(log, text):
    episodes = log(text)
    assert [(e.name, e.outcome) for e in episodes] == [("2", "success"), ("10", "failure")]
    assert episodes[0].observations.tolist() == [[0.5, 10], [0.75, 11], [1.5, 12]]
    assert episodes[1].actions.tolist() == [[-1.5], [2.25]]
    assert episodes[0].observations.dtype == episodes[0].actions.dtype == np.float32
    assert episodes.schema.observation_names == ("observation_x", "observation_y")
    assert (episodes.schema.fps, episodes.format) == (10, "CSV")


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.data(), st.sampled_from([(",", "."), (";", ","), ("\t", ".")]))
def test_any_numbers_survive_any_row_order(tmp_path_factory, data, style):
    number = st.floats(-(2.0**49), 2.0**49, width=32)
    truth = data.draw(
        st.lists(st.lists(st.tuples(number, number), min_size=1, max_size=5), min_size=1, max_size=12)
    )
    rows = [(f"run {e}", t / 20, *step) for e, steps in enumerate(truth) for t, step in enumerate(steps)]
    table = [("episode", "timestamp", "observation", "action"), *data.draw(st.permutations(rows))]
    file = tmp_path_factory.mktemp("log") / "log.tsv"
    file.write_text("\n".join(style[0].join(map(str, row)) for row in table).replace(".", style[1]))
    assert [list(zip(e.observations[:, 0], e.actions[:, 0], strict=True)) for e in read(file)] == truth


@pytest.mark.parametrize(
    ("marks", "outcome"),
    [
        (("TRUE", "True"), "success"),
        (("", "yes"), "success"),
        (("1.0", ""), "success"),
        (("false", "Success"), "success"),
        (("no", "no"), "failure"),
        (("0", "timeout"), "timeout"),
        (("abort", "abort"), "abort"),
        (("", "nan"), "unknown"),
    ],
)
def test_outcomes(log, marks, outcome):
    assert log(marked(*marks))[0].outcome == outcome


@pytest.mark.parametrize(
    ("times", "fps", "note"),
    [
        ([round(i / 30, 2) for i in range(91)], 30, "30 Hz"),
        ([0, 0.1, 0.2, 5, 5.1], 10, "skip in 1"),
        ([1.7e9 + i / 50 for i in range(50)], 50, "50 Hz"),
        ([f"2025-01-31T14:00:00.{i}Z" for i in range(5)], 10, "10 Hz"),
        ([0, 100, 200], None, "hardly in seconds"),
        ([0], None, "--fps"),
    ],
)
def test_frame_rate(log, times, fps, note):
    episodes = log(timed(times))
    assert episodes.schema.fps == fps
    assert note in " ".join(episodes.notes)


def test_flags_name_columns_in_their_own_order(log):
    text = "Trial,t,agentPos,j10,j2,cmd,ok,memo\nb,0.5,1,2,3,4,no,x\na,0,0,0,0,0,no,\nb,0,5,6,7,8,no,y\n"
    names = {"episode": "trial", "timestamp": "t", "success": "ok", "action": ("cmd",)}
    episodes = log(text, observation=("j*", "agentPos"), fps=25, **names)
    assert [e.name for e in episodes] == ["b", "a"]
    assert episodes.schema.observation_names == ("j2", "j10", "agentPos")
    assert episodes[0].observations.tolist() == [[7, 6, 5], [3, 2, 1]]
    assert episodes.schema.fps == 25
    assert "Left out: memo." in " ".join(episodes.notes)
    with pytest.raises(SurefootError, match=r"no column 'grip' \(--action-column\)"):
        log(CLEAN, action=("grip",))


def test_numbered_columns_follow_their_numbers(log):
    episodes = log("episode,observation_1,observation_10,action,observation_2\na,1,10,0,2\n")
    assert episodes.observations.tolist() == [[1, 2, 10]]


def test_folder_keeps_files_apart_and_matches_columns_by_name(tmp_path):
    (tmp_path / "day10.csv").write_text("Action;observation_y;observation_x;episode\n6,5;5;4;1\n")
    (tmp_path / "day2.csv").write_text("episode,observation_x,observation_y,action\n1,1,2,3\n")
    (tmp_path / "._day2.csv").write_bytes(b"\xff")
    episodes = read(tmp_path)
    assert [e.name for e in episodes] == ["day2.csv/1", "day10.csv/1"]
    assert episodes.observations.tolist() == [[1, 2], [4, 5]]
    assert episodes.actions.tolist() == [[3], [6.5]]
    (tmp_path / "day3.csv").write_text("episode,observation_x,action\n1,1,3\n")
    with pytest.raises(SurefootError, match=r"day3\.csv has observation_y"):
        read(tmp_path)


def test_folder_without_an_episode_column_has_an_episode_a_file(tmp_path):
    for name in ("left", "right"):
        (tmp_path / f"{name}.csv").write_text("observation,action\n1,2\n3,4\n")
    assert [(e.name, len(e), e.outcome) for e in read(tmp_path)] == [
        ("left", 2, "unknown"),
        ("right", 2, "unknown"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("episode", "trial"), "--episode-column. It has: trial"),
        (CLEAN.replace("action", "command"), "--action-column"),
        (CLEAN.replace("_y", "_x"), "two columns named 'observation_x'"),
        (CLEAN.replace("0.75", "NaN"), "line 3: observation_x is 'NaN'"),
        (CLEAN.replace("0.75", ""), "line 3: observation_x is empty"),
        (CLEAN.replace("0.75", "1e60"), "episode 2, frame 1: observation_x is 1e+60"),
        (CLEAN.replace("0.75,", ""), "line 3 has 5 cell"),
        (CLEAN.replace("0.75", "0,75"), "line 3 has 7 cell"),
        (CLEAN.replace(",11,", ',"1,100",'), "line 3: observation_y is '1,100'"),
        ("episode;observation;action\na;1.250;3\n", "decimals or thousands"),
        ('episode,observation,action,memo\na,1,2,"oops\na,3,4,\n', "stray quote"),
        (CLEAN.replace("\n2,0.1", "\n,0.1"), "line 3: episode is empty"),
        (CLEAN.replace("2,0.1", "2,0.0"), "episode 2: two rows have the timestamp 0"),
        (timed(["noon", "later"]), "line 2: timestamp is 'noon'"),
        (marked("0", "maybe"), "line 3: success is 'maybe'"),
        (marked("1", "0"), "episode a is marked success, and later failure"),
    ],
)
def test_bad_logs_name_the_cause(log, text, message):
    with pytest.raises(SurefootError, match=re.escape(message)) as caught:
        log(text)
    assert "log.csv" in str(caught.value)


def test_a_spreadsheets_total_is_not_an_episode(tmp_path):
    (tmp_path / "log.csv").write_text("episode,observation,action\na\0,1,2\na,3,4\nTotal,4,6\n")
    with pytest.raises(SurefootError, match="line 4: episode is 'Total'"):
        read(tmp_path / "log.csv")
    (tmp_path / "log.csv").write_text("episode,observation,action\na\0,1,2\na,3,4\n")
    assert [(e.name, len(e)) for e in read(tmp_path / "log.csv")] == [("a", 2)]


def test_a_kind_of_space_does_not_split_an_episode(tmp_path):
    (tmp_path / "log.csv").write_text(
        "episode,observation,action\nrun\xa0a,1,2\nrun a,3,4\nrun  a,5,6\n", "utf-8"
    )
    (tmp_path / "outcomes.csv").write_text("episode,outcome\nRun\xa0A,success\n", "utf-8")
    [episode] = read(tmp_path / "log.csv", Columns(outcomes=tmp_path / "outcomes.csv"))
    assert (episode.name, len(episode), episode.outcome) == ("run a", 3, "success")


def test_logs_with_their_columns_in_different_orders_are_not_mixed(tmp_path):
    (tmp_path / "a.csv").write_text("episode,observation_x,observation_y,action\n0,1,2,3\n")
    (tmp_path / "b.csv").write_text("episode,observation_y,observation_x,action\n0,2,1,3\n")
    first = read(tmp_path / "a.csv")
    with pytest.raises(SurefootError, match="observation's columns are in another order"):
        first + read(tmp_path / "b.csv")
    both = first + read(tmp_path / "b.csv", Columns(observation=first.schema.observation_names))
    assert both.observations.tolist() == [[1, 2], [1, 2]]


def test_a_number_that_stands_for_no_reading_is_refused(tmp_path):
    (tmp_path / "log.csv").write_text("episode,observation,action\n0,1,2\n1,-3.4e38,4\n")
    with pytest.raises(SurefootError, match=r"episode 1, frame 0: observation is -3\.4e\+38"):
        read(tmp_path / "log.csv")
