"""A LeRobot checkpoint as a policy, with its own pre- and post-processing."""

import inspect
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surefoot.base.errors import SurefootError, lerobot
from surefoot.base.networks import pick_device
from surefoot.base.types import Array
from surefoot.episodes.names import joint
from surefoot.policies.wrapped.lerobot_checkpoint import configuration, current, fingerprint, load, locate
from surefoot.policies.wrapped.lerobot_inputs import Inputs
from surefoot.policies.wrapped.lerobot_noise import seeded_noise
from surefoot.policies.wrapped.lerobot_training import recorded
from surefoot.policies.wrapped.source import Recorded

_ROWS, _ROWS_WITH_CAMERAS = 1024, 32  # in one forward pass
_IMAGES = "observation.images"  # the key under which a model queues all its cameras
_WORDLESS = ("act", "diffusion", "gaussian_actor", "tdmpc", "vqbet")  # LeRobot's others follow an instruction


class LeRobotPolicy:
    """`source` is a checkpoint's folder or hub id, and `task` the instruction for a policy that reads one."""

    batched = True

    def __init__(self, source: str, task: str | None = None, device: str = "auto") -> None:
        self.source, self.task, self.device = source, task, pick_device(device)
        self._convert = lerobot("processor")
        self.folder = locate(source)
        config = configuration(self.folder, self.device)
        built_in = type(config).__module__.startswith("lerobot.")
        reads_text = built_in and config.type not in _WORDLESS
        self._require_task(reads_text)  # before gigabytes are loaded
        self._model, self._preprocessor, self._postprocessor = load(self.folder, self.device)
        self._lock, config = Lock(), self._model.config
        reads_text |= any("Tokenizer" in type(step).__name__ for step in self._preprocessor.steps)
        self._inputs = self._declared_inputs(adapts=reads_text)
        self.usual_horizon: int = getattr(config, "n_action_steps", 1)
        averages = getattr(config, "temporal_ensemble_coeff", None) is not None
        self.ensembled: int | None = config.chunk_size if averages else None  # how many chunks, if it does
        # Some models cut a prediction to n_action_steps. Diffusion's starts at its oldest observation.
        if hasattr(config, "chunk_size"):
            config.n_action_steps = config.chunk_size
        elif hasattr(config, "horizon"):
            config.n_action_steps = config.horizon - config.n_obs_steps + 1
        self._require_task(reads_text or not (built_in or task or self._ignores_text()))

    def __reduce__(self) -> tuple[Any, ...]:
        return LeRobotPolicy, (str(self.folder), self.task, str(self.device))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.folder, self.task)

    @cached_property
    def deterministic(self) -> bool | None:
        if self._model.config.type == "act":
            return True
        return False if "noise" in inspect.signature(self._model.predict_action_chunk).parameters else None

    @property
    def cameras(self) -> dict[str, tuple[int, int] | None]:
        inputs = self._inputs
        return {
            inputs.own_name(name): None if inputs.adapts else inputs.cameras[name][:2]
            for name in inputs.real_cameras
        }

    @cached_property
    def recorded(self) -> Recorded:
        config, steps = self._model.config, self._preprocessor.steps
        saved = dict(_setting(self._preprocessor, "stats"))
        sizes = self._inputs.numbers | {"action": _size(config.action_feature, saved.get("action", {}))}
        relative = self._convert.RelativeActionsProcessorStep
        if any(isinstance(step, relative) and step.enabled for step in steps):
            saved.pop("action", None)  # they describe offsets from the state, and not commands
        features = {self._inputs.own_name(name): (size, saved.get(name, {})) for name, size in sizes.items()}
        return recorded(self.folder, features, getattr(config, "action_feature_names", None) or ())

    def chunks(self, observations: Sequence[Any], previous: Sequence[Any], count: int, seeds: Array) -> Array:
        """(B, count, L, A): all that the model predicts from now on. A row depends on no other's seed."""
        history = [previous, observations] if self._model.config.n_obs_steps == 2 else [observations]
        history = [[self._gathered(observation) for observation in seen] for seen in history]
        samples = 1 if self.deterministic else count
        size = max(1, (_ROWS_WITH_CAMERAS if self._inputs.cameras else _ROWS) // samples)
        blocks = [slice(start, start + size) for start in range(0, len(observations), size)]
        parts = [
            self._predict([seen[rows] for seen in history], samples, seeds[rows], self.task or "")
            for rows in blocks
        ]
        return np.concatenate(parts).repeat(count // samples, axis=1)

    def _gathered(self, observation: Any) -> Any:
        """With the features whose joints a dictionary gives one by one, as a LeRobot robot does."""
        if not isinstance(observation, Mapping):
            return observation
        given = {joint(str(key)): value for key, value in observation.items() if np.ndim(value) == 0}
        return {
            feature: np.array([given[joint(name)] for name in names], np.float32)
            for feature, names in self.recorded.names.items()
            if feature != "action" and given.keys() >= set(map(joint, names))
        } | dict(observation)

    def _require_task(self, reads_text: bool) -> None:
        if reads_text and not (self.task or "").strip():
            raise SurefootError(
                f"{self.source} follows an instruction. Give the one it learned with --task TEXT."
            )

    def _ignores_text(self) -> bool:
        """A plugin does not say, so it is given two instructions for one observation."""
        history, seeds = [[self._inputs.example()]], np.zeros(1, np.uint64)
        first, second = (self._predict(history, 1, seeds, task) for task in ("Open the drawer", "Stack cups"))
        return np.allclose(first, second, equal_nan=True)

    @torch.inference_mode()
    def _predict(self, history: Sequence[Sequence[Any]], count: int, seeds: Array, task: str) -> Array:
        with self._lock, current(self.device):  # the model and its processors hold state within a call
            for part in self._model, self._preprocessor, self._postprocessor:
                part.reset()
            for observations in history:
                batch = self._remember(self._prepare(observations, count, task))
            mixed = torch.autocast(self.device.type, enabled=self._model.config.use_amp)
            with mixed, seeded_noise(seeds.tolist(), count, self.device):
                predicted = self._model.predict_action_chunk(batch)
            return self._commands(predicted, len(seeds), count)

    def _commands(self, predicted: Any, rows: int, count: int) -> Array:
        actions = self._convert.transition_to_policy_action(
            self._convert.policy_output_to_transition(predicted)
        )
        if actions.ndim != 3 or len(actions) != rows * count:
            raise SurefootError(
                f"{self.source} predicts an array of shape {tuple(actions.shape)}, where one chunk for each "
                "observation is needed. Use a policy that predicts chunks, such as ACT or diffusion."
            )
        chunks: Array = self._postprocessor(actions).float().cpu().numpy()
        return chunks.reshape(rows, count, *chunks.shape[1:])

    def _prepare(self, observations: Sequence[Any], count: int, task: str) -> Any:
        batch = self._inputs.batch(observations, self.device)
        repeated = {name: values.repeat_interleave(count, dim=0) for name, values in batch.items()}
        return self._preprocessor(repeated | {"task": [task] * (len(observations) * count)})

    def _remember(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Put a step in the model's observation queues, if it has any, as its `select_action` would."""
        queues = getattr(self._model, "_queues", None) or {}
        batch.pop("action", None)
        if _IMAGES in queues:
            batch[_IMAGES] = torch.stack([batch[name] for name in self._inputs.cameras], dim=-4)
        lerobot("policies.utils").populate_queues(queues, batch)
        return batch

    def _declared_inputs(self, adapts: bool) -> Inputs:
        config, statistics = self._model.config, _setting(self._preprocessor, "stats")
        cameras = {name: (*image.shape[1:], image.shape[0]) for name, image in config.image_features.items()}
        numbers = {
            name: _size(feature, statistics.get(name, {}))
            for name, feature in config.input_features.items()
            if name not in cameras
        }
        # A fine-tuned model still declares the cameras of its base. Those of its data have statistics.
        trained = [name for name in cameras if name in statistics]
        if not (adapts and (trained or hasattr(config, "empty_cameras"))):
            trained = list(cameras)
        return Inputs(numbers, cameras, _setting(self._preprocessor, "rename_map"), adapts, trained)


def _size(feature: Any, statistics: Any) -> int:
    """Without padding, which a fine-tuned π0 has in its features, and Evo1 in its statistics."""
    declared = math.prod(feature.shape)
    return int(min(declared, np.size(statistics["mean"])) if "mean" in statistics else declared)


def _setting(pipeline: Any, name: str) -> Any:
    """The first such attribute among a pipeline's steps, or an empty dictionary."""
    return next((value for step in pipeline.steps if (value := getattr(step, name, None))), {})
