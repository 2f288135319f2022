"""Finding a LeRobot checkpoint, and loading its model and processors."""

import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from surefoot.base.errors import SurefootError, import_extra, lerobot
from surefoot.base.folders import file_digest
from surefoot.policies.wrapped.lerobot_weights import saved_weights, unloaded

_INSIDE = (".", "pretrained_model", "checkpoints/last/pretrained_model")  # where lerobot-train leaves one
_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")
_FETCHED = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja")  # no code, and no pickle
_STEP_BEFORE = "Surefoot keeps only the step before, for policies that queue it, such as diffusion"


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


def configuration(folder: Path, device: torch.device) -> Any:
    """LeRobot takes only a kind of device, with no index: `current` says which one of that kind."""
    lerobot("policies")
    lerobot("utils.import_utils").register_third_party_plugins()
    with _loading(folder):
        config = lerobot("configs").PreTrainedConfig.from_pretrained(
            folder, cli_overrides=[f"--device={device.type}"]
        )
        if config.use_peft:
            raise ValueError("it is a PEFT adapter. Merge it into its base model, and save that")
        _check_memory(config)
    if hasattr(config, "pretrained_backbone_weights"):
        config.pretrained_backbone_weights = None  # a download that the checkpoint would overwrite
    if hasattr(config, "compile_model"):
        config.compile_model = False  # batches vary in size, and each size would compile again
    return config


def current(device: torch.device) -> AbstractContextManager[Any]:
    """Inside this block, `cuda` means this GPU."""
    return torch.cuda.device(device if device.type == "cuda" else -1)


def load(folder: Path, device: torch.device) -> tuple[Any, Any, Any]:
    """The frozen model on `device`, its preprocessor and its postprocessor.

    LeRobot refuses to import any class from outside itself that the files name.
    """
    policies, config = lerobot("policies"), configuration(folder, device)
    with _loading(folder), current(device), redirect_stdout(sys.stderr), torch.random.fork_rng(devices=[]):
        family = policies.get_policy_class(config.type)
        saved = saved_weights(family._resolve_weight_files(str(folder)))
        model = family.from_pretrained(folder, config=config)
        if missing := unloaded(model.state_dict(), saved):
            raise ValueError(
                f"{len(missing)} of its weights, such as {missing[0]}, are missing from its files or were "
                "not loaded, and would be random. Copy or download the checkpoint again"
            )
        if _steps_back(config) and not set(getattr(model, "_queues", None) or ()) - {"action"}:
            raise ValueError(
                f"it has a memory of its own, and {_STEP_BEFORE}. Train it with n_obs_steps of 1"
            )
        preprocessor, postprocessor = policies.make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": device.type}}
        )
    return model.eval().requires_grad_(False), preprocessor, postprocessor


def _check_memory(config: Any) -> None:
    """A policy that was trained on earlier steps would be shown the present in their place."""
    if config.type == "lingbot_va":  # its configuration does not say so
        raise ValueError(f"it remembers its whole episode, and {_STEP_BEFORE}. Use another policy")
    if (steps := _steps_back(config)) > (config.n_obs_steps == 2):
        raise ValueError(
            f"it looks {steps} step{'s' * (steps > 1)} back, and {_STEP_BEFORE}. Use a policy with "
            "n_obs_steps of 1 or 2, and no other memory"
        )


def _steps_back(config: Any) -> int:
    kinds = [getattr(config, f"{kind}observation_delta_indices", None) for kind in ("", "image_", "state_")]
    return -min([0, *(step for steps in kinds for step in steps or ())])


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    """Explain what damaged files, or those of another LeRobot version, raise."""
    unparsed = import_extra("draccus.utils", "lerobot").DraccusException
    try:
        yield
    except SafetensorError as error:
        raise SurefootError(
            f"Cannot load the LeRobot policy in {folder}: its weights are damaged or cut short ({error}). "
            "Copy or download the checkpoint again."
        ) from error
    except (unparsed, ImportError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise SurefootError(f"Cannot load the LeRobot policy in {folder}: {error}") from error


def _download(name: str) -> Path:
    hub = import_extra("huggingface_hub", "lerobot")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=_FETCHED, ignore_patterns="checkpoints/*"))
    except (OSError, ValueError) as error:
        raise SurefootError(
            f"{name} is not a folder, and the Hugging Face hub did not give it ({type(error).__name__}). "
            "Check the name, and for a private model run: hf auth login"
        ) from error
