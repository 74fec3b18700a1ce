"""A video clip in each family's own form. Its frames pass through the vision stage as screenshots do."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from math import isfinite

import numpy as np
import torch
from num2words import num2words
from PIL import Image
from torch import Tensor

from groundflow.backbones.base import Backbone
from groundflow.backbones.families.qwen import MERGE, MIN_PIXELS, QwenBackbone
from groundflow.backbones.families.qwen3_vl import Qwen3VL
from groundflow.backbones.families.smolvlm import SmolVLM
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Prompt, text_prompt
from groundflow.errors import UserError

VIDEO_TOKEN_TYPE = 2


@dataclass(frozen=True, eq=False)
class Clip:
    frames: Tensor
    """uint8 [time, 3, height, width]. The count is even, as Qwen reads frames in pairs."""
    fps: float

    def __post_init__(self) -> None:
        shape, dtype = list(self.frames.shape), self.frames.dtype
        if dtype != torch.uint8 or len(shape) != 4 or shape[1] != 3 or 0 in shape or shape[0] % 2:
            raise UserError(f"A clip is uint8 [an even count of frames, 3, height, width], not {dtype} {shape}.")
        if not (isfinite(self.fps) and self.fps > 0):
            raise UserError(f"A clip's frame rate must be positive, not {self.fps}.")

    @property
    def size(self) -> tuple[int, int]:
        return self.frames.shape[3], self.frames.shape[2]


def clip_inputs(backbone: Backbone, clip: Clip) -> tuple[Prompt, list[Pixels]]:
    """The first user turn up to the end of the clip, and the parts whose joined features fill its slots."""
    for kind in type(backbone).__mro__:
        if kind in FORMS:
            return FORMS[kind](backbone, clip)
    raise UserError(f"{backbone.processor.folder}: this family takes screenshots, but no video.")


def joined(parts: Sequence[Vision]) -> Vision:
    levels = zip(*(part.deepstack for part in parts), strict=True)
    return Vision(torch.cat([part.features for part in parts]), tuple(torch.cat(level) for level in levels))


def _resized(processor: Processor, clip: Clip, max_pixels: int) -> list[Pixels]:
    per_frame = copy(processor)
    per_frame.max_pixels = max_pixels
    return [per_frame.pixels(Image.fromarray(frame)) for frame in clip.frames.permute(0, 2, 3, 1).cpu().numpy()]


def _smolvlm(backbone: Backbone, clip: Clip) -> tuple[Prompt, list[Pixels]]:
    """One tile a frame, each after its time."""
    processor = backbone.processor
    frames = _resized(processor, clip, max_pixels=1)
    fence = processor.token("<fake_token_around_image>")
    duration = timedelta(seconds=int(len(frames) / clip.fps))
    intro = (
        f"You are provided the following series of {num2words(len(frames))} frames from a {duration} [H:MM:SS] video.\n"
    )
    pieces = [processor.token("<|im_start|>"), *processor.user_header(), intro]
    for number, frame in enumerate(frames):
        minutes, seconds = divmod(int(number / clip.fps), 60)
        pieces += [f"\nFrame from {minutes:02d}:{seconds:02d}:", fence, processor.token("<global-img>")]
        pieces += [*[processor.image_id] * frame.grid.tokens, fence]
    # Before a word, the tokenizer keeps two line breaks apart.
    ids = processor.encode(pieces) + processor.encode(["\n"]) * 2
    return replace(text_prompt(ids, axes=1), image_slots=np.flatnonzero(np.array(ids) == processor.image_id)), frames


def _qwen2(backbone: Backbone, clip: Clip) -> tuple[Prompt, list[Pixels]]:
    """One run of tokens, whose positions tell the time."""
    pairs = _frame_pairs(backbone.processor, clip)
    return _qwen_prompt(backbone, clip, pairs, _video_run(backbone.processor, pairs)), pairs


def _qwen3(backbone: Backbone, clip: Clip) -> tuple[Prompt, list[Pixels]]:
    """A run for each pair of frames, after its time."""
    pairs = _frame_pairs(backbone.processor, clip)
    pieces: list[str | int] = []
    for number, pair in enumerate(pairs):
        pieces += [f"<{(2 * number + 0.5) / clip.fps:.1f} seconds>", *_video_run(backbone.processor, [pair])]
    return _qwen_prompt(backbone, clip, pairs, pieces), pairs


def _frame_pairs(processor: Processor, clip: Clip) -> list[Pixels]:
    """The pairs share the pixel budget, so that a clip takes no more tokens than a screenshot."""
    frames = _resized(processor, clip, max(2 * processor.max_pixels // len(clip.frames), MIN_PIXELS))
    return [Pixels(torch.stack([a.rgb, b.rgb]), a.grid) for a, b in zip(frames[::2], frames[1::2], strict=True)]


def _video_run(processor: Processor, pairs: Sequence[Pixels]) -> list[int]:
    slots = [processor.config.video_token_id] * sum(pair.grid.tokens for pair in pairs)
    return [processor.token("<|vision_start|>"), *slots, processor.token("<|vision_end|>")]


def _qwen_prompt(backbone: Backbone, clip: Clip, pairs: Sequence[Pixels], video: Sequence[str | int]) -> Prompt:
    processor, grid = backbone.processor, pairs[0].grid
    ids = torch.tensor([processor.encode([*processor.user_header(), *video])])
    is_video = ids == processor.config.video_token_id
    positions, _ = backbone.model.model.get_rope_index(
        ids,
        is_video * VIDEO_TOKEN_TYPE,
        video_grid_thw=torch.tensor([[len(pairs), grid.rows * MERGE, grid.cols * MERGE]]),
        second_per_grid_ts=torch.tensor([2 / clip.fps]),
    )
    return Prompt(ids[0].tolist(), positions[:, 0].numpy(), np.flatnonzero(is_video[0].numpy()))


FORMS: dict[type, Callable[[Backbone, Clip], tuple[Prompt, list[Pixels]]]] = {
    SmolVLM: _smolvlm,
    QwenBackbone: _qwen2,
    Qwen3VL: _qwen3,
}
