"""The whole main job on a built-in task, with a report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from surefoot.base.folders import REPORT, check_output, new_folder
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.statistics import Interval
from surefoot.base.types import Location, Settings
from surefoot.episodes.model import Episodes, Outcome
from surefoot.episodes.store import write
from surefoot.evaluation.rollout import Rollout, Sweep, rollout, sweep
from surefoot.learning.improve import Improvement, improve
from surefoot.learning.scoring import Score, score
from surefoot.reports.charts import Measure, forest
from surefoot.reports.page import Chart, Fact, Page, Section, ends, rate, write_page
from surefoot.reports.reels import WATCHED, assorted, reels_of
from surefoot.rollouts.environment import Environment
from surefoot.tasks.drawings.shapes import BLUE, GREY
from surefoot.tasks.showcase import SHOWCASE
from surefoot.workflows.fit import fit
from surefoot.workflows.record import record
from surefoot.workflows.reporting.critic import forecast_sections, rounds_section
from surefoot.workflows.reporting.episodes import paths, watch
from surefoot.workflows.reporting.sweep import success_chart
from surefoot.workflows.train import attach, train

_RECORDINGS, _BUDGET, _ROUNDS, _TESTS = 80, 400, 5, 500
_WATCHED_FOR_ODDS = 2000
_HORIZONS = (1, 2, 4, 8, 12, 20)
_BEFORE, _AFTER = "Best horizon", "With the critic"


class DemoSettings(Settings):
    seed: int


@dataclass(frozen=True)
class Demo:
    success_before: float  # at the best horizon, with no critic
    interval_before: Interval
    horizon_before: int
    success_after: float
    interval_after: Interval
    episodes_used: int
    forecast: Score  # of the policy alone
    report: str


def demo(out: Location, *, seed: int = 0, device: str = "auto", overwrite: bool = False) -> Demo:
    """Record, fit, sweep and improve. `out` gets the recordings, both agents and `report.html`."""
    check_output(out, overwrite)
    pick_device(device)
    env = Environment(SHOWCASE.env, SHOWCASE.arguments)
    recorded = record(env, _RECORDINGS, teacher=SHOWCASE.teacher, seed=seed)
    recorded = recorded.holding(replace(e, outcome=Outcome.UNKNOWN, rewards=None) for e in recorded)
    announce(f"Recorded {len(recorded)} demonstrations. Fitting a policy to them.")
    fitted = fit(recorded, seed=seed)

    swept = sweep(fitted, env, _TESTS, _HORIZONS, seed=seed, workers=1)
    fitted = fitted.but(horizon=swept.best.horizon)
    announce(f"The best horizon is {swept.best.horizon}, with {swept.best.success_rate:.1%} success.")
    # The improved agent will fail too seldom to show what a forecaster can do, and this one fails often.
    watched = rollout(fitted, env, _WATCHED_FOR_ODDS, keep_candidates=False, seed=seed + 1, workers=1).played
    fitted = attach(fitted, train(watched, steps=1500, td_n_step=8, seed=seed, device=device).critic)
    improved = improve(fitted, env, _BUDGET, rounds=_ROUNDS, seed=seed, device=device, workers=1)

    before, after, nearest, tracked = (
        rollout(agent, env, _TESTS, keep_candidates=False, seed=seed, workers=1)
        for agent in (
            fitted,
            improved.agent,
            fit(recorded, plan="nearest", horizon=1),
            fitted.but(executor="track"),
        )
    )
    assert fitted.forecaster
    forecast = score(fitted.forecaster, before.played)
    played = {_BEFORE: before, "Nearest frame": nearest, "Executor track": tracked, _AFTER: after}
    page = _page(recorded, swept, improved, played, forecast)
    with new_folder(out, "demo", DemoSettings(seed=seed), overwrite) as folder:
        write(recorded, folder / "recordings")
        fitted.save(folder / "fitted")
        improved.agent.save(folder / "improved")
        write_page(page, folder / REPORT)
    return Demo(
        success_before=before.success_rate,
        interval_before=before.interval,
        horizon_before=before.horizon,
        success_after=after.success_rate,
        interval_after=after.interval,
        episodes_used=improved.episodes_used,
        forecast=forecast,
        report=str(Path(out, REPORT)),
    )


def _page(
    recorded: Episodes, swept: Sweep, improved: Improvement, played: Mapping[str, Rollout], forecast: Score
) -> Page:
    before, after = played[_BEFORE], played[_AFTER]
    facts = [
        Fact(_BEFORE, rate(before.success_rate), ends(before.interval)),
        Fact(_AFTER, rate(after.success_rate), ends(after.interval)),
        Fact("Rollouts learnt from", f"{improved.episodes_used:,}", f"in {len(improved.rounds)} rounds"),
        Fact(
            "Brier score, policy alone", f"{forecast.brier:.3f}", f"{forecast.prior_brier:.3f} for a constant"
        ),
    ]
    rates = [
        Measure.of_share(name, each.success_rate, each.interval, BLUE if each is after else GREY)
        for name, each in played.items()
    ]
    reels = reels_of(assorted(after.played, WATCHED), after.played.schema, improved.agent)
    trust, moving = forecast_sections(forecast)
    whose = (
        f"These are the odds of the policy alone, learnt from {_WATCHED_FOR_ODDS:,} more of its rollouts. "
        "The improved agent fails too seldom to learn that much from."
    )
    sections = [
        Section(
            "Before and after",
            ["Both play the same courses. Blue paths succeeded, and orange ones failed at the cross."],
            scenes=[
                *paths(f"The policy alone: {rate(before.success_rate)}", before.played),
                *paths(f"{_AFTER}: {rate(after.success_rate)}", after.played),
            ],
        ),
        watch(reels),
        Section(
            "What it imitates", [SHOWCASE.story], scenes=paths(f"The {len(recorded)} recordings", recorded)
        ),
        Section(
            "Other ways to play",
            [f"Each plays the same {after.episodes} courses. Only the blue one has a critic."],
            [
                Chart("The policy alone, by horizon", success_chart(swept)),
                Chart("Side by side", forest(rates, "Success, %", height=330)),
            ],
        ),
        rounds_section(improved),
        replace(trust, text=[whose, *trust.text]),
        moving,
    ]
    conclusion = (
        f"Success went from {rate(before.success_rate)} at the best horizon to {rate(after.success_rate)} "
        "with a critic."
    )
    detail = (
        f"Surefoot fitted a policy to {len(recorded)} recordings, found how long it should commit, and then "
        "taught it to pick its best chunk from its own rollouts."
    )
    return Page("Demo", SHOWCASE.title, conclusion, detail, facts, sections)
