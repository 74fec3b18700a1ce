"""SmolVLM and SmolVLM2. A screenshot is cut into tiles, whose tokens are stitched into one grid."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from groundflow.backbones.base import Backbone
from groundflow.backbones.grid import Grid, Pixels, Vision
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt, text_prompt

# The vocabulary names tiles up to <row_6_col_6>.
MAX_TILES_A_SIDE = 6


class SmolVLMProcessor(Processor):
    tiled = True
    image_token = "<image>"
    end_of_turn_token = "<end_of_utterance>"
    answer_separator = ""

    @property
    def tile(self) -> int:
        return self.config.vision_config.image_size

    @property
    def cell(self) -> int:
        return self.config.vision_config.patch_size * self.config.scale_factor

    @property
    def mask_cell(self) -> int:
        # Its cells are so large that a mask at full resolution would cost more than the rest of the decoder.
        return self.config.vision_config.patch_size

    def _grid(self, width: int, height: int) -> Grid:
        """The fewest tiles that shrink the screenshot as little as the budget allows."""
        budget = max(1, self.max_pixels // self.tile**2)
        layouts = [(r, c) for r, c in product(range(1, MAX_TILES_A_SIDE + 1), repeat=2) if r * c <= budget]
        rows, cols = max(
            layouts, key=lambda rc: (min(1, rc[0] * self.tile / height, rc[1] * self.tile / width), -rc[0] * rc[1])
        )
        side = self.tile // self.cell
        return Grid(rows * side, cols * side, side, side)

    def opening(self, system: str | None, grid: Grid | None) -> Prompt:
        pieces: list[str | int] = [self.token("<|im_start|>")]
        if system is not None:
            pieces += [f"System: {system}", self.end_of_turn, "\n"]
        if grid is None:
            return text_prompt(self.encode([*pieces, *self.user_header()]), axes=1)
        prompt = text_prompt(self.encode([*pieces, "User:", *self._image(grid)]), axes=1)
        slots = np.flatnonzero(np.array(prompt.trunk) == self.image_id)
        return replace(prompt, image_slots=slots[grid.stitch_order()])

    def _image(self, grid: Grid) -> Pieces:
        fence, frame = self.token("<fake_token_around_image>"), [self.image_id] * grid.frame_tokens
        if grid.frames == 1:
            return [fence, self.token("<global-img>"), *frame, fence]
        rows, cols = grid.frame_layout
        pieces: list[str | int] = []
        for row in range(1, rows + 1):
            for col in range(1, cols + 1):
                pieces += [fence, self.token(f"<row_{row}_col_{col}>"), *frame]
            pieces.append("\n")
        return [*pieces, "\n", fence]

    def user_header(self) -> Pieces:
        return ["User: "]

    def assistant_header(self) -> Pieces:
        return ["Assistant:"]


class SmolVLM(Backbone):
    processor_class = SmolVLMProcessor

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

    def _tiles(self, screenshot: Pixels) -> Tensor:
        rows, cols = screenshot.grid.frame_layout
        pixels = self.normalised(screenshot.rgb).unflatten(1, (cols, -1)).unflatten(0, (rows, -1))
        return pixels.permute(0, 2, 4, 1, 3).flatten(0, 1)
