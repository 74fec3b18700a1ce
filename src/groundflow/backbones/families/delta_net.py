"""Qwen3.5's linear attention over a forest. The stock layer would carry its state from one prompt into the next."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus
from transformers.models.qwen3_5.modeling_qwen3_5 import (
    Qwen3_5GatedDeltaNet,
    causal_conv1d_fn,
    torch_chunk_gated_delta_rule,
)

from groundflow.backbones.families.delta_rule import delta_rule
from groundflow.backbones.packing.forest import Forest, Runs, join, split

CHUNK = 64


class ForestDeltaNet(Qwen3_5GatedDeltaNet):
    fused_rule: bool
    fused_convolution: bool

    def forward(self, hidden_states: Tensor, forest: Forest | None = None, **options: Any) -> Tensor:
        if forest is None:
            return super().forward(hidden_states, **options)
        convolve = self._convolve_forked if forest.forks else self._convolve_trunks
        query, key, value = convolve(self.in_proj_qkv(hidden_states), forest)
        heads = [
            query.unflatten(-1, (-1, self.head_k_dim)),
            key.unflatten(-1, (-1, self.head_k_dim)),
            value.unflatten(-1, (-1, self.head_v_dim)),
        ]
        decay = -self.A_log.float().exp() * softplus(self.in_proj_a(hidden_states).float() + self.dt_bias)
        rate = self.in_proj_b(hidden_states).sigmoid()
        if forest.forks:
            gates = [each.index_select(1, forest.trunks_first) for each in (decay, rate)]
            attended = self._recur_forked([*heads, *gates], forest)
        else:
            attended, _ = self._recur([*heads, decay, rate], forest.trunks, None, keep_states=False)
        gate = self.in_proj_z(hidden_states).view_as(attended)
        return self.out_proj(self.norm(attended, gate).flatten(2))

    def _convolve_trunks(self, mixed: Tensor, forest: Forest) -> list[Tensor]:
        """Zeros between the trunks keep each from seeing the one before it."""
        zeros = mixed.new_zeros(1, self.conv_kernel_size - 1, mixed.shape[2])
        spread = [part for trunk in mixed.split(forest.lengths, dim=1) for part in (zeros, trunk)]
        convolved = self.convolve(torch.cat(spread, dim=1))
        sizes = [part.shape[1] for part in spread[1:]]
        return [torch.cat(part.split(sizes, dim=1)[::2], dim=1) if len(sizes) > 1 else part for part in convolved]

    def _convolve_forked(self, mixed: Tensor, forest: Forest) -> list[Tensor]:
        """Each branch sees its trunk's end. The results have the trunks first."""
        layout = forest.convolution_layout(self.conv_kernel_size - 1)
        spread = mixed.index_select(1, layout.sources).index_fill_(1, layout.blank, 0)
        return [part.index_select(1, layout.kept) for part in self.convolve(spread)]

    def convolve(self, mixed: Tensor) -> list[Tensor]:
        """Query, key and value for all rows but the first few, which are history."""
        weight, history = self.conv1d.weight.squeeze(1), self.conv_kernel_size - 1
        if self.fused_convolution:
            convolved = causal_conv1d_fn(mixed.mT, weight, None, activation="silu").mT[:, history:]
        else:
            # A depthwise convolution over channels-last rows is much faster as a sum of shifted rows.
            rows, taps = mixed.shape[1] - history, weight.float().T.contiguous()
            exact = mixed.float()
            total = exact[:, :rows] * taps[0]
            for tap in range(1, history + 1):
                total.addcmul_(exact[:, tap : tap + rows], taps[tap])
            convolved = silu(total.to(mixed.dtype))
        return [part.contiguous() for part in convolved.split([self.key_dim, self.key_dim, self.value_dim], dim=-1)]

    def _recur_forked(self, inputs: Sequence[Tensor], forest: Forest) -> Tensor:
        """Each branch starts from the state in which its trunk ends. The inputs have the trunks first."""
        trunks, branches = forest.trunks, forest.branches
        sizes = [len(trunks.places), len(branches.places)]
        of_trunks, of_branches = zip(*(each.split(sizes, dim=1) for each in inputs), strict=True)
        on_trunks, states = self._recur(of_trunks, trunks, None, keep_states=True)
        assert states is not None
        on_branches, _ = self._recur(of_branches, branches, states.index_select(0, branches.prompts), keep_states=False)
        attended = torch.cat([on_trunks, on_branches], dim=1)
        return torch.empty_like(attended).index_copy_(1, forest.trunks_first, attended)

    def _recur(
        self, inputs: Sequence[Tensor], runs: Runs, states: Tensor | None, *, keep_states: bool
    ) -> tuple[Tensor, Tensor | None]:
        if self.fused_rule:
            # Despite its name, it hands over to flash-linear-attention.
            return torch_chunk_gated_delta_rule(
                *inputs,
                initial_state=states,
                output_final_state=True,
                use_qk_l2norm_in_kernel=True,
                cu_seqlens=runs.boundaries,
                cu_seqlens_cpu=runs.boundaries_on_host,
            )
        # Only the kernel can keep packed runs apart, so each gets a row. Zero padding leaves a state as it is.
        batches = runs.padded(CHUNK)
        tokens, rows = [len(places) for _, places in batches], [batch.rows for batch, _ in batches]
        by_batch = zip(*(split(each.squeeze(0), tokens) for each in inputs), strict=True)
        initial = [None] * len(batches) if states is None else split(states, rows)
        attended, ends = [], []
        for (batch, places), parts, state in zip(batches, by_batch, initial, strict=True):
            padded = [_padded(part, places, batch.rows, batch.width) for part in parts]
            outputs, end = delta_rule(*padded, state=state, chunk=batch.chunk, keep_state=keep_states)
            attended.append(outputs.flatten(0, 1).index_select(0, places))
            ends += [] if end is None else [end]
        return join(attended)[None], join(ends) if keep_states else None


def _padded(tokens: Tensor, places: Tensor, rows: int, width: int) -> Tensor:
    return tokens.new_zeros(rows * width, *tokens.shape[1:]).index_copy_(0, places, tokens).unflatten(0, (rows, width))
