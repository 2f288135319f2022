"""Running a declared experiment: the whole cycle, then every arm, skipping what is already done."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.base.claims import LOCK, claim
from surefoot.base.errors import SurefootError
from surefoot.base.folders import REPORT, REPORT_DRAFT, check_output, is_report, new_folder
from surefoot.base.networks import pick_device
from surefoot.base.overlaps import require_apart
from surefoot.base.progress import announce
from surefoot.base.source import archive_source, source_hash
from surefoot.base.types import Location
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import Case
from surefoot.episodes.store import write
from surefoot.rollouts.spreading import Workers, check_workers, count_gpus, is_cluster, spread
from surefoot.rollouts.spreading.jobs import Died
from surefoot.tasks.games.cases import write_cases
from surefoot.workflows.experiments.checking import checked_inputs
from surefoot.workflows.experiments.declaration import CRITIC, CYCLE, POLICY, Declaration
from surefoot.workflows.experiments.steps import CASES, PLAN, RECORDINGS, SOURCE, Steps, is_experiment
from surefoot.workflows.experiments.summary import Summary, summarize
from surefoot.workflows.experiments.working import files_of, make, make_elsewhere, receive

_DRAFTS, _DROPPED = ".*.unfinished", ".dropped.unfinished"


def experiment(
    file: Location,
    out: Location,
    *,
    device: str = "auto",
    workers: Workers = None,
    overwrite: bool = False,
) -> Summary:
    """Run the experiment that a TOML file declares. Run it again to resume; `overwrite` starts afresh."""
    declared, out = Declaration.read(file), Path(out)
    check_workers(workers)
    for source in _inputs(declared, Path(file)) if overwrite else ():
        require_apart(out, source)
    gpus = _gpus(device, workers)
    cohort, recordings = checked_inputs(declared, Path(file).parent)
    on_gpu = bool(gpus) or not (is_cluster(workers) or pick_device(device).type == "cpu")
    device = device if on_gpu else "cpu"
    modules = sorted({case.env.rpartition(":")[0] for case in cohort} - {""})
    with _claimed(out):
        steps = _planned(out, declared, cohort, recordings, overwrite)
        done = steps.check_inputs(steps.receipts())
        if done:
            changed = any(receipt.code != source_hash() for receipt in done.values())
            announce(f"Resuming after {len(done)} steps." + changed * " Surefoot's source has changed since.")
        _tidy(out, done)
        waiting = [name for name in steps.names if name not in done]
        for name in filter(CYCLE.__contains__, waiting):
            trains_on_gpu = on_gpu and name in (POLICY, CRITIC)
            if trains_on_gpu and is_cluster(workers):
                _spread(steps, [name], modules, device, workers, gpu=True)
            else:
                announce(make(steps, modules, device, 1 if trains_on_gpu else workers, name))
        if arms := [name for name in waiting if name not in CYCLE]:
            workers = workers or (max(gpus, 1) if on_gpu else None)
            _spread(steps, arms, modules, device, workers, gpu=bool(gpus))
    return summarize(out)


def _inputs(declared: Declaration, file: Path) -> list[Path]:
    """The experiment's file, and the cases or recordings that it names."""
    named = declared.env.recordings if declared.env else declared.cases.file
    return [file, file.parent / named] if named else [file]


def _gpus(device: str, workers: Workers) -> int:
    """How many there are to give out, one to each arm. Any other device is shared."""
    if not is_cluster(workers):
        return count_gpus(workers) if pick_device(device).type == "cuda" and ":" not in device else 0
    if device not in ("auto", "cpu", "cuda"):
        raise SurefootError(f"On a cluster, --device is auto, cpu or cuda (got {device}). Ray picks the GPU.")
    return 0 if device == "cpu" else max(count_gpus(workers), device == "cuda")


def _spread(
    steps: Steps, names: Sequence[str], modules: Sequence[str], device: str, workers: Workers, gpu: bool
) -> None:
    """Steps that read the same inputs, side by side. If one kills its worker, the others still finish."""
    work: Callable[[str], Any] = partial(make, steps, modules, device, 1)
    if is_cluster(workers):
        work = partial(make_elsewhere, files_of(steps.folder, list(steps.inputs(names[0]))), modules, device)
    deaths = []
    with closing(spread(work, names, workers, gpu=gpu)) as results:
        for name, result in results:
            if isinstance(result, Died):
                deaths.append(f"The step {name} ended its worker's process at every try ({result.how}).")
            elif is_cluster(workers):
                receive(steps.folder / name, result[1])
                announce(result[0])
            else:
                announce(result)
    if deaths:
        raise SurefootError(f"{deaths[0]} If memory ran out, run again with fewer --workers.")


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    """Hold the folder against a second run, and clear away what an interrupted one left unfinished."""
    if not is_experiment(out):
        check_output(out / PLAN, overwrite=False)
        if set(out.glob("*")) - {out / LOCK, *out.glob(_DRAFTS)}:
            raise SurefootError(f"{out} exists, and is not an experiment's folder. Choose another name.")
    with claim(out, out):
        shutil.rmtree(out / _DROPPED, ignore_errors=True)
        yield


def _tidy(out: Path, done: Iterable[str]) -> None:
    """A kill may have come between a step's end and the removal of its progress."""
    for draft in out.glob(f"{REPORT_DRAFT}*"):
        shutil.rmtree(draft)
    for name in (PLAN, *done):
        for litter in (f"{name}.unfinished", f".{name}.unfinished"):
            shutil.rmtree(out / litter, ignore_errors=True)


def _planned(
    out: Path, declared: Declaration, cohort: tuple[Case, ...], recordings: Episodes | None, overwrite: bool
) -> Steps:
    if is_experiment(out):
        steps = Steps(out)
        if not overwrite:
            kept = steps.declared, steps.cases(), _digests(steps.recordings())
            if kept != (declared, cohort, _digests(recordings)):
                raise SurefootError(
                    f"{out} holds an experiment that was declared otherwise, or on other cases or "
                    "recordings. None can change after its start. Choose another name, or pass --overwrite."
                )
            return steps
        earlier = [out / name for name in reversed(steps.names) if (out / name).exists()]
        for step in (*earlier, out / PLAN):
            check_output(step, overwrite)
        if is_report(out / REPORT):
            (out / REPORT).unlink()
        for step in [*(out / f"{name}.unfinished" for name in steps.names), *earlier]:
            if step.exists():
                shutil.rmtree(step.rename(out / _DROPPED))
    with new_folder(out / PLAN, "plan", declared, overwrite) as folder:
        if cohort:
            write_cases(cohort, folder / CASES)
        if recordings:
            write(recordings, folder / RECORDINGS)
        archive_source(folder / SOURCE)
    return Steps(out)


def _digests(episodes: Episodes | None) -> list[str]:
    return [episode.digest() for episode in episodes or ()]
