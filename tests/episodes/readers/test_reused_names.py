"""Episodes that share a name are read apart, or the doubt is named. They are never joined."""

import numpy as np
import pytest

import surefoot
from surefoot import Columns, SurefootError

HEADER = "episode,observation,action,success"
CLOCKS = {  # of a step, in an episode that starts so many steps into a session
    "each episode's": ("timestamp", lambda session, start, step: step / 10),
    "jittered": ("timestamp", lambda session, start, step: step / 10 + 0.003 * session + 0.001 * (step % 2)),
    "each session's": ("timestamp", lambda session, start, step: (start + step) / 10 + 0.033 * session),
    "the wall's": ("timestamp", lambda session, start, step: 1.7e9 + 3600 * session + (start + step) / 10),
    "frames": ("frame_index", lambda session, start, step: step),
    "a column of sessions": ("session", lambda session, start, step: f"day {session}"),
}
MARKS = {
    "every row": lambda won, last: won,
    "once won": lambda won, last: won and last,
    "last row": lambda won, last: won if last else "",
    "words": lambda won, last: ("success" if won else "failure") if last else "",
}


def log(folder, sessions, clock=None, marks="every row", headers=False):
    """Sessions of (length, won), each of which counts its episodes from 1. A row observes its own number."""
    column, time = CLOCKS[clock] if clock else ("note", lambda *_: "")
    lines, row = [], 0
    for session, episodes in enumerate(sessions):
        lines += [f"{HEADER},{column}"] * (headers or not session)
        start = 0
        for name, (length, won) in enumerate(episodes, 1):
            for step in range(length):
                mark = MARKS[marks](won, step == length - 1)
                lines.append(f"{name},{row + step},0,{mark},{time(session, start, step)}")
            start, row = start + length, row + length
    (folder / "log.csv").write_text("\n".join(lines))
    return folder / "log.csv"


def assert_read_apart(file, sessions):
    episodes, truth = surefoot.read(file), [episode for session in sessions for episode in session]
    found = sorted(episodes, key=lambda episode: episode.observations[0, 0])
    assert [(len(e), e.outcome == "success") for e in found] == truth
    assert np.concatenate([e.observations[:, 0] for e in found]).tolist() == list(range(episodes.frames))
    assert len({episode.name for episode in episodes}) == len(truth)


@pytest.mark.parametrize("headers", [False, True])
@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize("clock", CLOCKS)
def test_sessions_with_a_clock_are_read_apart(clock, marks, headers, tmp_path):
    random = np.random.default_rng(0)
    drawn = [
        [[(int(random.integers(4, 30)), bool(random.integers(2))) for _ in range(count)] for count in counts]
        for counts in random.integers(1, 4, (8, 3))
    ]
    for sessions in [[[(5, False)], [(4, True)]], *drawn]:
        assert_read_apart(log(tmp_path, sessions, clock, marks, headers), sessions)


@pytest.mark.parametrize(
    ("marks", "headers"), [("every row", False), ("last row", False), ("words", False), ("once won", True)]
)
def test_without_a_clock_the_outcomes_or_a_header_tell(marks, headers, tmp_path):
    sessions = [[(3, False), (2, True)], [(4, True), (3, True)]]
    file = log(tmp_path, sessions, None, marks, headers)
    assert_read_apart(file, sessions)
    assert [episode.name for episode in surefoot.read(file)] == ["1#1", "2#1", "1#2", "2#2"]


@pytest.mark.parametrize(
    ("sessions", "marks", "headers", "cause"),
    [
        ([[(3, False), (2, False)], [(4, True)]], "once won", False, "line 7: .* comes back after other"),
        ([[(3, False)], [(4, True)]], "once won", True, "line 6: .* below a repeated header"),
        ([[(3, False)], [(4, True)]], "last row", False, "line 5: .* already gives its outcome"),
    ],
)
def test_a_doubt_is_named(sessions, marks, headers, cause, tmp_path):
    with pytest.raises(SurefootError, match=cause):
        surefoot.read(log(tmp_path, sessions, None, marks, headers))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "mixing", ["turns", "at random", "timed blocks", "timed and shuffled", "timed swaps"]
)
def test_episodes_whose_rows_are_mixed_stay_whole(mixing, seed, tmp_path):
    random = np.random.default_rng(seed)
    lengths = random.integers(20, 80, random.integers(2, 20))
    owners, steps = np.repeat(np.arange(len(lengths)), lengths), np.concatenate([*map(np.arange, lengths)])
    keys = {
        "turns": steps,
        "at random": np.concatenate([random.exponential(size=length).cumsum() for length in lengths]),
        "timed blocks": steps // 7,
        "timed and shuffled": random.random(len(steps)),
        "timed swaps": np.arange(len(steps)) + 1.2 * random.random(len(steps)),
    }
    times = steps / 30 + 0.01 * random.random(len(steps))
    rows = [f"{owners[i]},{steps[i]},0,,{times[i]}" for i in np.argsort(keys[mixing], kind="stable")]
    (tmp_path / "log.csv").write_text(
        "\n".join([f"{HEADER},{'timestamp' if 'timed' in mixing else 'x'}", *rows])
    )
    episodes = surefoot.read(tmp_path / "log.csv")
    assert (episodes.lengths.tolist(), episodes.observations[:, 0].tolist()) == (
        lengths.tolist(),
        steps.tolist(),
    )


def test_a_side_file_must_say_which_of_them_it_means(tmp_path):
    file, side = log(tmp_path, [[(3, False)], [(4, False)]], "frames"), tmp_path / "outcomes.csv"
    side.write_text("episode,outcome\n1,success\n")
    with pytest.raises(SurefootError, match=r"no episode of that name\. It has: 1#1, 1#2"):
        surefoot.read(file, Columns(outcomes=side))
    side.write_text("episode,outcome\n1#2,success\n")
    assert surefoot.read(file, Columns(outcomes=side)).succeeded.tolist() == [False, True]


@pytest.mark.parametrize("clock", ["timestamp", "frame_index"])
def test_arrays_whose_clock_starts_again_are_refused(clock, tmp_path):
    steps = np.array([0, 1, 2, 0, 1, 2, 3])
    arrays = {"obs": steps, "action": steps, "episode": np.ones(7), "success": steps == 3, clock: steps}
    np.savez(tmp_path / "log.npz", **arrays)
    with pytest.raises(SurefootError, match=f"episode 1: {clock} starts again at frame 3"):
        surefoot.read(tmp_path / "log.npz")
