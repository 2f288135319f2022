"""Many trees in one unpadded sequence, through a decoder whose attention stays within each tree.

    tokens     s s s s a a b b b | t t t c c     two states; the first has two candidates
    positions  0 1 2 3 4 5 4 5 6 | 0 1 2 3 4

A token sees its trunk and what precedes it in its own branch, so it gets the value that it has in its path
alone. No mask spans two trees, and a trunk needs none, which lets it use the fastest causal kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from surefoot.base.errors import SurefootError, import_extra
from surefoot.critics.text.trees import Tree

_NAME = "surefoot_trees"
_UNSUPPORTED = {
    "softcap": "soft-capped scores",
    "s_aux": "attention sinks",
    "position_bias": "a position bias",
}

# Whether (batch, head, query position, key position) may attend, as Transformers states it for a layer.
# None is plain causal attention; a sliding window is one of the other rules.
Rule: TypeAlias = Callable[[Any, Any, Tensor, Tensor], Tensor] | None


@dataclass(frozen=True)
class _Span:
    """One tree's stretch of the sequence."""

    trunk: int  # tokens
    positions: Tensor
    branches: Tensor  # 0 in the trunk, and from 1 in the branches

    def masks(self, rule: Rule) -> tuple[Tensor | None, Tensor]:
        """What the trunk's tokens see of the trunk (None: all before them), and the others of the tree."""
        trunk, rest = self.positions[: self.trunk], self.positions[self.trunk :]
        on_path = (self.branches == 0) | (self.branches == self.branches[self.trunk :, None])
        if rule is None:
            return None, on_path & (self.positions <= rest[:, None])
        return rule(0, 0, trunk[:, None], trunk), on_path & rule(0, 0, rest[:, None], self.positions)


class Packing:
    """The tokens of some trees, end to end, and the attention that keeps their paths apart."""

    def __init__(self, trees: Sequence[Tree], device: torch.device) -> None:
        tokens, positions, branches, trunks = [], [], [], []
        ends, filled = [], 0
        for tree in trees:
            forks = len(tree.branches) > 1  # a lone path is all trunk
            trunks.append(len(tree.trunk) if forks else len(tree))
            for index, part in enumerate([tree.trunk, *tree.branches]):
                tokens.append(part)
                positions.append(np.arange(len(part)) + (len(tree.trunk) if index else 0))
                branches.append(np.full(len(part), index))
                filled += len(part)
                if index:
                    ends.append(filled - 1)
        table = np.stack([np.concatenate(column) for column in (tokens, positions, branches)])
        self.tokens, self.positions, numbers = torch.tensor(table, dtype=torch.long, device=device)
        self.ends = torch.tensor(ends, device=device)
        self._sizes = [len(tree) for tree in trees]
        self._spans = list(map(_Span, trunks, self.positions.split(self._sizes), numbers.split(self._sizes)))
        self._masks: dict[Rule, list[tuple[Tensor | None, Tensor]]] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, rule: Rule, scale: float | None) -> Tensor:
        """(1, tokens, heads, width) from queries, keys and values of shape (1, heads, tokens, width)."""
        if rule not in self._masks:  # all the layers of one kind share them
            self._masks[rule] = [span.masks(rule) for span in self._spans]
        if (groups := query.shape[1] // key.shape[1]) > 1:  # CUDA's masked kernels take no grouped heads
            key, value = key.repeat_interleave(groups, dim=1), value.repeat_interleave(groups, dim=1)
        # One split, because the gradient of each slice would be as long as the whole sequence.
        parts = (torch.split(tensor, self._sizes, dim=2) for tensor in (query, key, value))
        attention, mixed = partial(scaled_dot_product_attention, scale=scale), []
        for span, (within, beyond), q, k, v in zip(self._spans, self._masks[rule], *parts, strict=True):
            fork = span.trunk
            mixed.append(
                attention(q[:, :, :fork], k[:, :, :fork], v[:, :, :fork], within, is_causal=within is None)
            )
            if len(beyond):
                mixed.append(attention(q[:, :, fork:], k, v, beyond))
        return torch.cat([part.transpose(1, 2) for part in mixed], dim=1)


def use_packing(backbone: Any) -> None:
    """Make a Hugging Face model attend through the `Packing` that `encode` hands it."""
    _register()
    backbone.set_attn_implementation(_NAME)


def encode(backbone: Any, trees: Sequence[Tree]) -> Tensor:
    """(paths, width) the backbone's last hidden state at the end of each path."""
    _register()  # a worker process receives the backbone ready made
    packing = Packing(trees, backbone.device)
    hidden: Tensor = backbone(
        input_ids=packing.tokens[None],
        position_ids=packing.positions[None],
        # Without a padding mask, Transformers takes each restart of the positions for a new sequence.
        attention_mask=torch.ones_like(packing.tokens[None]),
        use_cache=False,
        packing=packing,
    ).last_hidden_state
    return hidden[0, packing.ends]


def _register() -> None:
    transformers = import_extra("transformers", "text")
    transformers.AttentionInterface.register(_NAME, _attention)
    transformers.AttentionMaskInterface.register(_NAME, _rule)


def _rule(*, mask_function: Rule, **_: Any) -> Rule:
    """Stand in for a layer's mask, which would be quadratic in the whole sequence, with its rule."""
    causal = import_extra("transformers.masking_utils", "text").causal_mask_function
    return None if mask_function is causal else mask_function


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Rule,
    *,
    packing: Packing | None = None,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if packing is None:
        raise SurefootError("its layers pass no options on to their attention")
    for option, feature in _UNSUPPORTED.items():
        if options.get(option) is not None:
            raise SurefootError(f"its attention uses {feature}")
    return packing.attend(query, key, value, attention_mask, scaling), None
