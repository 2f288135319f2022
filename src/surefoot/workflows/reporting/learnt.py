"""The pages of results that need a network."""

from surefoot.base.errors import SurefootError
from surefoot.reports.page import Page
from surefoot.workflows.experiments.summary import Summary
from surefoot.workflows.improving import Improvement
from surefoot.workflows.reporting.critic import improvement_page, score_page
from surefoot.workflows.reporting.experiment import experiment_page
from surefoot.workflows.scoring import Score


def learnt_page(result: object) -> Page:
    match result:
        case Improvement():
            return improvement_page(result)
        case Score():
            return score_page(result)
        case Summary():
            return experiment_page(result)
    raise SurefootError(
        f"There is no report of a {type(result).__name__}. Give episodes, or what advise, sweep, rollout, "
        "improve, score or summarize returned."
    )
