"""What an experiment found: each condition against the control, paired by seed and by case."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
from safetensors.numpy import load_file

from surefoot.agents.storage import AgentSettings
from surefoot.base.balanced import FEWEST_SEEDS, Estimate, balanced_lead, balanced_rate
from surefoot.base.errors import SurefootError
from surefoot.base.folders import open_folder
from surefoot.base.types import Array, Location
from surefoot.critics.games.settings import ModelSettings
from surefoot.critics.settings import CriticSettings
from surefoot.episodes.model import Episodes, Outcome
from surefoot.episodes.origins import Case
from surefoot.learning.games.scores import Truth
from surefoot.learning.transitions import Transitions
from surefoot.reports.reels import WATCHED, assorted
from surefoot.rollouts.inputs import AnyData, as_episodes
from surefoot.workflows.experiments.declaration import (
    CONSTANT,
    CRITIC,
    CYCLE,
    HELD_OUT,
    POLICY,
    RANDOM,
    TEACHER,
    arm,
)
from surefoot.workflows.experiments.steps import CASES, FORECASTS, MODEL, PLAN, Receipt, Steps

Trained = ModelSettings | CriticSettings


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
    against_random: Estimate | None  # for a robot, against its policy, which plays any of its draws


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
    sample: Episodes | None = field(repr=False, compare=False)  # of the declared arm's test, to watch

    def rows(self, split: str, by: str) -> list[PlayRow]:
        return [row for row in self.play if (row.split, row.by) == (split, by)]


def summarize(folder: Location, baselines: Mapping[str, AnyData] | None = None) -> Summary:
    """Compare an experiment's arms. Each of `baselines` is other episodes on the same cases."""
    steps = Steps(Path(folder))
    declared, receipts = steps.declared, steps.receipts()
    models = {name: model for name in receipts if (model := _trained(steps, name))}
    _require_comparable(steps, models)
    cases = [case for case in steps.cases() if case.split in HELD_OUT and case.split in declared.play.splits]
    if steps.robot and POLICY in receipts:
        cases = list(_played_cases(steps.held_out(steps.episodes(POLICY))["test"]))
    compared = [name for name in receipts if steps.of_games or name != TEACHER]  # a robot's has other seeds
    won = {name: _successes(steps.episodes(name), cases) for name in compared}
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
    play = tuple(_play_rows(players, cases, control, steps.of_games))
    primary = next((row for row in play if (row.name, row.split, row.by) == (chosen, "test", "all")), None)
    missing = tuple(name for name in steps.names if name not in receipts)
    watched = steps.held_out(steps.episodes(arms[chosen][0]))["test"] if arms else None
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
        sample=watched and watched.holding(assorted(watched, WATCHED)),
    )


def _trained(steps: Steps, name: str) -> Trained | None:
    """The settings of a step's game model, or of its robot's chooser."""
    if not (folder := steps.folder / name / MODEL).exists():
        return None
    if steps.of_games:
        return open_folder(folder, "game model", ModelSettings)
    return cast(CriticSettings | None, open_folder(folder, "agent", AgentSettings).chooser)


def _shared(model: Trained) -> dict[str, object]:
    if isinstance(model, ModelSettings):
        return {"start": model.start, "questions": model.questions, "batches": model.batches}
    draws = model.training.seed, model.training.steps, model.training.batch_questions  # which fix the batches
    return {"start": (model.encoder, model.horizon, model.source), "questions": model.seen, "batches": draws}


def _require_comparable(steps: Steps, models: Mapping[str, Trained]) -> None:
    """All arms share their start and their questions, and those of one seed their batches."""
    firsts: dict[tuple[str, int | None], str] = {}
    for name, (_, seed) in steps.declared.arm_names.items():
        for what, own in _shared(models[name]).items() if name in models else ():
            first = firsts.setdefault((what, seed if what == "batches" else None), name)
            if own != _shared(models[first])[what]:
                raise SurefootError(
                    f"The arms {first} and {name} differ in their {what}, so they cannot be compared. "
                    f"Remove the one that this experiment did not make from {steps.folder}, and run it again."
                )


def _played_cases(episodes: Episodes) -> Iterator[Case]:
    """A robot's case is a seed of its environment, under one deadline."""
    for episode in episodes:
        if isinstance(origin := episode.origin, Case):
            yield origin
        elif origin is None or episode.seed is None:
            raise SurefootError(
                f"{episodes.source} names no environment and seed. Give what `rollout` wrote."
            )
        else:
            name, size = str(episode.seed), str(episode.deadline)
            kind = {"task": origin.env, "scenario": origin.env, "size": size, "layout": name}
            yield Case.checked(**dict(origin), **kind, id=name, seed=episode.seed, split="test")


def _successes(episodes: Episodes, cases: Sequence[Case]) -> Array:
    played = {case.id: (case, e.outcome) for case, e in zip(_played_cases(episodes), episodes, strict=True)}
    if len(played) < len(episodes):
        raise SurefootError(f"{episodes.source} plays a case twice. Give one episode for each case.")
    for case in cases:
        if case.id not in played or played[case.id][0] != case:
            raise SurefootError(
                f"{episodes.source} differs in its cases, and cannot be compared: it lacks {case.id} as "
                f"the experiment has it. Play {PLAN}/{CASES} in the experiment's folder; or for a robot, its "
                "env with play.seed as the --seed."
            )
        if not played[case.id][1].known:
            raise SurefootError(f"{episodes.source}, episode {case.id} was cut short. Play its case again.")
    return np.array([played[case.id][1] is Outcome.SUCCESS for case in cases])


def _play_rows(
    players: Mapping[str, Array], cases: Sequence[Case], control: str, games: bool
) -> Iterator[PlayRow]:
    groups: dict[tuple[str, str, str], list[int]] = {}
    for row, case in enumerate(cases):
        named = {"all": "all"}
        if games:
            named |= {"game": case.task, "scenario": case.scenario, "size": f"{case.task} {case.size}"}
        for by, group in named.items():
            groups.setdefault((case.split, by, group), []).append(row)
    tasks, layouts = np.array([case.task for case in cases]), np.array([case.layout for case in cases])
    for (split, by, group), rows in groups.items():
        kinds, won = (tasks[rows], layouts[rows]), {name: wins[..., rows] for name, wins in players.items()}
        for name, own in won.items():
            against_control, against_random = (
                balanced_lead(own, won[other], *kinds) if other in won and other != name else None
                for other in (control, RANDOM if games else POLICY)
            )
            success = balanced_rate(own, *kinds)
            yield PlayRow(name, split, by, group, len(rows), success, against_control, against_random)


def _forecast_rows(
    steps: Steps, arms: Mapping[str, list[str]], control: str, model: Trained
) -> Iterator[ForecastRow]:
    saved = {
        name: [load_file(steps.folder / s / FORECASTS) for s in own]
        for name, own in {CRITIC: [CRITIC], **arms}.items()
        if (steps.folder / own[0] / FORECASTS).exists()
    }
    for split, played in steps.held_out(steps.episodes(steps.cycle[-1])).items() if saved else ():
        if isinstance(model, ModelSettings):
            truth = Truth.of(played.items)
            stated = {CONSTANT: truth.constant(model.baselines)}
        else:
            asked = Transitions.of(played)
            truth = Truth(asked.outcomes, asked.tasks, asked.owners, asked.elapsed)
            stated = {CONSTANT: np.full(len(asked), model.baselines.constant)}
        stated |= {name: np.stack([file[split] for file in files]) for name, files in saved.items()}
        for name, own in stated.items():
            other = None if name == control else stated.get(control)
            yield ForecastRow(
                name=name,
                split=split,
                brier=truth.brier(own),
                nll=truth.nll(own),
                ece=truth.ece(own),
                brier_against_control=None if other is None else truth.brier(own, other),
                nll_against_control=None if other is None else truth.nll(own, other),
                brier_against_constant=None if name == CONSTANT else truth.brier(own, stated[CONSTANT]),
            )


def _cost(receipt: Receipt, model: Trained | None) -> Cost:
    refreshes, inferences = receipt.target_refreshes, receipt.target_inferences
    if isinstance(model, ModelSettings):  # the receipts of version 1 have neither
        refreshes, inferences = len(model.target_refreshes), model.target_inferences
    return Cost(
        step=receipt.step,
        selected_step=model.selected_step if model else None,
        target_refreshes=refreshes,
        target_inferences=inferences,
        td_residual=receipt.td_residual,
        seconds=receipt.seconds,
    )


def _unmoved(models: Mapping[str, Trained], arms: Collection[str]) -> str:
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
