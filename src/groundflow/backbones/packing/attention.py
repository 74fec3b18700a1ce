"""Attention over packed sequences, offered to transformers through its registry of implementations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from groundflow.backbones.packing.forest import Forest, join, split

FOREST = "groundflow_forest"
# A vision tower hands over its sequences' boundaries only to an implementation with "flash" in its name.
FRAMES = "groundflow_flash_frames"
# cuDNN plans anew for each length, which costs more than it saves where text makes every length new.
UNPLANNED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class FrameLengths:
    """Patches in each frame, kept on the host so that no block waits for the device to learn them."""

    lengths: list[int]


class Heads(NamedTuple):
    """What one block's attention scores are made of. Both tensors are [1, heads, tokens, width]."""

    query: Tensor
    key: Tensor
    scale: float


def _has_varlen(value: Tensor) -> bool:
    return value.is_cuda and value.dtype == torch.bfloat16


def _by_token(part: Tensor) -> Tensor:
    """[1, heads, tokens, width] to [tokens, heads, width]. `part[0]` would cost a copy in the backward pass."""
    return part.squeeze(0).transpose(0, 1)


def _as_batch(parts: Sequence[Tensor], rows: int) -> list[Tensor]:
    return [part.unflatten(0, (rows, -1)).transpose(1, 2) for part in parts]


def _varlen(qkv: list[Tensor], boundaries: Tensor, longest: int, scale: float, causal: bool) -> Tensor:
    query, key, value = map(_by_token, qkv)
    window = (-1, 0) if causal else (-1, -1)
    attended: Any = varlen_attn(
        query, key, value, boundaries, boundaries, longest, longest, scale=scale, window_size=window
    )
    return attended[None]


def _one_by_one(qkv: list[Tensor], lengths: list[int], scale: float, causal: bool = False) -> Tensor:
    """Neighbours of equal length share a call."""
    groups = [(length, len(list(same))) for length, same in groupby(lengths)]
    sizes = [length * count for length, count in groups]
    outputs = []
    for (_, count), *parts in zip(groups, *(split(_by_token(part), sizes) for part in qkv), strict=True):
        query, key, value = _as_batch(parts, count)
        attended = scaled_dot_product_attention(query, key, value, is_causal=causal, scale=scale)
        outputs.append(attended.transpose(1, 2).flatten(0, 1))
    return join(outputs)[None]


@torch.compiler.disable
def frame_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    scaling: float,
    cu_seq_lens_q: Tensor,
    max_length_q: int,
    frames: FrameLengths | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Each frame, or each window of one, attends to itself."""
    qkv = [query, key, value]
    if frames and len(frames.lengths) == len(cu_seq_lens_q) - 1:
        return _one_by_one(qkv, frames.lengths, scaling), None
    if _has_varlen(value):
        return _varlen(qkv, cu_seq_lens_q, max_length_q, scaling, causal=False), None
    return _one_by_one(qkv, cu_seq_lens_q.diff().tolist(), scaling), None


@torch.compiler.disable
def forest_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float,
    forest: Forest | None = None,
    heads: list[Heads] | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Causal attention within each prompt. Without a forest it is plain SDPA, so `generate` still works."""
    if heads is not None:
        heads.append(Heads(query, key, scaling))
    if forest is None:
        return sdpa_attention_forward(module, query, key, value, attention_mask, scaling=scaling, **options)
    groups = module.num_key_value_groups
    qkv = [query.to(value.dtype), *(part.to(value.dtype).repeat_interleave(groups, dim=1) for part in (key, value))]
    with sdpa_kernel(UNPLANNED):
        return (_forked(qkv, forest, scaling) if forest.forks else _trunks(qkv, forest, scaling)), None


def _trunks(qkv: list[Tensor], forest: Forest, scale: float) -> Tensor:
    trunks = forest.trunks
    if _has_varlen(qkv[2]):
        return _varlen(qkv, trunks.boundaries, max(trunks.lengths), scale, causal=True)
    return _one_by_one(qkv, trunks.lengths, scale, causal=True)


def _forked(qkv: list[Tensor], forest: Forest, scale: float) -> Tensor:
    layout, masks = forest.layout, forest.layout.masks(qkv[2].dtype)

    def gathered(part: Tensor, places: Tensor, axis: int) -> tuple[Tensor, ...]:
        sizes = [sum(forest.trunks.lengths), *(len(mask) * mask.shape[axis] for mask in masks)]
        return _by_token(part).index_select(0, places).split(sizes)

    queries, keys, values = map(gathered, qkv, [layout.queries, layout.keys, layout.keys], [2, 3, 3])
    trunks, *batches = zip(queries, keys, values, strict=True)
    outputs = [_trunks(_as_batch(trunks, 1), forest, scale).squeeze(0)]
    for batch, mask in zip(batches, masks, strict=True):
        query, key, value = _as_batch(batch, len(mask))
        attended = scaled_dot_product_attention(query, key, value, attn_mask=mask, scale=scale)
        outputs.append(attended.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, layout.restore)[None]


AttentionInterface.register(FRAMES, frame_attention)
AttentionInterface.register(FOREST, forest_attention)
AttentionMaskInterface.register(FOREST, sdpa_mask)
