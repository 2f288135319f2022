"""The head that both backbones of a game model end in. The design is NanoJev's (MIT)."""

import torch
from torch import Tensor, nn

from surefoot.base.networks import Network

WEIGHTS = "best.safetensors"
_SET_WIDTH, _SET_HEADS = 128, 4


class Headed(Network):
    """A `backbone`, and a head that scores the hidden state which it gives for each candidate.

    With h the normalised state and z = Linear(h), a Boolean's logit is z. A Choice adds what each candidate
    makes of the others, which starts at zero.
    """

    def add_head(self, width: int) -> None:
        self.norm = nn.LayerNorm(width)
        self.scalar = nn.Linear(width, 1)
        self.set_project = nn.Linear(width + 1, _SET_WIDTH)
        self.set_attention = nn.MultiheadAttention(_SET_WIDTH, _SET_HEADS, batch_first=True)
        self.set_output = nn.Linear(_SET_WIDTH, 1)
        nn.init.zeros_(self.set_output.weight)
        nn.init.zeros_(self.set_output.bias)

    def head(self, hidden: Tensor, present: Tensor, is_choice: Tensor | bool) -> Tensor:
        """(B, K) logits, −inf where not `present`, from the (candidates, width) states of those that are.

        `is_choice` holds for all the questions, or has shape (B, 1).
        """
        h = hidden.new_zeros(*present.shape, hidden.shape[1], dtype=self.norm.weight.dtype)
        h[present] = self.norm(hidden.to(h.dtype))
        logits: Tensor = self.scalar(h)[..., 0]
        if is_choice is not False:
            counts = present.sum(dim=1, keepdim=True).log().expand_as(present)
            u = self.set_project(torch.cat([h, counts[..., None]], dim=2))
            m, _ = self.set_attention(u, u, u, key_padding_mask=~present, need_weights=False)
            logits = logits + is_choice * self.set_output(torch.tanh(u + m))[..., 0]
        return logits.masked_fill(~present, -torch.inf)

    def backbone_parameters(self) -> list[nn.Parameter]:
        return [values for name, values in self.named_parameters() if name.startswith("backbone.")]

    def head_parameters(self) -> list[nn.Parameter]:
        return [values for name, values in self.named_parameters() if not name.startswith("backbone.")]
