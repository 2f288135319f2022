"""Stop the long commands at random moments, and check that nothing is lost: `python -m benchmarks.kills`.

Each trial starts a tiny job, stops it, looks at what it left, resumes it, and compares the output with an
uninterrupted run's. Jobs are forked from this process, so imports are paid once, and they checkpoint far more
often than usual, so that kills land in checkpoints too. It needs Linux. For a full disk it mounts a small
tmpfs, so run it as `unshare --map-root-user --mount python -m benchmarks.kills`.
"""

import argparse
import gc
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

import surefoot
from surefoot.base import checkpoints
from surefoot.base.files import new_file
from surefoot.base.folders import MANIFEST, REPORT, file_digest, folder_hash
from surefoot.cli import main as cli
from surefoot.episodes.origins import SPLITS
from surefoot.rollouts.workers import one_thread

GUSTY = "--env surefoot/Slalom-v0 --env-arg gust=0.1"
EXPERIMENT = """
primary = ["td", "mc"]
seeds = [1]
cases.file = "cases.jsonl"
play = { epsilon = 0.3, splits = ["test"] }
training = { steps = 4, eval_every = 2, batch_questions = 16, target_update_every = 2 }
conditions.mc = { td_weight = 0 }
conditions.td = { td_weight = 1, td_n_step = 2 }
"""
JOBS = {  # each ends in its output's flag
    "rollout": f"rollout agent {GUSTY} --episodes 1010 --deadline 4 --workers 1 --out",
    "train": "train --input played --steps 16 --batch-questions 32 --target-update-every 2 "
    "--eval-every 4 --device cpu --output-dir",
    "improve": f"improve agent {GUSTY} --budget 24 --candidates 2 --workers 1 --device cpu --out",
    "experiment": "experiment declared.toml --workers 1 --device cpu --out",
    "rollout, 2 workers": f"rollout agent {GUSTY} --episodes 1010 --deadline 4 --workers 2 --out",
}
UNSTEADY = ("seconds", "target_seconds", "report")  # timings, and a path


def few_cases() -> list[surefoot.Case]:
    small = [case for case in surefoot.cases(tasks=["maze"]) if case.size == "8x8"]
    return [case for split in SPLITS for case in [c for c in small if c.split == split][:2]]


def prepare() -> None:
    """The jobs' inputs, in the current folder."""
    gusty = surefoot.Environment("surefoot/Slalom-v0", {"gust": 0.1})
    agent = surefoot.fit(surefoot.record("surefoot/Slalom-v0", 20), head="kernel", bandwidth=0.02, horizon=16)
    agent.save("agent")
    surefoot.write(surefoot.rollout(agent, gusty, 24, workers=1).played, "played")
    surefoot.write_cases(few_cases(), "cases.jsonl")
    Path("declared.toml").write_text(EXPERIMENT)


def bare_report(_: Any, file: Path, overwrite: bool) -> Path:
    """Drawing a real one would take most of a tiny job's time, and so most of its kills."""
    with new_file(file, overwrite) as draft:
        draft.write_text('<meta name="generator" content="Surefoot">')
    return file


@contextmanager
def hurried() -> Iterator[None]:
    """Frequent checkpoints; and short trainings in `improve`, which has no flag for them."""
    with (
        patch.multiple(checkpoints, SECONDS=0.02, _COST=0.4),
        patch("surefoot.learning.improve.updates_for", lambda *_: 4),
        patch("surefoot.learning.td.updates_for", lambda *_: 4),
        patch("surefoot.report", bare_report),
        one_thread(),
    ):
        yield


class Run:
    """One command in a forked process, which leads a group as a shell's job does."""

    def __init__(self, job: str, out: Path, *flags: str) -> None:
        self.mark, self.started = f"{os.getpid()}-{time.time_ns()}", time.perf_counter()
        self._logs = [Path(f"{self.mark}.{stream}") for stream in ("out", "err")]
        if pid := os.fork():
            with suppress(OSError):
                os.setpgid(pid, pid)
            self.pid = pid
            return
        code = 70
        try:
            os.setpgid(0, 0)
            os.environ["KILLS_MARK"] = self.mark  # which its workers inherit
            sys.stdout, sys.stderr = (log.open("w", buffering=1) for log in self._logs)
            cli([*JOBS[job].split(), str(out), "--json", *flags])
        except SystemExit as stop:
            code = int(stop.code or 0)
        except KeyboardInterrupt:
            code = 130
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)

    def wait(self) -> int:
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self.printed, self.said = (log.read_text() if log.exists() else "" for log in self._logs)
        self.seconds = time.perf_counter() - self.started
        return code

    def survivors(self) -> list[int]:
        def marked(process: psutil.Process) -> bool:
            with suppress(psutil.Error):
                return process.environ().get("KILLS_MARK") == self.mark
            return False

        return [
            p.pid
            for p in psutil.process_iter()
            if p.pid != self.pid and p.create_time() > _BEGAN and marked(p)
        ]


_BEGAN = time.time() - 2


def content(out: Path) -> dict[str, str]:
    """A hash of each saved folder in an output, checked file by file. A step's own lists its timings."""
    found = {}
    for manifest in out.rglob(MANIFEST):
        folder, listed = manifest.parent, json.loads(manifest.read_text()) if whole(out, manifest) else None
        if listed:
            assert all(file_digest(folder / name).hex() == h for name, h in listed["files"].items()), folder
            timed = listed["surefoot"] == "step"
            hashes = {name: h for name, h in listed["files"].items() if name != "config.json"}
            found[str(folder.relative_to(out))] = str(hashes) if timed else folder_hash(folder)
    return found


def whole(out: Path, file: Path) -> bool:
    """Whether it claims to be: no folder on its way is named unfinished."""
    return not any(part.endswith(".unfinished") for part in file.relative_to(out).parts)


def answer(run: Run) -> Any:
    return json.loads(
        run.printed, object_hook=lambda keys: {k: v for k, v in keys.items() if k not in UNSTEADY}
    )


class Trials:
    """Each raises AssertionError if a promise is broken, and else says what the stop had left."""

    def __init__(self, job: str, seed: int = 0) -> None:
        self.job, self.random, self.stops = job, random.Random(f"{job} {seed}"), list[float]()
        out = Path(tempfile.mkdtemp(dir="."), "out")
        run = Run(job, out)
        assert run.wait() == 0, run.said
        self.seconds, self.answer, self.content = run.seconds, answer(run), content(out)
        self.reports = (out / REPORT).exists()
        files = [file for file in out.rglob("*") if file.is_file() and file.name != REPORT]
        self.bytes = sum(-(-file.stat().st_size // 4096) * 4096 for file in files)

    def stop(self, how: signal.Signals) -> str:
        """SIGKILL goes to the command alone, and Ctrl-C to its group. A third are stopped twice."""
        out, left = Path(tempfile.mkdtemp(dir="."), "out"), "finished"
        for flags in ([], ["--resume"])[: self.random.choice((1, 1, 2))]:
            run = Run(self.job, out, *flags)
            time.sleep(self.random.uniform(0, self.seconds / (1 + len(flags))))
            sent = time.perf_counter()
            (os.kill if how == signal.SIGKILL else os.killpg)(run.pid, how)
            code = run.wait()
            assert code in (0, 2, 130, -how), run.said
            assert how == signal.SIGKILL or "Traceback" not in run.said, run.said
            while run.survivors():
                assert time.perf_counter() - sent < 10, "a worker outlived the command"
            self.stops += [time.perf_counter() - sent] if how == signal.SIGINT else []
            if not flags:
                left = self._left(out) if code else left
                self.seconds = self.seconds if code else 0.9 * self.seconds  # the machine has become quicker
        self._finish(out)
        assert (out / REPORT).exists() == self.reports, "the report is missing"
        shutil.rmtree(out)
        return left

    def fill(self) -> str:
        """On a disk that is too small, by a random amount; and then on one that is large enough."""
        disk = Path(tempfile.mkdtemp(dir="."))
        size = self.random.randint(4096, int(1.5 * self.bytes) if self.job != "experiment" else self.bytes)
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", disk], check=True)
        try:
            run = Run(self.job, disk / "out")
            code = run.wait()
            assert code == 0 or (code == 2 and "No space left" in run.said), run.said
            assert "Traceback" not in run.said, run.said
            left = self._left(disk / "out") if code else "finished"
            subprocess.run(["mount", "-o", "remount,size=256m", disk], check=True)
            self._finish(disk / "out")
        finally:
            subprocess.run(["umount", disk], check=True)
        return left

    def _left(self, out: Path) -> str:
        found = content(out)
        assert found.items() <= self.content.items(), "a whole-looking folder differs"
        if self.job != "experiment":
            assert found or not out.exists(), "the output is there, but not whole"
        kept = [*out.parent.glob("*.unfinished/training-*"), *out.parent.glob("*.unfinished/*/episodes-*")]
        return "whole" if found == self.content else "progress" if found or kept else "nothing"

    def _finish(self, out: Path) -> None:
        if self.job == "experiment" or not out.exists() or Path(f"{out}.unfinished/plan").exists():
            run = Run(self.job, out, "--resume")
            assert run.wait() == 0, run.said
            assert answer(run) == self.answer, "the resumed answer differs"
            assert not list(out.parent.rglob("*.unfinished")), "litter is left"
        assert content(out) == self.content, "the resumed output differs"


def warm_up(jobs: list[str]) -> None:
    """Run each job here once, so that its forks have nothing left to import or compile."""
    for job in jobs:
        words = [*JOBS[job].replace("workers 2", "workers 1").split(), f"warm {job}", "--json"]
        with Path(os.devnull).open("w") as sink, redirect_stdout(sink), redirect_stderr(sink):
            assert not cli(words, standalone_mode=False), job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, count in (("kills", 200), ("interrupts", 40), ("fills", 40), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=count)
    parser.add_argument("--job", action="append", choices=JOBS)
    asked, failures = parser.parse_args(), 0
    jobs = asked.job or list(JOBS)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), hurried():
        prepare()
        warm_up(jobs)
        gc.freeze()  # so that a fork's collector does not copy every page
        print(
            "| Job | Stop | Trials | Left nothing | Left progress | Left it whole | Failed | Slowest stop |"
        )
        print("|---" * 8 + "|")
        for job in jobs:
            if not round(max(asked.kills, asked.interrupts, asked.fills) * (share := _share(job, jobs))):
                continue
            trials = Trials(job, asked.seed)
            for name, count, trial in (
                ("SIGKILL", asked.kills, partial(trials.stop, signal.SIGKILL)),
                ("Ctrl-C", asked.interrupts, partial(trials.stop, signal.SIGINT)),
                ("Full disk", asked.fills, trials.fill),
            ):
                left, wanted = Counter[str](), round(count * share)
                while left.total() - left["finished"] < wanted:  # a stop that came too late does not count
                    assert left["finished"] < 20 * wanted, "the job ends before it can be stopped"
                    try:
                        left[trial()] += 1
                    except AssertionError:
                        traceback.print_exc()
                        left["failed"] += 1
                failures += left["failed"]
                counts = (wanted, *(left[key] for key in ("nothing", "progress", "whole", "failed")))
                slowest = f"{max(trials.stops):.2f} s" if name == "Ctrl-C" and trials.stops else ""
                if wanted:
                    print(f"| {job}", name, *counts, f"{slowest} |", sep=" | ", flush=True)
    sys.exit(bool(failures))


def _share(job: str, jobs: list[str]) -> float:
    """Workers import afresh, so that job gets few of the trials."""
    weights = {name: 2 if "workers" in name else 24.5 for name in jobs}
    return weights[job] / sum(weights.values())


if __name__ == "__main__":
    main()
