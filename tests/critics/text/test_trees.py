import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.base.errors import SurefootError
from surefoot.critics.text.paths import Question
from surefoot.critics.text.trees import within_budget

MOVES = (("north", "go up"), ("east", "go right"))


def test_the_paths_of_a_choice():
    assert Question("At 3.", "choice", MOVES).paths()[1] == (
        "State:\nAt 3.\n",
        "Question type: choice\nQuestion:\nWhich candidate gives the best chance of success in time?\n",
        "Candidate:\neast: go right\nDecision:",
    )


def test_the_paths_of_a_boolean():
    assert Question("At 3.", "boolean", MOVES).paths()[1] == (
        "State:\nAt 3.\n",
        "Question type: boolean\nQuestion:\n"
        "Success before the deadline follows from playing east: go right\n",
        "Candidate:\nThe proposition is true.\nDecision:",
    )


@pytest.mark.parametrize(("kind", "candidates", "rule"), [("score", MOVES, "kind"), ("choice", (), "one")])
def test_a_malformed_question(kind, candidates, rule):
    with pytest.raises(SurefootError, match=rule):
        Question("At 3.", kind, candidates)


def test_a_huge_text_is_refused_before_it_is_tokenised():
    for state, moves in (("x" * 10**7, MOVES), ("At 3.", (("north", "x" * 40_000),) * 2)):
        with pytest.raises(SurefootError, match="65,536 characters"):
            Question(state, "boolean", moves)


def test_any_state_is_read_without_loss_and_only_a_path_ends_in_eos(make_small):
    reader, state = make_small().reader, "Übung {0} 迷路 -12345.6\t<|endoftext|> 🐍"
    tree = reader.tree(Question(state, "boolean", MOVES))
    assert reader.tokenizer.decode(tree.trunk).startswith(f"State:\n{state}\nQuestion type: boolean")
    assert reader.tokenizer.eos_token_id not in tree.trunk
    assert [branch[-1] for branch in tree.branches] == [reader.tokenizer.eos_token_id] * 2


def test_each_question_joins_the_first_microbatch_with_room():
    assert within_budget([6, 5, 4, 1, 1, 1], 3, 10) == [[0, 2], [1, 3, 4], [5]]


@given(st.lists(st.integers(1, 50)), st.integers(1, 6), st.integers(50, 200))
def test_microbatches_hold_every_question_once_within_both_limits(tokens, most_questions, most_tokens):
    groups = within_budget(tokens, most_questions, most_tokens)
    assert sorted(index for group in groups for index in group) == list(range(len(tokens)))
    assert all(1 <= len(group) <= most_questions for group in groups)
    assert all(sum(tokens[index] for index in group) <= most_tokens for group in groups)


def test_a_budget_that_nothing_fits():
    with pytest.raises(SurefootError, match=r"11 tokens.*--max-microbatch-tokens"):
        within_budget([3, 11], 8, 10)
    with pytest.raises(SurefootError, match="at least 1"):
        within_budget([3], 0, 10)
