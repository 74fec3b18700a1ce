"""The attention of Qwen's vision towers. The stock layer rotates queries and keys apart, by slicing and joining."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS


class TowerAttention(nn.Module):
    """Takes over a stock layer's projections, under their own names. It needs an implementation with boundaries."""

    is_causal = False

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.qkv, self.proj = stock.qkv, stock.proj
        self.config, self.num_heads, self.scaling = stock.config, stock.num_heads, stock.scaling

    def forward(
        self,
        hidden_states: Tensor,
        cu_seqlens: Tensor,
        position_embeddings: tuple[Tensor, Tensor],
        max_seqlen: int,
        **options: Any,
    ) -> Tensor:
        parts = self.rotate(self.qkv(hidden_states), *position_embeddings)
        attended, _ = ALL_ATTENTION_FUNCTIONS[self.config._attn_implementation](
            self,
            *(part.transpose(0, 1)[None] for part in parts),
            attention_mask=None,
            scaling=self.scaling,
            cu_seq_lens_q=cu_seqlens,
            cu_seq_lens_k=cu_seqlens,
            max_length_q=max_seqlen,
            max_length_k=max_seqlen,
            is_causal=False,
            **options,
        )
        return self.proj(attended.reshape(len(hidden_states), -1))

    def rotate(self, projected: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Query, key and value, [patches, heads, width]. The first two get the rotary embedding, in FP32."""
        pair, value = projected.unflatten(1, (3, self.num_heads, -1)).split([2, 1], dim=1)
        halves = pair.float().unflatten(-1, (2, -1))
        cos, sin = (each.float().unflatten(1, (1, 1, 2, -1)) for each in (cos, sin))
        signs = torch.arange(-1, 2, 2, device=sin.device)[:, None]
        query, key = (halves * cos + halves.flip(-2) * (sin * signs)).to(pair.dtype).flatten(-2).unbind(1)
        # A view would keep all of `projected` for the backward pass.
        return query, key, value.squeeze(1).contiguous()
