"""The text model: a decoder reads a path for each candidate, and a head scores where each one ends.

The design is NanoJev's (TianyuCodings/NanoJev, MIT).
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import Field, PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from surefoot.base.errors import SurefootError
from surefoot.base.networks import Network, seeded
from surefoot.base.types import Settings
from surefoot.critics.text.backbones import longest_path, open_pretrained, open_saved
from surefoot.critics.text.packing import encode
from surefoot.critics.text.paths import Question
from surefoot.critics.text.small import small_backbone
from surefoot.critics.text.trees import Reader, Tree, within_budget

SMALL = "small"
_WEIGHTS, _CONFIG, _TOKENIZER = "best.safetensors", "backbone_config", "tokenizer"
_SET_WIDTH, _SET_HEADS = 128, 4


class TextSettings(Settings):
    backbone: str = Field("Qwen/Qwen3-0.6B", min_length=1)  # a Hugging Face name, a folder, or "small"
    max_length: PositiveInt = 8192  # tokens in one path
    precision: Literal["fp32", "bf16"] = "fp32"  # of the backbone's arithmetic; weights stay in float32
    gradient_checkpointing: bool = False


class TextModel(Network):
    """Answers Choice and Boolean questions, reading each state once for all of its candidates."""

    def __init__(self, settings: TextSettings, backbone: Any, tokenizer: Any) -> None:
        super().__init__()
        self.settings, self.backbone, self.reader = settings, backbone, Reader(tokenizer)
        self._positions = longest_path(backbone)
        width = backbone.get_input_embeddings().embedding_dim
        self.norm = nn.LayerNorm(width)
        self.scalar = nn.Linear(width, 1)
        self.set_project = nn.Linear(width + 1, _SET_WIDTH)
        self.set_attention = nn.MultiheadAttention(_SET_WIDTH, _SET_HEADS, batch_first=True)
        self.set_output = nn.Linear(_SET_WIDTH, 1)
        nn.init.zeros_(self.set_output.weight)
        nn.init.zeros_(self.set_output.bias)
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
            ends = encode(self.backbone, [self._tree(question) for question in questions])
        return self.score(questions, ends)

    def score(self, questions: Sequence[Question], ends: Tensor) -> Tensor:
        """The logits, from the (paths, width) hidden states at which the questions' paths end."""
        sizes = [len(question.candidates) for question in questions]
        counts = torch.tensor(sizes, device=self.device)[:, None]
        is_choice = torch.tensor([question.kind == "choice" for question in questions], device=self.device)
        padding = torch.arange(max(sizes), device=self.device) >= counts
        h = pad_sequence(list(self.norm(ends.float()).split(sizes)), batch_first=True)
        u = self.set_project(torch.cat([h, counts.log().expand_as(padding)[..., None]], dim=2))
        m, _ = self.set_attention(u, u, u, key_padding_mask=padding, need_weights=False)
        logits: Tensor = self.scalar(h) + is_choice[:, None, None] * self.set_output(torch.tanh(u + m))
        return logits[..., 0].masked_fill(padding, -torch.inf)

    def tokens(self, question: Question) -> int:
        """The question's packed length. An overlong path is refused here, as in `forward`."""
        return len(self._tree(question))

    def microbatches(
        self, questions: Sequence[Question], most_questions: int, most_tokens: int
    ) -> list[list[int]]:
        """The questions' indices, in groups that keep to both limits."""
        return within_budget([self.tokens(question) for question in questions], most_questions, most_tokens)

    def backbone_parameters(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters())

    def head_parameters(self) -> list[nn.Parameter]:
        return [values for name, values in self.named_parameters() if not name.startswith("backbone.")]

    def save_into(self, folder: Path) -> None:
        """Write the weights, the backbone's config and the tokenizer into an existing folder."""
        save_model(self, str(folder / _WEIGHTS))
        self.backbone.config.save_pretrained(folder / _CONFIG)
        self.reader.tokenizer.save_pretrained(folder / _TOKENIZER)

    @classmethod
    def restore(cls, settings: TextSettings, folder: Path) -> Self:
        """The model that `save_into` wrote, on the CPU. It needs no hub."""
        for name in (_WEIGHTS, _CONFIG, _TOKENIZER):
            if not (folder / name).exists():
                raise SurefootError(f"{folder / name} is missing. Restore it from a copy.")
        with seeded(0):
            model = cls(settings, *open_saved(folder / _CONFIG, folder / _TOKENIZER))
        try:
            load_model(model, folder / _WEIGHTS)
        except (RuntimeError, SafetensorError) as error:
            raise SurefootError(
                f"{folder / _WEIGHTS} is damaged, or does not fit {_CONFIG}. Restore it from a copy."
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
