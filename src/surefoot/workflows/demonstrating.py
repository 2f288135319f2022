"""The whole main job on a built-in task, with a report."""

from dataclasses import dataclass, replace
from pathlib import Path

from surefoot.analysis.statistics import Interval
from surefoot.base.folders import check_output, new_folder
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.types import Location, Settings
from surefoot.control.environment import Environment
from surefoot.episodes.model import Episodes, Outcome
from surefoot.episodes.store import write
from surefoot.reports import figures
from surefoot.reports.page import Section, write_page
from surefoot.tasks.showcase import SHOWCASE
from surefoot.workflows.fitting import fit
from surefoot.workflows.improving import Improvement, improve
from surefoot.workflows.playing import Rollout, Tally, rollout, sweep
from surefoot.workflows.recording import record
from surefoot.workflows.scoring import Score, score

_RECORDINGS, _BUDGET, _ROUNDS, _TESTS = 80, 1_200, 6, 500
_HORIZONS = (1, 2, 4, 8, 12, 20)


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
    forecast: Score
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
    assert improved.agent.forecaster
    forecast = score(improved.agent.forecaster, after.played)
    compared: dict[str, Tally] = {f"Horizon {row.horizon}": row for row in swept.rows}
    compared |= {"Nearest frame, horizon 1": nearest, "Executor track": tracked, "With the critic": after}
    lead = (
        f"Success went from {before.success_rate:.1%} at the best horizon to {after.success_rate:.1%} with "
        f"a critic that learnt from {improved.episodes_used} rollouts."
    )
    with new_folder(out, "demo", DemoSettings(seed=seed), overwrite) as folder:
        write(recorded, folder / "recordings")
        fitted.save(folder / "fitted")
        improved.agent.save(folder / "improved")
        sections = _sections(recorded, compared, improved, before, after, forecast)
        write_page(folder / "report.html", SHOWCASE.title, lead, sections)
    return Demo(
        success_before=before.success_rate,
        interval_before=before.interval,
        horizon_before=before.horizon,
        success_after=after.success_rate,
        interval_after=after.interval,
        episodes_used=improved.episodes_used,
        forecast=forecast,
        report=str(Path(out, "report.html")),
    )


def _sections(
    recorded: Episodes,
    compared: dict[str, Tally],
    improved: Improvement,
    before: Rollout,
    after: Rollout,
    forecast: Score,
) -> list[Section]:
    def drawn(heading: str, text: str, episodes: Episodes) -> Section:
        return Section(heading, text, figures.paths(episodes, SHOWCASE.point, SHOWCASE.obstacles))

    rounds = {f"Round {i}, {r.plays}": (r.success_rate, r.interval) for i, r in enumerate(improved.rounds)}
    return [
        drawn("The recordings", SHOWCASE.story, recorded),
        drawn(
            "The policy alone",
            f"It imitates all of them, at its best horizon of {before.horizon}.",
            before.played,
        ),
        drawn(
            "With the critic",
            "The same courses. Of 16 chunks, it plays the likeliest to succeed.",
            after.played,
        ),
        Section(
            "Success rates",
            f"Each plays the same {after.episodes} unseen courses. Only the last has a critic.",
            figures.rates({name: (tally.success_rate, tally.interval) for name, tally in compared.items()}),
        ),
        Section("How it learnt", f"Each round plays new courses. {improved.verdict}", figures.rates(rounds)),
        Section(
            "Its stated odds",
            f"On the test courses, the forecaster has a Brier score of {forecast.brier:.3f}, against "
            f"{forecast.prior_brier:.3f} for a constant and {forecast.time_brier:.3f} from the time alone "
            f"(lower is better). Its probabilities are {forecast.ece:.1%} from the real rates on average.",
        ),
    ]
