"""Qwen3.5's linear attention over a forest. The stock layer would carry its state from one prompt into the next."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, silu, softplus
from torch.nn.utils.rnn import pad_sequence
from transformers.models.qwen3_5.modeling_qwen3_5 import (
    Qwen3_5GatedDeltaNet,
    causal_conv1d_fn,
    torch_chunk_gated_delta_rule,
)

from groundflow.backbones.forest import Forest, to_device


class Routes:
    """Index tensors for one forest."""

    def __init__(self, forest: Forest, history: int) -> None:
        device = forest.device
        self.trunks, self.branches, parents = forest.runs
        self.parents = to_device(parents, device)
        # For the convolution, each run is preceded by what it may see: its trunk's end, or zeros (row 0).
        before = [range(0)] * len(self.trunks) + [self.trunks[parent][-history:] for parent in parents]
        spread, gather = [], np.empty(sum(forest.lengths), dtype=np.int64)
        rows = 0
        for run, past in zip(self.trunks + self.branches, before, strict=True):
            spread += [np.zeros(history - len(past), dtype=np.int64), _places([past, run]) + 1]
            gather[run.start : run.stop] = rows + history + np.arange(len(run))
            rows += history + len(run)
        self.spread, self.gather = to_device(np.concatenate(spread), device), to_device(gather, device)
        order = _places(self.trunks + self.branches)
        self.trunks_first, self.restore = to_device(order, device), to_device(order.argsort(), device)
        self.trunk_bounds, self.branch_bounds = (Bounds(runs, device) for runs in (self.trunks, self.branches))


class Bounds:
    def __init__(self, runs: list[range], device: torch.device) -> None:
        self.lengths = [len(run) for run in runs]
        self.on_host = torch.tensor(np.cumsum([0, *self.lengths]))
        self.on_device = to_device(self.on_host, device)


def _places(runs: list[range]) -> np.ndarray:
    return np.concatenate([np.arange(run.start, run.stop) for run in runs])


routes_for = torch.compiler.disable(lru_cache(maxsize=4)(Routes))


class ForestDeltaNet(Qwen3_5GatedDeltaNet):
    fused_rule: bool
    fused_convolution: bool

    def forward(self, hidden_states: Tensor, forest: Forest | None = None, **options: Any) -> Tensor:
        if forest is None:
            return super().forward(hidden_states, **options)
        routes = routes_for(forest, self.conv_kernel_size - 1)
        mixed = self._convolve(self.in_proj_qkv(hidden_states), routes)
        query, key, value = mixed.split([self.key_dim, self.key_dim, self.value_dim], dim=-1)
        attended = self._recur(
            routes,
            query.unflatten(-1, (-1, self.head_k_dim)).contiguous(),
            key.unflatten(-1, (-1, self.head_k_dim)).contiguous(),
            value.unflatten(-1, (-1, self.head_v_dim)).contiguous(),
            -self.A_log.float().exp() * softplus(self.in_proj_a(hidden_states).float() + self.dt_bias),
            self.in_proj_b(hidden_states).sigmoid(),
        )
        gate = self.in_proj_z(hidden_states).view_as(attended)
        return self.out_proj(self.norm(attended, gate).flatten(2))

    def _convolve(self, mixed: Tensor, routes: Routes) -> Tensor:
        weight = self.conv1d.weight.squeeze(1)
        spread = pad(mixed, (0, 0, 1, 0)).index_select(1, routes.spread)
        if self.fused_convolution:
            convolved = causal_conv1d_fn(spread.mT, weight, None, activation="silu").mT
            return convolved.index_select(1, routes.gather)
        history = self.conv_kernel_size - 1
        rows = spread.shape[1] - history
        taps = weight.float().T.contiguous()
        total = spread[:, :rows] * taps[0]
        for tap in range(1, history + 1):
            total = total.addcmul(spread[:, tap : tap + rows], taps[tap])
        return silu(total.to(mixed.dtype)).index_select(1, routes.gather - history)

    @torch.compiler.disable
    def _recur(self, routes: Routes, *inputs: Tensor) -> Tensor:
        """Trunks start from nothing, and each branch from the state in which its trunk ends."""
        if not routes.branches:
            return self._rule(list(inputs), routes.trunk_bounds, None)[0]
        sizes = [sum(routes.trunk_bounds.lengths), sum(routes.branch_bounds.lengths)]
        trunks, branches = zip(*(x.index_select(1, routes.trunks_first).split(sizes, 1) for x in inputs), strict=True)
        on_trunks, states = self._rule(list(trunks), routes.trunk_bounds, None)
        on_branches, _ = self._rule(list(branches), routes.branch_bounds, states.index_select(0, routes.parents))
        return torch.cat([on_trunks, on_branches], dim=1).index_select(1, routes.restore)

    def _rule(self, inputs: list[Tensor], bounds: Bounds, states: Tensor | None) -> tuple[Tensor, Tensor]:
        options = {"initial_state": states, "output_final_state": True, "use_qk_l2norm_in_kernel": True}
        if self.fused_rule:
            return torch_chunk_gated_delta_rule(
                *inputs, cu_seqlens=bounds.on_device, cu_seqlens_cpu=bounds.on_host, **options
            )
        # Only the kernel can keep packed runs apart, so each gets a row. Zero padding leaves a state as it is.
        rows = [pad_sequence(list(x[0].split(bounds.lengths)), batch_first=True) for x in inputs]
        attended, states = torch_chunk_gated_delta_rule(*rows, **options)
        return torch.cat([row[:length] for row, length in zip(attended, bounds.lengths, strict=True)])[None], states
