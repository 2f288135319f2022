"""The pages of results that need a network."""

from surefoot.base.errors import SurefootError
from surefoot.learning.improve import Improvement
from surefoot.learning.scoring import Score
from surefoot.reports.page import Page
from surefoot.workflows.experiments.summary import Summary
from surefoot.workflows.reporting.critic import improvement_page, score_page
from surefoot.workflows.reporting.experiment import experiment_page


def learnt_page(result: object, seconds: float) -> Page:
    match result:
        case Improvement():
            return improvement_page(result, seconds)
        case Score():
            return score_page(result, seconds)
        case Summary():
            return experiment_page(result, seconds)
    raise SurefootError(
        f"There is no report of a {type(result).__name__}. Give episodes, or what advise, sweep, rollout, "
        "improve, score or summarize returned."
    )
