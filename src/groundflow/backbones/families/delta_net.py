"""Qwen3.5's linear attention over a forest. The stock layer would carry its state from one prompt into the next."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus
from torch.nn.utils.rnn import pad_sequence
from transformers.models.qwen3_5.modeling_qwen3_5 import (
    Qwen3_5GatedDeltaNet,
    causal_conv1d_fn,
    torch_chunk_gated_delta_rule,
)

from groundflow.backbones.packing.bundles import size_class
from groundflow.backbones.packing.forest import Forest, Runs

CHUNK = 64
delta_rule = partial(torch_chunk_gated_delta_rule, output_final_state=True, use_qk_l2norm_in_kernel=True)


class ForestDeltaNet(Qwen3_5GatedDeltaNet):
    fused_rule: bool
    fused_convolution: bool

    def forward(self, hidden_states: Tensor, forest: Forest | None = None, **options: Any) -> Tensor:
        if forest is None:
            return super().forward(hidden_states, **options)
        query, key, value = self._convolve_runs(self.in_proj_qkv(hidden_states), forest)
        attended = self._recur(
            forest,
            query.unflatten(-1, (-1, self.head_k_dim)),
            key.unflatten(-1, (-1, self.head_k_dim)),
            value.unflatten(-1, (-1, self.head_v_dim)),
            -self.A_log.float().exp() * softplus(self.in_proj_a(hidden_states).float() + self.dt_bias),
            self.in_proj_b(hidden_states).sigmoid(),
        )
        gate = self.in_proj_z(hidden_states).view_as(attended)
        return self.out_proj(self.norm(attended, gate).flatten(2))

    def _convolve_runs(self, mixed: Tensor, forest: Forest) -> list[Tensor]:
        """Each run is set behind what it may see: zeros, or its trunk's end."""
        history = self.conv_kernel_size - 1
        zeros = mixed.new_zeros(1, history, mixed.shape[2])
        runs, spread = iter(mixed.split(forest.run_lengths, dim=1)), []
        for prompt in forest.prompts:
            spread += [zeros, trunk := next(runs)]
            if prompt.branches:
                end = torch.cat([zeros, trunk[:, -history:]], dim=1)[:, -history:]
                spread += [part for _ in prompt.branches for part in (end, next(runs))]
        convolved = self.convolve(torch.cat(spread, dim=1))
        sizes = [part.shape[1] for part in spread[1:]]
        return [torch.cat(part.split(sizes, dim=1)[::2], dim=1) if len(sizes) > 1 else part for part in convolved]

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

    def _recur(self, forest: Forest, *inputs: Tensor) -> Tensor:
        """Trunks start from nothing, and each branch from the state in which its trunk ends."""
        trunks, branches = forest.trunks, forest.branches
        if not forest.forks:
            return self._rule(list(inputs), trunks, None)[0]
        on_trunks, states = self._rule([x.index_select(1, trunks.places) for x in inputs], trunks, None)
        inherited = states.index_select(0, branches.prompts)
        on_branches, _ = self._rule([x.index_select(1, branches.places) for x in inputs], branches, inherited)
        attended = torch.cat([on_trunks, on_branches], dim=1)
        return torch.empty_like(attended).index_copy(1, torch.cat([trunks.places, branches.places]), attended)

    def _rule(self, inputs: list[Tensor], runs: Runs, states: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.fused_rule:
            return delta_rule(
                *inputs, initial_state=states, cu_seqlens=runs.boundaries, cu_seqlens_cpu=runs.boundaries_on_host
            )
        # Only the kernel can keep packed runs apart, so each gets a row. Zero padding leaves a state as it is.
        split, attended, ends = [list(x[0].split(runs.lengths)) for x in inputs], [], []
        for alike in _similar_neighbours(runs.lengths):
            rows, lengths = [pad_sequence(x[alike], batch_first=True) for x in split], runs.lengths[alike]
            initial = None if states is None else states[alike]
            padded, end = delta_rule(*rows, initial_state=initial, chunk_size=min(CHUNK, max(lengths)))
            attended += [row[:length] for row, length in zip(padded, lengths, strict=True)]
            ends.append(end)
        return torch.cat(attended)[None], torch.cat(ends)


def _similar_neighbours(lengths: list[int]) -> Iterator[slice]:
    """Within a fifth of one another, or within one chunk: a short run padded to a long one costs as much memory."""
    start = 0
    for _, alike in groupby(lengths, key=lambda length: size_class(max(length, CHUNK))):
        stop = start + len(list(alike))
        yield slice(start, stop)
        start = stop
