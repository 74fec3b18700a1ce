"""A clip as the Qwen families read it: frames in pairs, with positions that tell the time."""

from collections.abc import Sequence

import numpy as np
import torch

from groundflow.backbones.base import Backbone
from groundflow.backbones.clips import Clip
from groundflow.backbones.grid import Pixels
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt
from groundflow.config.base import MIN_PIXELS

VIDEO_TOKEN_TYPE = 2


def frame_pairs(processor: Processor, clip: Clip) -> list[Pixels]:
    """The pairs share the pixel budget, so that a clip takes no more tokens than a screenshot."""
    frames = processor.frames(clip, max(2 * processor.max_pixels // len(clip.frames), MIN_PIXELS))
    return [Pixels(torch.stack([a.rgb, b.rgb]), a.grid) for a, b in zip(frames[::2], frames[1::2], strict=True)]


def video_run(processor: Processor, pairs: Sequence[Pixels]) -> list[int]:
    slots = [processor.config.video_token_id] * sum(pair.grid.tokens for pair in pairs)
    return [processor.token("<|vision_start|>"), *slots, processor.token("<|vision_end|>")]


def video_prompt(backbone: Backbone, pieces: Pieces, pairs: Sequence[Pixels], fps: float) -> Prompt:
    processor, grid = backbone.processor, pairs[0].grid
    merge = processor.config.vision_config.spatial_merge_size
    ids = torch.tensor([processor.encode(pieces)])
    is_video = ids == processor.config.video_token_id
    positions, _ = backbone.model.model.get_rope_index(
        ids,
        is_video * VIDEO_TOKEN_TYPE,
        video_grid_thw=torch.tensor([[len(pairs), grid.rows * merge, grid.cols * merge]]),
        second_per_grid_ts=torch.tensor([2 / fps]),
    )
    return Prompt(ids[0].tolist(), positions[:, 0].numpy(), np.flatnonzero(is_video[0].numpy()))
