"""An experiment's folder: a saved folder for each step, which appears only once the step is whole.

a game     plan -> random
                -> teacher -> policy -> critic -> one step for each arm
a robot    plan -> teacher -> policy -----------> one step for each arm     (recordings replace the teacher)

A step's receipt holds the hashes of the steps that it read, so none can be swapped unnoticed.
"""

from pathlib import Path

from pydantic import Field

from surefoot.base.errors import SurefootError
from surefoot.base.folders import folder_hash, kind_of, open_folder
from surefoot.base.types import Settings
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import Case
from surefoot.episodes.readers import read
from surefoot.rollouts.games import as_cases
from surefoot.workflows.experiments.declaration import CRITIC, CYCLE, HELD_OUT, POLICY, TEACHER, Declaration

PLAN = "plan"
CASES, RECORDINGS, SOURCE = "cases.jsonl", "recordings", "source.zip"  # in the plan
MODEL, EPISODES, QUESTIONS, FORECASTS = "model", "episodes", "questions", "forecasts.safetensors"  # in a step


class Receipt(Settings):
    step: str
    inputs: dict[str, str]  # the hash of each earlier step that it read
    code: str  # a hash of the source that ran it
    seconds: dict[str, float] = Field(default_factory=dict)  # of wall time, by activity
    td_residual: float | None = None
    target_refreshes: int = 0
    target_inferences: int = 0
    gpu: str | None = None  # the one that its worker was given


class Steps:
    def __init__(self, folder: Path) -> None:
        if not is_experiment(folder):
            raise SurefootError(
                f"{folder} is not an experiment's folder. Give the --out of `surefoot experiment`."
            )
        self.folder, self.declared = folder, open_folder(folder / PLAN, "plan", Declaration)
        self.of_games, env = (folder / PLAN / CASES).exists(), self.declared.env
        self.robot = None if self.of_games else env
        self.cycle = CYCLE if self.of_games else (POLICY,) if env and env.recordings else (TEACHER, POLICY)
        self.names = [*self.cycle, *self.declared.arm_names]

    def finished(self) -> list[str]:
        """The steps that are done, each checked against its manifest and its inputs."""
        return list(self.check_inputs(self.receipts()))

    def receipts(self) -> dict[str, Receipt]:
        done = [name for name in self.names if (self.folder / name).exists()]
        return {name: open_folder(self.folder / name, "step", Receipt) for name in done}

    def check_inputs(self, receipts: dict[str, Receipt]) -> dict[str, Receipt]:
        for name, receipt in receipts.items():
            if receipt.step != name:
                raise SurefootError(
                    f"{self.folder / name} holds the step {receipt.step}. Remove it, and run again."
                )
            for earlier, found in self.inputs(name).items():
                if receipt.inputs.get(earlier) != found:
                    raise SurefootError(
                        f"{self.folder / name} was not made from the {earlier} beside it: one is altered or "
                        "missing. Restore it from a copy, or remove the later steps and run again."
                    )
        return receipts

    def inputs(self, name: str) -> dict[str, str]:
        earlier = {POLICY: [TEACHER], CRITIC: [TEACHER, POLICY]}.get(
            name, [] if name in CYCLE else self.cycle[-1:]
        )
        paths = {step: self.folder / step for step in (PLAN, *earlier) if step in (PLAN, *self.cycle)}
        return {step: folder_hash(path) if path.exists() else "" for step, path in paths.items()}

    def episodes(self, name: str) -> Episodes:
        return read(self.folder / name / EPISODES)

    def cases(self) -> tuple[Case, ...]:
        return as_cases(self.folder / PLAN / CASES) if self.of_games else ()

    def recordings(self) -> Episodes | None:
        return None if TEACHER in self.cycle else read(self.folder / PLAN / RECORDINGS)

    def held_out(self, played: Episodes) -> dict[str, Episodes]:
        """By split, the episodes that no step learns from. A robot plays them first."""
        if self.robot:
            return {"test": played.holding(played.items[: self.robot.test_episodes])}
        splits = {split: [e for e in played if e.case.split == split] for split in HELD_OUT}
        return {split: played.holding(own) for split, own in splits.items() if own}


def is_experiment(folder: Path) -> bool:
    return kind_of(folder / PLAN) == "plan"
