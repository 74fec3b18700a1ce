"""How the Qwen families resize a screenshot and frame a prompt."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from groundflow.backbones.grid import Grid
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt
from groundflow.backbones.sizes import fitted_size
from groundflow.errors import UserError

MERGE = 2


class QwenProcessor(Processor):
    axes = 3
    image_token = "<|image_pad|>"
    image_placeholder = "<|vision_start|><|image_pad|><|vision_end|>"
    chat_template = (
        "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
        f"{{{{ '{image_placeholder}' if part.type == 'image' else part.text }}}}"
        "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' }}"
    )
    end_of_turn_token = "<|im_end|>"
    answer_separator = "\n"
    patch: ClassVar[int]

    def __init__(self, folder: Path, max_pixels: int) -> None:
        super().__init__(folder, max_pixels)
        config = self.config
        found = config.vision_config.patch_size, config.vision_config.spatial_merge_size
        if found != (self.patch, MERGE):
            raise UserError(f"{folder}: {config.model_type} needs patch and merge {self.patch, MERGE}, not {found}.")
        if config.get_text_config().to_dict().get("use_sliding_window"):
            raise UserError(f"{folder}: sliding-window attention in the language model is not supported.")
        # Saved with a checkpoint, so that other tools resize as it was trained.
        size = self.image_processor.size
        self.image_processor.size = type(size)(shortest_edge=self.min_pixels, longest_edge=self.max_pixels)

    @property
    def cell(self) -> int:
        return self.patch * MERGE

    def _grid(self, width: int, height: int) -> Grid:
        resized = fitted_size((width, height), self.cell, self.max_pixels, self.min_pixels)
        cols, rows = (side // self.cell for side in resized)
        return Grid(rows, cols, rows, cols)

    def image_tokens(self, grid: Grid) -> Prompt:
        positions = np.indices((1, grid.rows, grid.cols)).reshape(3, -1)
        image = Prompt([self.image_id] * grid.tokens, positions, np.arange(grid.tokens))
        return self.text([self.token("<|vision_start|>")]).then(image).extend([self.token("<|vision_end|>")])

    def opening(self, system: str, grid: Grid) -> Prompt:
        turn: Pieces = [self.token("<|im_start|>"), f"system\n{system}", self.end_of_turn, "\n"]
        return self.text([*turn, *self.user_header()]).then(self.image_tokens(grid))

    def user_header(self) -> Pieces:
        return [self.token("<|im_start|>"), "user\n"]

    def assistant_header(self) -> Pieces:
        return [self.token("<|im_start|>"), "assistant"]


class Qwen2VLProcessor(QwenProcessor):
    patch = 14


class Qwen25VLProcessor(QwenProcessor):
    patch = 14
    coordinates = "resized-pixels"


class Qwen3VLProcessor(QwenProcessor):
    patch = 16

    @property
    def deepstack_levels(self) -> int:
        return len(self.config.vision_config.deepstack_visual_indexes)


class Qwen35Processor(QwenProcessor):
    patch = 16
    # An empty thought is how its chat template asks for an answer at once.
    chat_template = QwenProcessor.chat_template + "<think>{{ '\n' if enable_thinking else '\n\n</think>\n\n' }}"
