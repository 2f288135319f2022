"""Finding a LeRobot checkpoint, and loading its model and processors."""

import hashlib
import re
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.folders import file_digest

_INSIDE = (".", "pretrained_model", "checkpoints/last/pretrained_model")  # where lerobot-train leaves one
_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")
_FETCHED = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja")  # no code, and no pickle


class Checkpoint(NamedTuple):
    model: Any
    preprocessor: Any
    postprocessor: Any


def lerobot(module: str) -> ModuleType:
    return import_extra(f"lerobot.{module}", "lerobot")


def locate(source: str) -> Path:
    """The folder with the weights. `source` is that, a training run or one of its steps, or a hub id."""
    root = Path(source).expanduser()
    if not root.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        root = _download(source)
    folder = next((root / inner for inner in _INSIDE if (root / inner / "config.json").is_file()), None)
    if folder is None:
        raise SurefootError(
            f"{source} is not a LeRobot checkpoint. Give a hub id, the output folder of lerobot-train, or a "
            "folder with config.json and model.safetensors."
        )
    if missing := [name for name in _PROCESSORS if not (folder / name).is_file()]:
        raise SurefootError(
            f"{source} has no {missing[0]}. If it is a policy from before LeRobot 0.4, convert it: python -m "
            f"lerobot.processor.migrate_policy_normalization --pretrained-path {source}"
        )
    return folder.resolve()


def fingerprint(folder: Path, task: str | None) -> str:
    """A hash of the task, the weights, the configuration and the processors."""
    digest = hashlib.sha256(repr(task).encode())
    for file in sorted(folder.iterdir()):
        if file.suffix in {".json", ".safetensors"} and file.name != "train_config.json":
            digest.update(file_digest(file))
    return digest.hexdigest()[:16]


def load(folder: Path, device: torch.device) -> Checkpoint:
    """Frozen, on `device`. LeRobot refuses to import any class from outside itself that the files name."""
    policies, faults = lerobot("policies"), _faults()
    lerobot("utils.import_utils").register_third_party_plugins()
    try:
        config = lerobot("configs").PreTrainedConfig.from_pretrained(
            folder, cli_overrides=[f"--device={device}"]
        )
        if config.use_peft:
            raise ValueError("it is a PEFT adapter. Merge it into its base model, and save that")
        if (oldest := min(config.observation_delta_indices or [0])) < -1:
            raise ValueError(
                f"it looks {-oldest} steps back, and Surefoot keeps only the step before. Use a policy with "
                "n_obs_steps of 1 or 2"
            )
        if hasattr(config, "pretrained_backbone_weights"):
            config.pretrained_backbone_weights = None  # a download that the checkpoint would overwrite
        if hasattr(config, "compile_model"):
            config.compile_model = False  # batches vary in size, and each size would compile again
        with torch.random.fork_rng(devices=[]):
            model = policies.get_policy_class(config.type).from_pretrained(folder, config=config)
        processors = policies.make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": str(device)}}
        )
    except faults as error:
        raise SurefootError(f"Cannot load the LeRobot policy in {folder}: {error}") from error
    return Checkpoint(model.eval().requires_grad_(False), *processors)


def _faults() -> tuple[type[Exception], ...]:
    """What damaged files, or those of another LeRobot version, raise."""
    unparsed = import_extra("draccus.utils", "lerobot").DraccusException
    unread = import_extra("safetensors", "lerobot").SafetensorError
    return unparsed, unread, ImportError, KeyError, OSError, RuntimeError, ValueError


def _download(name: str) -> Path:
    hub = import_extra("huggingface_hub", "lerobot")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_FETCHED, ignore_patterns="checkpoints/*"))
    except (OSError, ValueError) as error:
        raise SurefootError(
            f"{name} is not a folder, and the Hugging Face hub did not give it ({type(error).__name__}). "
            "Check the name, and for a private model run: hf auth login"
        ) from error
