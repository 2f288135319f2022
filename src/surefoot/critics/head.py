"""What both backbones of a game model do, and the head that they end in. The design is NanoJev's (MIT)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.base.networks import Network, tensor
from surefoot.base.types import Array
from surefoot.critics.settings import Kind
from surefoot.episodes.views import Views

_SET_WIDTH, _SET_HEADS = 128, 4


class Headed(Network):
    """A `backbone`, and a head that scores the hidden state which it gives for each candidate.

    With h the normalised state and z = Linear(h), a Boolean's logit is z. A Choice adds what each candidate
    makes of the others, which starts at zero.
    """

    def read(
        self, views: Views, asked: Array, kind: Kind, most_questions: int, most_tokens: int
    ) -> Iterator[tuple[Array, Tensor]]:
        """Put one question to each view, about its (N, K) `asked` moves.

        Yields each microbatch's indices, and its (n, K) logits, which are −inf for the other moves.
        """
        raise NotImplementedError

    def save_into(self, folder: Path) -> None:
        raise NotImplementedError

    def add_head(self, width: int) -> None:
        self.norm = nn.LayerNorm(width)
        self.scalar = nn.Linear(width, 1)
        self.set_project = nn.Linear(width + 1, _SET_WIDTH)
        self.set_attention = nn.MultiheadAttention(_SET_WIDTH, _SET_HEADS, batch_first=True)
        self.set_output = nn.Linear(_SET_WIDTH, 1)
        nn.init.zeros_(self.set_output.weight)
        nn.init.zeros_(self.set_output.bias)

    def head(self, hidden: Tensor, present: Array, is_choice: Array | bool) -> Tensor:
        """(B, K) logits, −inf where not `present`, from the (candidates, width) states of those that are.

        `is_choice` holds for all the questions, or has shape (B, 1). Masks are made into indices on the
        host, so that nothing here waits for a GPU.
        """
        places = torch.tensor(np.maximum(present.cumsum().reshape(present.shape) - 1, 0), device=self.device)
        absent = torch.tensor(~present, device=self.device)
        h = self.norm(hidden.to(self.norm.weight.dtype))
        logits: Tensor = self.scalar(h)[places, 0]
        if np.any(is_choice):
            counts = present.sum(axis=1)
            u = self.set_project(
                torch.cat([h, tensor(np.log(counts.repeat(counts))[:, None], self.device)], 1)
            )
            u = u[places]
            m, _ = self.set_attention(u, u, u, key_padding_mask=absent, need_weights=False)
            added = self.set_output(torch.tanh(u + m))[..., 0]
            logits = logits + tensor(np.asarray(is_choice), self.device) * added
        return logits.masked_fill(absent, -torch.inf)

    def backbone_parameters(self) -> list[nn.Parameter]:
        return [values for name, values in self.named_parameters() if name.startswith("backbone.")]

    def head_parameters(self) -> list[nn.Parameter]:
        return [values for name, values in self.named_parameters() if not name.startswith("backbone.")]
