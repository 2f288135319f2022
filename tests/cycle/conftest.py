"""One small turn of the cycle, which the tests share: Maze and Snake, with the compact backbone."""

import pytest

import surefoot
from surefoot.rollouts.workers import one_thread


@pytest.fixture(scope="package", autouse=True)
def single_thread():
    with one_thread():
        yield


@pytest.fixture(scope="session")
def cohort():
    return [case for case in surefoot.cases(tasks=["maze", "snake"]) if case.size in ("8x8", "10x10")]


@pytest.fixture(scope="session")
def taught(cohort):
    return surefoot.record(cases=cohort, workers=1)


@pytest.fixture(scope="session")
def policy(taught, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cycle") / "policy"
    surefoot.train(taught, steps=60, batch_questions=64, device="cpu").critic.save(folder)
    return folder


@pytest.fixture(scope="session")
def played(policy, cohort):
    """With enough exploration that both games have failures."""
    return surefoot.rollout(policy, cases=cohort, epsilon=0.35, workers=1).played


@pytest.fixture(scope="session")
def questions(played, taught):
    return surefoot.questions(played, retain=taught)


@pytest.fixture(scope="session")
def critic(questions, policy):
    run = surefoot.train(questions, init_checkpoint=policy, steps=80, batch_questions=64, device="cpu")
    run.critic.save(policy.parent / "critic")
    return policy.parent / "critic"
