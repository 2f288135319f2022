"""The small backbone: Qwen3's architecture at a size that trains on one core, and a tokenizer of its own."""

from collections.abc import Iterable
from typing import Any

from surefoot.base.errors import import_extra
from surefoot.critics.text.backbones import build
from surefoot.critics.text.paths import Question

_END = "<|endoftext|>"
_MOST_WORDS = 2048
# No merge crosses these: a number, a phrase of letters and punctuation, or any other single character.
_UNITS = r"-?\d{1,3}|[A-Za-z][A-Za-z_ ,:=()\n]*|[^A-Za-z\d][ ,:=()\n]*"


def small_backbone(texts: Iterable[str]) -> tuple[Any, Any]:
    """A decoder with random weights, and a tokenizer trained on `texts`."""
    transformers = import_extra("transformers", "text")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=_train(texts), eos_token=_END)
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=16,
        max_position_embeddings=2**20,
        eos_token_id=tokenizer.eos_token_id,
    )
    return build(config), tokenizer


def _train(texts: Iterable[str]) -> Any:
    """A byte-level BPE tokenizer, which can read any text."""
    tokenizers = import_extra("tokenizers", "text")
    splitters = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = splitters.Sequence(
        [
            splitters.Split(tokenizers.Regex(_UNITS), "isolated"),
            splitters.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=_MOST_WORDS,
        special_tokens=[_END],
        initial_alphabet=splitters.ByteLevel.alphabet(),
        show_progress=False,
    )
    blanks = Question("", "choice", (("", ""),)), Question("", "boolean", (("", ""),))
    tokenizer.train_from_iterator(
        [*(piece for blank in blanks for piece in blank.paths()[0]), *texts], trainer
    )
    return tokenizer
