"""The small backbone: Qwen3's architecture at a size that trains on one core, and a tokenizer of its own."""

import json
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from surefoot.base.errors import import_extra
from surefoot.critics.text.backbones import build
from surefoot.critics.text.paths import FIXED_PHRASES

_WIDTH = 64
_SPREAD = 0.08  # of the first weights; Transformers' 0.02 suits far wider models
_MOST_LEARNT_TOKENS = 2048
_NUMBERS = range(-999, 1000)  # each is one token, whether or not the texts hold it

# No token spans two units. A unit is a number, or else a run of words or one other character (such as
# a grid's cell) with the separators around it.
_NUMBER, _WORD, _SEPARATORS = r"-?[0-9]{1,3}", r"[\p{L}_]{2,}", r"[\s,;:=()]*"
_UNIT = rf"{_NUMBER}|{_SEPARATORS}(?:{_WORD}(?: {_WORD})*|(?!{_NUMBER}).){_SEPARATORS}"


def small_backbone(texts: Iterable[str]) -> tuple[Any, Any]:
    """A decoder with random weights, and a tokenizer trained on `texts`."""
    transformers = import_extra("transformers", "text")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=_train_tokenizer(texts), eos_token="<|endoftext|>"
    )
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=_WIDTH,
        intermediate_size=2 * _WIDTH,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=_WIDTH // 4,
        initializer_range=_SPREAD,
        eos_token_id=tokenizer.eos_token_id,
    )
    backbone = build(config)
    numbers = tokenizer.convert_tokens_to_ids([str(number) for number in _NUMBERS])
    with torch.no_grad():
        backbone.get_input_embeddings().weight[numbers] = _number_line()
    return backbone, tokenizer


def _number_line() -> Tensor:
    """Random waves over the signed logarithm of each number, so that near numbers start alike."""
    numbers = torch.tensor(_NUMBERS, dtype=torch.float32)[:, None]
    angles = numbers.sign() * numbers.abs().log1p() * torch.randn(_WIDTH) + math.tau * torch.rand(_WIDTH)
    return _SPREAD * math.sqrt(2) * angles.cos()


def _train_tokenizer(texts: Iterable[str]) -> Any:
    """Byte-level BPE, which reads any text without loss."""
    tokenizers = import_extra("tokenizers", "text")
    splitters = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = splitters.Sequence(
        [
            splitters.Split(tokenizers.Regex(_UNIT), "isolated"),
            splitters.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=_MOST_LEARNT_TOKENS, initial_alphabet=splitters.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    learnt = json.loads(tokenizer.to_str())["model"]
    tokens = dict.fromkeys([*learnt["vocab"], *map(str, _NUMBERS)])
    tokenizer.model = tokenizers.models.BPE(
        vocab={token: index for index, token in enumerate(tokens)},
        merges=[tuple(pair) for pair in learnt["merges"]],
        ignore_merges=True,  # a unit that is in the vocabulary stays whole
    )
    tokenizer.add_tokens(list(FIXED_PHRASES))
    return tokenizer
