"""SmolVLM and SmolVLM2. A screenshot is cut into tiles, whose tokens are stitched into one grid."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.clips import Clip
from groundflow.backbones.families.smolvlm_processor import slotted
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.prompt import Pieces, Prompt


class SmolVLM(Backbone):
    @property
    def text_model(self) -> Any:
        return self.model.model.text_model

    @property
    def vision_modules(self) -> list[nn.Module]:
        return [self.model.model.vision_model, self.model.model.connector]

    @property
    def vision_blocks(self) -> nn.ModuleList:
        return self.model.model.vision_model.encoder.layers

    def vision(self, screenshots: Sequence[Pixels]) -> list[Vision]:
        tower, connector = self.vision_modules
        tiles = torch.cat([self._tiles(shot) for shot in screenshots])
        features = connector(tower(pixel_values=tiles).last_hidden_state).flatten(0, 1)
        by_screenshot = features.split([shot.grid.tokens for shot in screenshots])
        return [
            Vision(by_tile[to_device(shot.grid.stitch_order(), self.device)])
            for shot, by_tile in zip(screenshots, by_screenshot, strict=True)
        ]

    def clip_inputs(self, before: Pieces, clip: Clip) -> tuple[Prompt, list[Pixels]]:
        """One tile a frame, each after its time."""
        from num2words import num2words  # Late, as it loads every language that it knows.

        processor = self.processor
        frames = processor.frames(clip, max_pixels=1)
        count, duration = num2words(len(frames)), timedelta(seconds=int(len(frames) / clip.fps))
        pieces = [
            *before,
            f" You are provided the following series of {count} frames from a {duration} [H:MM:SS] video.\n",
        ]
        for number, frame in enumerate(frames):
            minutes, seconds = divmod(int(number / clip.fps), 60)
            pieces += [f"\nFrame from {minutes:02d}:{seconds:02d}:", *processor.image_tokens(frame.grid).trunk]
        # Before a word, the tokenizer keeps two line breaks apart.
        return slotted(processor, [*pieces, *processor.encode(["\n"]) * 2]), frames

    def _tiles(self, screenshot: Pixels) -> Tensor:
        rows, cols = screenshot.grid.frame_layout
        pixels = self.normalised(screenshot.rgb).unflatten(1, (cols, -1)).unflatten(0, (rows, -1))
        return pixels.permute(0, 2, 4, 1, 3).flatten(0, 1)
