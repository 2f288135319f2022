"""Run the rows that are named, or all of them, and print one Markdown table."""

import json
import os
import pkgutil
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import psutil
import typer

from . import SCRATCH, scratch

ROOT = Path(__file__).parents[2]
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
HEADINGS = (
    "Row",
    "Work",
    "Input",
    "Threads",
    "Ours",
    "Peak MB",
    "Beside",
    "Theirs",
    "Peak MB",
    "Ratio",
    "Target",
)


def all_rows():
    """Each row with the name of its module."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    modules = [import_module(f"{__package__}.{one.name}") for one in found if not one.name.startswith("_")]
    return [(module.__name__, row) for module in modules for row in getattr(module, "ROWS", ())]


def run_side(module, row, side, label, quick):
    python = os.environ[row.peer_python] if side == "peer" and row.peer_python else sys.executable
    request = json.dumps({"module": module, "name": row.name, "side": side, "label": label, "quick": quick})
    result = scratch() / "result.json"
    subprocess.run(
        [python, "-m", f"{__package__}._side", request, result],
        cwd=ROOT,
        env=os.environ | dict.fromkeys(THREAD_LIMITS, str(row.threads)),
        stdout=sys.stderr,
        check=True,
    )
    return json.loads(result.read_text())


def figure(value):
    """Three significant digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def time_and_memory(result, unit):
    seconds = result["seconds"]
    name, scale = next(
        (n, s) for n, s in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if median(seconds) * s >= 1 or s == 1e6
    )
    text = f"{figure(median(seconds) * scale)} {name}" + (f"/{unit}" if unit else "")
    if len(seconds) > 1:
        text += f" ({figure(min(seconds) * scale)}–{figure(max(seconds) * scale)})"
    return "; ".join(filter(None, (text, result["note"]))), f"{result['peak'] / 1e6:,.0f}"


def measured_cells(module, row, label, quick):
    if unset := [name for name in row.needs if name not in os.environ]:
        return [f"not run: set {', '.join(unset)}"]
    if row.prepare:
        run_side(module, row, "prepare", label, quick)
    ours = run_side(module, row, "ours", label, quick)
    cells = [*time_and_memory(ours, row.unit), row.beside]
    if row.peer is None:
        return cells
    if row.peer_python and row.peer_python not in os.environ:
        return [*cells, f"not run: set {row.peer_python}"]
    theirs = run_side(module, row, "peer", label, quick)
    ratio = median(theirs["seconds"]) / median(ours["seconds"])
    verdict = f"{row.target:g}×: {'met' if ratio >= row.target else 'missed'}" if row.target else ""
    return [*cells, *time_and_memory(theirs, row.unit), f"{figure(ratio)}×", verdict]


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor, memory = next(names, platform.machine()), psutil.virtual_memory().total / 2**30
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GiB; {system}"


def print_cells(cells):
    padded = [*cells, *[""] * (len(HEADINGS) - len(cells))]
    print("| " + " | ".join(map(str, padded)) + " |", flush=True)


def main(
    rows: Annotated[list[str] | None, typer.Argument(help="Rows, or the starts of their names.")] = None,
    quick: Annotated[bool, typer.Option(help="Only check that rows run: the first input, once.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Name the rows, and run none.")] = False,
):
    """Time Surefoot beside its peers, each in a fresh process."""
    known = all_rows()
    for start in rows or ():
        if not any(row.name.startswith(start) for _, row in known):
            raise typer.BadParameter(f"{start} is none of {', '.join(row.name for _, row in known)}")
    chosen = [(module, row) for module, row in known if row.name.startswith(tuple(rows or [""]))]
    if show:
        print("\n".join(f"{row.name}: {row.work}" for _, row in chosen))
        return

    print(f"{hardware()}. Median wall time (least–most); the ratio is theirs over ours.\n")
    print_cells(HEADINGS)
    print_cells(["---"] * len(HEADINGS))
    failed = False
    with TemporaryDirectory(prefix="surefoot-speed-") as os.environ[SCRATCH]:
        for module, row in chosen:
            for label in list(row.inputs)[: 1 if quick else None]:
                try:
                    cells = measured_cells(module, row, label, quick)
                except subprocess.CalledProcessError:
                    cells, failed = ["failed"], True
                print_cells([f"`{row.name}`", row.work, label, row.threads, *cells])
    raise typer.Exit(int(failed))


if __name__ == "__main__":
    typer.run(main)
