"""An experiment's folder: a saved folder for each step, which appears only once the step is whole.

plan -> random
     -> teacher -> policy -> critic -> one step for each arm

A step's receipt holds the hashes of the steps that it read, so none can be swapped unnoticed.
"""

from pathlib import Path

from pydantic import Field

from surefoot.base.errors import SurefootError
from surefoot.base.folders import folder_hash, kind_of, open_folder
from surefoot.base.types import Settings
from surefoot.episodes.model import Episodes
from surefoot.episodes.readers import read
from surefoot.workflows.experiments.declaration import CRITIC, CYCLE, POLICY, TEACHER, Declaration

PLAN = "plan"
CASES, SOURCE = "cases.jsonl", "source.zip"  # in the plan
MODEL, EPISODES, QUESTIONS, FORECASTS = "model", "episodes", "questions", "forecasts.safetensors"  # in a step


class Receipt(Settings):
    step: str
    inputs: dict[str, str]  # the hash of each earlier step that it read
    code: str  # a hash of the source that ran it
    seconds: dict[str, float] = Field(default_factory=dict)  # of wall time, by activity
    td_residual: float | None = None
    gpu: str | None = None  # the one that its worker was given


class Steps:
    def __init__(self, folder: Path) -> None:
        if not is_experiment(folder):
            raise SurefootError(
                f"{folder} is not an experiment's folder. Give the --out of `surefoot experiment`."
            )
        self.folder, self.declared = folder, open_folder(folder / PLAN, "plan", Declaration)
        self.names = [*CYCLE, *self.declared.arm_names]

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
        earlier = {POLICY: [TEACHER], CRITIC: [TEACHER, POLICY]}.get(name, [] if name in CYCLE else [CRITIC])
        paths = {step: self.folder / step for step in (PLAN, *earlier)}
        return {step: folder_hash(path) if path.exists() else "" for step, path in paths.items()}

    def episodes(self, name: str) -> Episodes:
        return read(self.folder / name / EPISODES)


def is_experiment(folder: Path) -> bool:
    return kind_of(folder / PLAN) == "plan"
