"""Qwen3.5's linear attention over a forest. The stock layer would carry its state from one prompt into the next."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, silu, softplus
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
        return (self._forked if forest.forks else self._trunks)(hidden_states, forest)

    def _trunks(self, states: Tensor, forest: Forest) -> Tensor:
        """Zeros after each trunk keep the next one's convolution from seeing it. They go in where rows are narrow."""
        gap = self.conv_kernel_size - 1
        zeros = states.new_zeros(1, gap, states.shape[2])
        parts = [part for trunk in states.split(forest.lengths, dim=1) for part in (zeros, trunk)][1:]
        spaced = torch.cat(parts, dim=1)
        inputs = [*self.convolve(self.in_proj_qkv(spaced)), *self.gates(spaced)]
        attended, _ = self._recur(inputs, forest.spaced_trunks(gap), None, keep_states=False)
        return torch.cat(self.finish(attended, spaced).split([part.shape[1] for part in parts], dim=1)[::2], dim=1)

    def _forked(self, states: Tensor, forest: Forest) -> Tensor:
        """Each branch's convolution sees its trunk's end."""
        layout = forest.convolution_layout(self.conv_kernel_size - 1)
        spread = self.in_proj_qkv(states).index_select(1, layout.sources).index_fill_(1, layout.blank, 0)
        heads = [part.index_select(1, layout.kept) for part in self.convolve(spread)]
        gates = [each.index_select(1, forest.trunks_first) for each in self.gates(states)]
        return self.finish(self._recur_forked([*heads, *gates], forest), states)

    def convolve(self, mixed: Tensor) -> list[Tensor]:
        """Query, key and value, [1, rows, heads, width]."""
        weight, history = self.conv1d.weight.squeeze(1), self.conv_kernel_size - 1
        if self.fused_convolution:
            convolved = causal_conv1d_fn(mixed.mT, weight, None, activation="silu").mT
        else:
            # A depthwise convolution over channels-last rows is much faster as a sum of shifted rows.
            rows, taps = mixed.shape[1], weight.float().T.contiguous()
            exact = pad(mixed, (0, 0, history, 0)).float()
            total = exact[:, :rows] * taps[0]
            for tap in range(1, history + 1):
                total.addcmul_(exact[:, tap : tap + rows], taps[tap])
            convolved = silu(total.to(mixed.dtype))
        parts = convolved.split([self.key_dim, self.key_dim, self.value_dim], dim=-1)
        widths = self.head_k_dim, self.head_k_dim, self.head_v_dim
        return [part.contiguous().unflatten(-1, (-1, width)) for part, width in zip(parts, widths, strict=True)]

    def gates(self, states: Tensor) -> list[Tensor]:
        """The log of the decay, and the rate."""
        decay = -self.A_log.float().exp() * softplus(self.in_proj_a(states).float() + self.dt_bias)
        return [decay, self.in_proj_b(states).sigmoid()]

    def finish(self, attended: Tensor, states: Tensor) -> Tensor:
        return self.out_proj(self.norm(attended, self.in_proj_z(states).view_as(attended)).flatten(2))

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
