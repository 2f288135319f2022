import sys
from collections import Counter

import pytest

from surefoot.base.errors import SurefootError
from surefoot.episodes.origins import SPLITS
from surefoot.tasks.games.cases import check_splits, read_cases, write_cases
from surefoot.tasks.games.cohorts import cohort, cohort_of
from surefoot.tasks.games.game import make_game


@pytest.fixture(scope="module")
def standard():
    return cohort()


@pytest.fixture
def file(standard, tmp_path):
    write_cases(standard[:3], tmp_path / "cases.jsonl")
    return tmp_path / "cases.jsonl"


def test_the_standard_cohort_has_228_cases(standard):
    assert Counter(case.split for case in standard) == dict.fromkeys(SPLITS, 30) | {"train": 108}
    assert len({case.id for case in standard}) == 228
    assert Counter((case.scenario, case.size) for case in standard if case.split == "ood") == {
        ("maze8", "16x16"): 6,
        ("maze16", "16x16"): 2,
        ("maze50", "50x50"): 2,
        ("snake8", "10x10"): 6,
        ("snake12", "12x12"): 2,
        ("doom_basic", "skip8"): 6,
        ("doom_predict_position", "skip8"): 6,
    }
    check_splits(standard)
    for case in standard:
        game = make_game(case.env, case.arguments)
        assert (case.task, case.layout) == (game.task, game.layout(case.seed))


def test_a_larger_test_split_extends_the_cohort_without_a_leak(standard):
    larger = cohort(test_scale=5)
    assert Counter(case.split for case in larger) == dict.fromkeys(SPLITS, 30) | {"train": 108, "test": 150}
    assert all(case in larger for case in standard)
    check_splits(larger)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_scaled_cohort_has_no_leak(seed):
    cases = cohort(scale=3, seed=seed)
    assert len({(case.scenario, case.size, case.seed) for case in cases}) == 3 * 228
    check_splits(cases)


def test_cohorts_of_different_seeds_and_sizes_have_no_leak_between_them(standard):
    other = cohort(scale=4, seed=1, tasks=["maze", "snake"])
    assert {case.layout for case in other} & {case.layout for case in standard}
    check_splits([*standard, *other, *cohort_of("surefoot/Maze-v0", {}, 40, seed=2)])


def test_choosing_tasks_changes_no_case_and_needs_no_engine(standard, monkeypatch):
    monkeypatch.setitem(sys.modules, "vizdoom", None)
    assert cohort(tasks=["shooting", "snake"]) == tuple(case for case in standard if case.task != "maze")


def test_a_cohort_of_one_game_has_no_ood_split():
    cases = cohort_of("surefoot/Snake-v0", {"size": 4, "food": 1}, 30, seed=0)
    assert Counter(case.split for case in cases) == {"train": 18, "dev": 4, "calibration": 4, "test": 4}
    check_splits(cases)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cohort(scale=0), "at least 1"),
        (lambda: cohort(test_scale=0), "at least 1"),
        (lambda: cohort(scale=10**9), "at most 500,000"),
        (lambda: cohort_of("surefoot/Maze-v0", {}, 10**9), "at most 500,000"),
        (lambda: cohort(tasks=["doom"]), "maze, snake, shooting"),
        (lambda: cohort_of("surefoot/Maze-v0", {}, 3), "at least 4"),
        (lambda: cohort_of("surefoot/Maze-v0", {"size": 5}, 10), "too few layouts"),
    ],
)
def test_an_impossible_cohort_is_refused(make, message):
    with pytest.raises(SurefootError, match=message):
        make()


def test_a_leak_names_both_cases(standard):
    with pytest.raises(SurefootError, match=r"maze8-train-000 \(train\) and copy \(test\)"):
        check_splits([*standard, standard[0].but(id="copy", split="test")])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
        lambda text: text.rstrip(),
    ],
    ids=["unchanged", "bom", "crlf", "blank-lines", "no-last-newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(standard, file, resave):
    file.write_bytes(resave(file.read_bytes()))
    assert read_cases(file) == standard[:3]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "line 3: Invalid JSON"),
        (lambda text: b"\n" + text.replace(b'"train"', b'"tran"'), "line 2: split: .*'tran'"),
        (lambda text: text.replace(b'"seed":', b'"seed":-'), "line 1: seed"),
        (lambda text: text.replace(b"-002", b"-000"), "line 3: line 1 has the id 'maze8-train-000'"),
        (lambda text: text.decode().encode("utf-16"), "Save it as UTF-8"),
        (lambda text: b"\n", "holds no cases"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(file, damage, message):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(SurefootError, match=message):
        read_cases(file)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SurefootError, match=r"absent\.jsonl: No such file"):
        read_cases(tmp_path / "absent.jsonl")


def test_a_file_is_replaced_only_when_told_and_only_by_a_whole_one(standard, file, monkeypatch):
    with pytest.raises(SurefootError, match="--overwrite"):
        write_cases(standard, file)
    with pytest.raises(SurefootError, match="Two cases have the id"):
        write_cases(standard * 2, file, overwrite=True)
    with pytest.raises(SurefootError, match="not an ordinary file"):
        write_cases(standard, file.parent, overwrite=True)

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        with pytest.raises((SurefootError, OSError), match="No space left"):
            write_cases(standard, file, overwrite=True)
    assert read_cases(file) == standard[:3]
    write_cases(standard, file, overwrite=True)
    assert read_cases(file) == standard
    assert list(file.parent.iterdir()) == [file]
