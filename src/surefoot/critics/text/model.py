"""The text model: a decoder reads a path for each candidate, and a head scores where each one ends.

The design is NanoJev's (TianyuCodings/NanoJev, MIT).
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import Tensor

from surefoot.base.errors import SurefootError
from surefoot.base.networks import seeded
from surefoot.base.types import Array
from surefoot.critics.critic import WEIGHTS
from surefoot.critics.head import Headed
from surefoot.critics.settings import Kind
from surefoot.critics.text.backbones import longest_path, open_pretrained, open_saved
from surefoot.critics.text.packing import encode
from surefoot.critics.text.paths import Question, questions_of
from surefoot.critics.text.settings import SMALL, TextSettings
from surefoot.critics.text.small import small_backbone
from surefoot.critics.text.trees import Reader, Tree, within_budget
from surefoot.episodes.views import Views

_CONFIG, _TOKENIZER = "backbone_config", "tokenizer"


class TextModel(Headed):
    """Answers Choice and Boolean questions, reading each state once for all of its candidates."""

    def __init__(self, settings: TextSettings, backbone: Any, tokenizer: Any) -> None:
        super().__init__()
        self.settings, self.backbone, self.reader = settings, backbone, Reader(tokenizer)
        self._positions = longest_path(backbone)
        self.add_head(backbone.get_input_embeddings().embedding_dim)
        if settings.gradient_checkpointing:
            if not backbone.supports_gradient_checkpointing:
                raise SurefootError(f"{settings.backbone} has no gradient checkpointing. Turn it off.")
            backbone.activation_checkpointing_enable({"use_reentrant": False})
            backbone.disable_input_require_grads()  # a hook for frozen embeddings, which cannot be pickled
        self.train()

    @classmethod
    def create(cls, settings: TextSettings, texts: Iterable[str] = (), seed: int = 0) -> Self:
        """A model with a new head, on the CPU. Only the small backbone reads `texts`, for its tokenizer."""
        with seeded(seed):
            if settings.backbone == SMALL:
                return cls(settings, *small_backbone(texts))
            return cls(settings, *open_pretrained(settings.backbone))

    def forward(self, questions: Sequence[Question]) -> Tensor:
        """(B, K) float32 logits, padded with −inf: a Boolean's take the sigmoid, a Choice's the softmax."""
        if not questions:
            return torch.zeros(0, 0, device=self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.settings.precision == "bf16"):
            ends = self.ends([self._tree(question) for question in questions])
        sizes = np.array([len(question.candidates) for question in questions])
        is_choice = np.array([[question.kind == "choice"] for question in questions])
        return self.head(ends, np.arange(sizes.max()) < sizes[:, None], is_choice)

    def read(
        self, views: Views, asked: Array, kind: Kind, most_questions: int, most_tokens: int
    ) -> Iterator[tuple[Array, Tensor]]:
        questions = questions_of(views, asked, kind)
        for group in self.microbatches(questions, most_questions, most_tokens):
            packed = self([questions[index] for index in group])  # the asked moves come first
            columns = torch.tensor(np.maximum(asked[group].cumsum(axis=1) - 1, 0), device=self.device)
            unasked = torch.tensor(~asked[group], device=self.device)
            yield np.array(group), packed.gather(1, columns).masked_fill(unasked, -torch.inf)

    def ends(self, trees: Sequence[Tree]) -> Tensor:
        """(paths, width) the hidden states at which the trees' paths end."""
        return encode(self.backbone, trees)

    def tokens(self, question: Question) -> int:
        """The question's packed length. An overlong path is refused here, as in `forward`."""
        return len(self._tree(question))

    def microbatches(
        self, questions: Sequence[Question], most_questions: int, most_tokens: int
    ) -> list[list[int]]:
        """The questions' indices, in groups that keep to both limits."""
        return within_budget([self.tokens(question) for question in questions], most_questions, most_tokens)

    def save_into(self, folder: Path) -> None:
        """Write the weights, the backbone's config and the tokenizer into an existing folder."""
        save_model(self, str(folder / WEIGHTS))
        self.backbone.config.save_pretrained(folder / _CONFIG)
        self.reader.tokenizer.save_pretrained(folder / _TOKENIZER)

    @classmethod
    def restore(cls, settings: TextSettings, folder: Path) -> Self:
        """The model that `save_into` wrote, on the CPU. It needs no hub."""
        for name in (WEIGHTS, _CONFIG, _TOKENIZER):
            if not (folder / name).exists():
                raise SurefootError(f"{folder / name} is missing. Restore it from a copy.")
        with seeded(0):
            model = cls(settings, *open_saved(folder / _CONFIG, folder / _TOKENIZER))
        try:
            load_model(model, folder / WEIGHTS)
        except (RuntimeError, SafetensorError) as error:
            raise SurefootError(
                f"{folder / WEIGHTS} is damaged, or does not fit {_CONFIG}. Restore it from a copy."
            ) from error
        return model

    def _tree(self, question: Question) -> Tree:
        tree = self.reader.tree(question)
        if tree.longest_path > min(self._positions, self.settings.max_length):
            limit = (
                f"the backbone reads at most {self._positions}. Shorten the state, or choose another backbone"
                if tree.longest_path > self._positions
                else f"the limit is {self.settings.max_length}. Shorten the state, or raise --max-length"
            )
            raise SurefootError(f"A path has {tree.longest_path} tokens, and {limit}.")
        return tree
