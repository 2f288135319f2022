"""What an experiment found: each condition against the control, paired by seed and by case."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from surefoot.analysis.balanced import FEWEST_SEEDS, Estimate, balanced_lead, balanced_rate
from surefoot.base.errors import SurefootError
from surefoot.base.folders import open_folder
from surefoot.base.types import Array, Location
from surefoot.critics.games.settings import ModelSettings
from surefoot.episodes.model import Episode, Episodes
from surefoot.episodes.origins import Case
from surefoot.reports.reels import WATCHED, assorted
from surefoot.workflows.experiments.declaration import CONSTANT, CRITIC, CYCLE, HELD_OUT, RANDOM, arm
from surefoot.workflows.experiments.steps import CASES, FORECASTS, MODEL, PLAN, Receipt, Steps
from surefoot.workflows.games.learning import truth_of
from surefoot.workflows.games.playing import as_cases
from surefoot.workflows.inputs import AnyData, as_episodes


@dataclass(frozen=True)
class PlayRow:
    """One player on one group of cases. Tasks weigh equally."""

    name: str
    split: str
    by: str  # all, game, scenario or size
    group: str
    cases: int
    success: Estimate
    against_control: Estimate | None
    against_random: Estimate | None


@dataclass(frozen=True)
class ForecastRow:
    """One critic's probabilities, on the held-out episodes of the policy that the arms describe."""

    name: str
    split: str
    brier: Estimate
    nll: Estimate
    ece: float
    brier_against_control: Estimate | None
    nll_against_control: Estimate | None
    brier_against_constant: Estimate | None


@dataclass(frozen=True)
class Cost:
    step: str
    selected_step: int | None
    target_refreshes: int
    target_inferences: int
    td_residual: float | None
    seconds: dict[str, float]


@dataclass(frozen=True)
class Summary:
    complete: bool
    missing: tuple[str, ...]  # steps
    seeds: tuple[int, ...]  # those whose arms have all finished, which are the only ones compared
    control: str
    verdict: str
    primary: PlayRow | None
    play: tuple[PlayRow, ...]
    forecasts: tuple[ForecastRow, ...]
    costs: tuple[Cost, ...]
    folder: str = field(repr=False, compare=False)
    sample: tuple[Episode, ...] = field(repr=False, compare=False)  # of the declared arm's test, to watch


def summarize(folder: Location, baselines: Mapping[str, AnyData] | None = None) -> Summary:
    """Compare an experiment's arms. Each of `baselines` is other episodes on the same cases."""
    steps = Steps(Path(folder))
    declared, receipts = steps.declared, steps.receipts()
    trained = [name for name in receipts if (steps.folder / name / MODEL).exists()]
    models = {name: open_folder(steps.folder / name / MODEL, "game model", ModelSettings) for name in trained}
    _require_comparable(steps, models)
    splits = [split for split in HELD_OUT if split in declared.play.splits]
    cases = [case for case in as_cases(steps.folder / PLAN / CASES) if case.split in splits]
    won = {name: _successes(steps.episodes(name), cases) for name in receipts}
    steps.check_inputs(receipts)

    seeds = tuple(s for s in declared.seeds if all(arm(name, s) in receipts for name in declared.conditions))
    arms = {name: [arm(name, seed) for seed in seeds] for name in declared.conditions if seeds}
    players = {name: won[name] for name in CYCLE if name in won}
    players |= {name: np.stack([won[step] for step in own]) for name, own in arms.items()}
    for name, data in (baselines or {}).items():
        if name in (*CYCLE, *declared.conditions):
            raise SurefootError(f"The experiment has a row {name} already. Give the baseline another name.")
        players[name] = _successes(as_episodes(data), cases)
    chosen, control = declared.primary
    play = tuple(_play_rows(players, cases, control))
    primary = next((row for row in play if (row.name, row.split, row.by) == (chosen, "test", "all")), None)
    missing = tuple(name for name in steps.names if name not in receipts)
    watched = steps.episodes(arms[chosen][0]) if arms else ()
    return Summary(
        complete=not missing,
        missing=missing,
        seeds=seeds,
        control=control,
        verdict=_verdict(primary, control, missing) + _unmoved(models, declared.arm_names),
        primary=primary,
        play=play,
        forecasts=tuple(_forecast_rows(steps, arms, control, models[arms[control][0]])) if arms else (),
        costs=tuple(_cost(receipt, models.get(name)) for name, receipt in receipts.items()),
        folder=str(folder),
        sample=tuple(assorted((episode for episode in watched if episode.case.split == "test"), WATCHED)),
    )


def _require_comparable(steps: Steps, models: Mapping[str, ModelSettings]) -> None:
    """All arms share their start and their questions, and those of one seed their batches."""
    firsts: dict[tuple[str, int | None], str] = {}
    for name, (_, seed) in steps.declared.arm_names.items():
        for what, among in (
            (("start", None), ("questions", None), ("batches", seed)) if name in models else ()
        ):
            first = firsts.setdefault((what, among), name)
            if getattr(models[name], what) != getattr(models[first], what):
                raise SurefootError(
                    f"The arms {first} and {name} differ in their {what}, so they cannot be compared. "
                    f"Remove the one that this experiment did not make from {steps.folder}, and run it again."
                )


def _successes(episodes: Episodes, cases: Sequence[Case]) -> Array:
    rows = {episode.case.id: row for row, episode in enumerate(episodes)}
    if len(rows) < len(episodes):
        raise SurefootError(f"{episodes.source} plays a case twice. Give one episode for each case.")
    for case in cases:
        if case.id not in rows or episodes[rows[case.id]].case != case:
            raise SurefootError(
                f"{episodes.source} differs in its cases, and cannot be compared: it lacks {case.id} as "
                f"the experiment has it. Play {PLAN}/{CASES} in the experiment's folder."
            )
        if not episodes[rows[case.id]].outcome.known:
            raise SurefootError(f"{episodes.source}, episode {case.id} was cut short. Play its case again.")
    return np.asarray(episodes.succeeded[[rows[case.id] for case in cases]])


def _play_rows(players: Mapping[str, Array], cases: Sequence[Case], control: str) -> Iterator[PlayRow]:
    groups: dict[tuple[str, str, str], list[int]] = {}
    for row, case in enumerate(cases):
        named = {
            "all": "all",
            "game": case.task,
            "scenario": case.scenario,
            "size": f"{case.task} {case.size}",
        }
        for by, group in named.items():
            groups.setdefault((case.split, by, group), []).append(row)
    tasks, layouts = np.array([(case.task, case.layout) for case in cases]).T
    for (split, by, group), rows in groups.items():
        kinds, won = (tasks[rows], layouts[rows]), {name: wins[..., rows] for name, wins in players.items()}
        for name, own in won.items():
            against_control, against_random = (
                balanced_lead(own, won[other], *kinds) if other in won and other != name else None
                for other in (control, RANDOM)
            )
            success = balanced_rate(own, *kinds)
            yield PlayRow(name, split, by, group, len(rows), success, against_control, against_random)


def _forecast_rows(
    steps: Steps, arms: Mapping[str, list[str]], control: str, model: ModelSettings
) -> Iterator[ForecastRow]:
    played = steps.episodes(CRITIC)
    saved = {
        name: [load_file(steps.folder / s / FORECASTS) for s in own]
        for name, own in {CRITIC: [CRITIC], **arms}.items()
    }
    for split in filter(saved[CRITIC][0].__contains__, HELD_OUT):
        truth = truth_of([episode for episode in played if episode.case.split == split])
        stated = {CONSTANT: truth.constant(model.baselines)}
        stated |= {name: np.stack([file[split] for file in files]) for name, files in saved.items()}
        for name, own in stated.items():
            yield ForecastRow(
                name=name,
                split=split,
                brier=truth.brier(own),
                nll=truth.nll(own),
                ece=truth.ece(own),
                brier_against_control=None if name == control else truth.brier(own, stated[control]),
                nll_against_control=None if name == control else truth.nll(own, stated[control]),
                brier_against_constant=None if name == CONSTANT else truth.brier(own, stated[CONSTANT]),
            )


def _cost(receipt: Receipt, model: ModelSettings | None) -> Cost:
    return Cost(
        step=receipt.step,
        selected_step=model.selected_step if model else None,
        target_refreshes=len(model.target_refreshes) if model else 0,
        target_inferences=model.target_inferences if model else 0,
        td_residual=receipt.td_residual,
        seconds=receipt.seconds,
    )


def _unmoved(models: Mapping[str, ModelSettings], arms: Collection[str]) -> str:
    """A warning of the arms that no update improved, since they differ from each other in nothing."""
    count = sum(models[name].selected_step == 0 for name in arms if name in models)
    return (
        f" {count} of the {len(arms)} arms kept update 0, and so play as their start does." if count else ""
    )


def _verdict(primary: PlayRow | None, control: str, missing: Sequence[str]) -> str:
    if missing or primary is None or (lead := primary.against_control) is None:
        return f"No verdict: {len(missing)} steps are unfinished. Run the experiment again to resume it."
    found = {1: "beats", 0: "is not told apart from", -1: "loses to"}[lead.sign]
    ends = [f"{100 * end:+.1f}" for end in lead.interval or ()]
    points = f"{100 * lead.mean:+.1f} points" + (f" (95 % interval {' to '.join(ends)})" if ends else "")
    verdict = f"On {primary.cases} test cases, {primary.name} {found} {control}: {points}."
    if len(lead.by_seed) >= FEWEST_SEEDS:
        return f"{verdict} The interval covers the choice of cases and of training seeds."
    by_seed = " and ".join(f"{100 * value:+.1f}" for value in lead.by_seed)
    return f"{verdict} The interval covers the cases alone: the seeds ({by_seed}) are too few for one."
