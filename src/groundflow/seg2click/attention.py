"""Where each attention head looks on the screenshot while the language model reads an instruction.

A pretrained model has heads that look up an instruction's words on the screen, so a decoder that reads them need not
learn to match words.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Vision
from groundflow.backbones.packing.attention import Heads
from groundflow.backbones.packing.forest import to_device
from groundflow.seg2click.dialogue import Dialogue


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
    starts = np.cumsum([0, *map(len, states)]).tolist()
    return [
        (*parts, attention_maps(blocks, dialogue, first_query=start, first_key=start))
        for parts, dialogue, start in zip(read, dialogues, starts, strict=False)
    ]


def attention_maps(blocks: Sequence[Heads], dialogue: Dialogue, *, first_query: int, first_key: int) -> Tensor:
    """[targets, image tokens, heads]: the mean over an instruction's tokens of their attention to each image token.

    The softmax covers the prompt up to the image's end. A word that looks nothing up rests on the first token there.
    `first_query` and `first_key` say where the dialogue starts among the blocks' queries and keys.
    """
    device, slots = blocks[0].query.device, dialogue.prompt.image_slots
    lengths = [len(instruction) for instruction in dialogue.instructions]
    places = to_device(np.concatenate([*map(list, dialogue.instructions)]) + first_query, device)
    means = to_device((np.eye(len(lengths)) / lengths).repeat(lengths, axis=1), device, torch.float32)
    keys, image = slice(first_key, first_key + int(slots.max()) + 1), to_device(slots, device)

    def maps(query: Tensor, key: Tensor, scale: float) -> Tensor:
        with torch.autocast(device.type, enabled=False):
            # Several heads can share one head of keys.
            scores = (query.float() * scale).unflatten(0, (len(key), -1)) @ key.float().mT[:, None]
            return (means @ scores.flatten(0, 1).softmax(2)).index_select(2, image)

    # Each word's own map is computed again in the backward pass, and not kept.
    by_block = [
        checkpoint(maps, query[0].index_select(1, places), key[0, :, keys], scale, use_reentrant=False)
        for query, key, scale in blocks
    ]
    return torch.cat(by_block).permute(1, 2, 0).contiguous()
