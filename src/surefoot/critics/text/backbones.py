"""Hugging Face decoders: opening one, and proving that it can read packed paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.networks import quiet_transformers
from surefoot.critics.text.packing import encode, use_packing
from surefoot.critics.text.trees import Tree

_ADVICE = "Choose a decoder of the Qwen3, Llama or GPT-2 kind, or small."
# A config can name kernels to fetch and run, in place of these.
_STOCK = {"dtype": torch.float32, "attn_implementation": "eager", "experts_implementation": "eager"}
_WEIGHTS = "model*.safetensors"
_TOLERANCE = 1e-3  # of the largest hidden value; rounding gives about 1e-6


def open_pretrained(name: str) -> tuple[Any, Any]:
    """The decoder, without its language head, and the tokenizer of a hub name or a folder."""
    transformers = import_extra("transformers", "text")
    with quiet_transformers("text"), _opening(name):
        config = _config(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        backbone, report = transformers.MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=_weights(name), output_loading_info=True, **_STOCK
        )
    _check_packing(name, backbone)
    if missing := sorted(report["missing_keys"]):
        raise SurefootError(f"The backbone {name} has no weights for {missing[0]}. Fetch it again.")
    if tokenizer.eos_token_id is None or not tokenizer.encode("State", add_special_tokens=False):
        raise SurefootError(f"The backbone {name} needs a tokenizer with a vocabulary and an EOS token.")
    return backbone, tokenizer


def open_saved(config: Path, tokenizer: Path) -> tuple[Any, Any]:
    """An untrained decoder and its tokenizer, from two local folders."""
    transformers = import_extra("transformers", "text")
    with quiet_transformers("text"), _opening(str(config.parent)):
        return build(_config(str(config.resolve()))), transformers.AutoTokenizer.from_pretrained(
            tokenizer, local_files_only=True, trust_remote_code=False
        )


def build(config: Any) -> Any:
    """A decoder with random weights, ready for packed paths."""
    auto = import_extra("transformers", "text").AutoModel
    backbone = auto.from_config(config, trust_remote_code=False, **_STOCK)
    use_packing(backbone)
    return backbone


def longest_path(backbone: Any) -> float:
    """The tokens that a decoder has positions for, short of where their encoding depends on the batch."""
    config = backbone.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", None) or np.inf


def _config(name: str) -> Any:
    """Refuse what can be told before anything is built, since some architectures fetch code as they are."""
    transformers = import_extra("transformers", "text")
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    subject = f"The backbone {name} ({config.model_type})"
    if config.is_encoder_decoder or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise SurefootError(f"{subject} is not a decoder. {_ADVICE}")
    if not transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].is_backend_compatible():
        raise SurefootError(f"{subject} cannot read packed paths: its attention is built in. {_ADVICE}")
    if any(getattr(own, "quantization_config", None) for own in (config, config.get_text_config())):
        raise SurefootError(f"{subject} is quantised, and cannot be trained. Choose its unquantised form.")
    _remove_dropout(config.get_text_config())
    return config


def _weights(name: str) -> dict[str, torch.Tensor]:
    """Transformers would follow a config, an index or an adapter to any file, a pickle included."""
    hub = import_extra("huggingface_hub", "text")
    folder = Path(name if Path(name).is_dir() else hub.snapshot_download(name, allow_patterns=_WEIGHTS))
    if not (files := sorted(folder.glob(_WEIGHTS))):
        raise FileNotFoundError("it has no file named model.safetensors")
    return {key: values for file in files for key, values in load_file(file).items()}


@contextmanager
def _opening(name: str) -> Iterator[None]:
    try:
        yield
    except SurefootError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise SurefootError(
            f"Cannot open the backbone {name}: {_gist(error)}. It must be small, or a Hugging Face model "
            "or folder that has safetensors weights and needs no code of its own."
        ) from error


def _remove_dropout(config: Any) -> None:
    """Dropout would make the gradient depend on how the questions are packed and microbatched."""
    for name, value in config.to_dict().items():
        if isinstance(value, float) and ("dropout" in name or name.endswith(("pdrop", "layerdrop"))):
            setattr(config, name, 0.0)


@torch.no_grad()
def _check_packing(name: str, backbone: Any) -> None:
    """Switch a stock decoder to packed paths, and refuse it unless its outputs stay the same.

    This catches all that reaches across tokens outside attention (recurrence, convolution), and positions
    that are counted along the sequence (ALiBi).
    """
    refusal = f"The backbone {name} ({backbone.config.model_type}) cannot read packed paths"
    if getattr(backbone.config.get_text_config(), "attn_temperature_tuning", False):  # unseen in short paths
        raise SurefootError(f"{refusal}: its attention depends on the place in the sequence. {_ADVICE}")

    def stock(tokens: Any) -> Any:
        return backbone(input_ids=torch.tensor(tokens)[None], use_cache=False).last_hidden_state[0]

    words = np.random.default_rng(0).integers(backbone.get_input_embeddings().num_embeddings, size=(6, 4))
    trees = [Tree(trunk, tuple(branches)) for trunk, *branches in np.split(words, 2)]
    try:
        separate = torch.stack([stock([*tree.trunk, *branch]) for tree in trees for branch in tree.branches])
        with quiet_transformers("text"):
            use_packing(backbone)
            packed = encode(backbone, trees)
    except Exception as error:  # an architecture that builds its own masks can fail in any way
        raise SurefootError(f"{refusal}: {_gist(error)}. {_ADVICE}") from error
    tolerance = _TOLERANCE * separate.abs().max()
    if (separate[0, 0] - separate[1, 0]).abs().max() > tolerance:  # the same trunk, with another branch
        raise SurefootError(f"The backbone {name} is not a decoder: its tokens see later ones. {_ADVICE}")
    if not (packed - separate[:, -1]).abs().max() <= tolerance:
        raise SurefootError(f"{refusal}: they give other outputs than separate ones. {_ADVICE}")


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
