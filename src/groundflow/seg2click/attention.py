"""Where each attention head looks on the screenshot while the language model reads an instruction.

A pretrained model has heads that look up an instruction's words on the screen, so a decoder that reads them need not
learn to match words.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Vision
from groundflow.backbones.packing.attention import Heads
from groundflow.backbones.packing.forest import join, to_device
from groundflow.seg2click.dialogue import Dialogue

# How many are computed at once. A GPU is quickest with few calls, and a CPU with what fits in its cache.
SCORES_ON_A_GPU, SCORES_ON_A_CPU = 1 << 26, 1 << 20


def read_dialogues(
    backbone: Backbone,
    dialogues: Sequence[Dialogue],
    visions: Sequence[Vision],
    resume: tuple[int, Sequence[Tensor]] | None = None,
) -> list[tuple[Tensor, ...]]:
    """For each, the image's final states and the queries; then the attention maps, where the dialogue asks for them."""
    blocks: list[Heads] | None = [] if dialogues[0].instructions else None
    states = backbone.language([dialogue.prompt for dialogue in dialogues], visions, resume=resume, heads=blocks)
    read: list[tuple[Tensor, ...]] = [dialogue.read(each) for dialogue, each in zip(dialogues, states, strict=True)]
    if blocks is None:
        return read
    starts = np.cumsum([0, *map(len, states)]).tolist()[:-1]
    maps = attention_maps(blocks, dialogues, first_queries=starts, first_keys=starts)
    return [(*parts, its_maps) for parts, its_maps in zip(read, maps, strict=True)]


def attention_maps(
    blocks: Sequence[Heads], dialogues: Sequence[Dialogue], *, first_queries: Sequence[int], first_keys: Sequence[int]
) -> list[Tensor]:
    """Each dialogue's [targets, image tokens, heads]: the mean attention of an instruction's tokens to an image token.

    The softmax covers the prompt up to the image's end. A word that looks nothing up rests on the first token there.
    `first_queries` and `first_keys` say where each dialogue starts among the blocks' queries and keys.
    """
    words = [np.concatenate([*map(list, dialogue.instructions)]) for dialogue in dialogues]
    seen = [np.arange(dialogue.prompt.image_slots.max() + 1) for dialogue in dialogues]
    queries = _gathered([block.query for block in blocks], words, first_queries)
    keys = _gathered([block.key for block in blocks], seen, first_keys)
    return [_maps_of(*each, blocks[0].scale) for each in zip(dialogues, queries, keys, strict=True)]


def _gathered(blocks: Sequence[Tensor], places: Sequence[NDArray[np.int64]], firsts: Sequence[int]) -> Sequence[Tensor]:
    """Each dialogue's [blocks, heads, places, width]. One gather serves all: its gradient is as large as the pack."""
    rows = np.concatenate([each + first for each, first in zip(places, firsts, strict=True)])
    on_device = to_device(rows, blocks[0].device)
    return torch.cat([each.index_select(2, on_device) for each in blocks]).split([*map(len, places)], dim=2)


def _maps_of(dialogue: Dialogue, queries: Tensor, keys: Tensor, scale: float) -> Tensor:
    device, lengths = queries.device, [len(instruction) for instruction in dialogue.instructions]
    means = to_device((np.eye(len(lengths)) / lengths).repeat(lengths, axis=1), device, torch.float32)
    image = to_device(dialogue.prompt.image_slots, device)

    def maps(query: Tensor, key: Tensor) -> Tensor:
        with torch.autocast(device.type, enabled=False):
            # Several heads can share one head of keys.
            scores = (query.float() * scale).reshape(*key.shape[:2], -1, key.shape[3]) @ key.float().mT
            return (means @ scores.view(-1, query.shape[2], key.shape[2]).softmax(2)).index_select(2, image)

    most = SCORES_ON_A_CPU if device.type == "cpu" else SCORES_ON_A_GPU
    together = max(1, most // (queries.shape[1:3].numel() * keys.shape[2]))
    # Each word's own map is computed again in the backward pass, and not kept.
    chunks = zip(queries.split(together), keys.split(together), strict=True)
    return join([checkpoint(maps, *chunk, use_reentrant=False) for chunk in chunks]).permute(1, 2, 0).contiguous()
