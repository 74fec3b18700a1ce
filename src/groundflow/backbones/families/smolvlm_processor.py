"""How SmolVLM and SmolVLM2 cut a screenshot into tiles and frame a prompt."""

from dataclasses import replace
from itertools import product
from math import ceil, isqrt

import numpy as np
from PIL import Image

from groundflow.backbones.grid import Grid, Pixels
from groundflow.backbones.processor import Processor, Shown
from groundflow.backbones.prompt import Pieces, Prompt
from groundflow.backbones.registry import RECORDED_BUDGET

# The vocabulary names tiles up to <row_6_col_6>.
MAX_TILES_A_SIDE = 6


class SmolVLMProcessor(Processor):
    tiled = True
    axes = 1
    image_token = image_placeholder = "<image>"
    chat_template = (
        "<|im_start|>{% for turn in messages %}{{ turn.role | capitalize }}:"
        "{{ '' if turn.content[0].type == 'image' else ' ' }}{% for part in turn.content %}"
        "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %}<end_of_utterance>\n{% endfor %}Assistant:"
    )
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

    def opening(self, system: str, grid: Grid) -> Prompt:
        turns: Pieces = [self.token("<|im_start|>"), f"System: {system}", self.end_of_turn, "\nUser:"]
        return self.text(turns).then(self.image_tokens(grid))

    def image_tokens(self, grid: Grid) -> Prompt:
        fence = self.token("<fake_token_around_image>")
        pieces = self._whole(grid) if grid.frames == 1 else [*self._tiles(*grid.frame_layout, grid), fence]
        prompt = slotted(self, pieces)
        return replace(prompt, image_slots=prompt.image_slots[grid.stitch_order()])

    def show(self, image: Image.Image, *, crop: bool = False) -> Shown:
        """Its own processor scales every image to one length, and adds the whole image after the tiles."""
        if self._trained_here or (crop and max(image.size) <= self.tile):
            return super().show(image)
        cut = self.image_processor(
            image,
            size=self._own_size(ceil(max(image.size) / self.tile) if crop else MAX_TILES_A_SIDE),
            do_rescale=False,
            do_normalize=False,
            return_row_col_info=True,
            return_tensors="pt",
        )
        tiles, side = cut.pixel_values[0].byte(), self.tile // self.cell
        column = Grid(len(tiles) * side, side, side, side)
        pieces = [*self._tiles(int(cut.rows[0][0]), int(cut.cols[0][0]), column), *self._whole(column)]
        return Shown(Pixels(tiles.permute(0, 2, 3, 1).flatten(0, 1), column), slotted(self, pieces))

    def shown_size(self, width: int, height: int) -> tuple[int, int]:
        if self._trained_here:
            return super().shown_size(width, height)
        _, rows, cols = self.image_processor.get_number_of_image_patches(height, width, {"size": self._own_size()})
        return max(1, cols) * self.tile, max(1, rows) * self.tile

    @property
    def _trained_here(self) -> bool:
        """A model that groundflow trained expects the tiles that `pixels` makes."""
        return hasattr(self.config, RECORDED_BUDGET)

    def _own_size(self, most_tiles: int = MAX_TILES_A_SIDE) -> dict[str, int]:
        return {
            "longest_edge": self.tile * min(max(1, isqrt(self.max_pixels) // self.tile), most_tiles, MAX_TILES_A_SIDE)
        }

    def _whole(self, grid: Grid) -> Pieces:
        fence = self.token("<fake_token_around_image>")
        return [fence, self.token("<global-img>"), *[self.image_id] * grid.frame_tokens, fence]

    def _tiles(self, rows: int, cols: int, grid: Grid) -> Pieces:
        fence, frame = self.token("<fake_token_around_image>"), [self.image_id] * grid.frame_tokens
        pieces: list[str | int] = []
        for row in range(1, rows + 1):
            for col in range(1, cols + 1):
                pieces += [fence, self.token(f"<row_{row}_col_{col}>"), *frame]
            pieces.append("\n\n" if row == rows else "\n")
        return pieces

    def user_header(self) -> Pieces:
        return ["User: "]

    def assistant_header(self) -> Pieces:
        return ["Assistant:"]


def slotted(processor: Processor, pieces: Pieces) -> Prompt:
    prompt = processor.text(pieces)
    return replace(prompt, image_slots=np.flatnonzero(np.array(prompt.trunk) == processor.image_id))
