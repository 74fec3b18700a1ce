"""What the four Qwen families share: one resized image, cut into patches, and three-axis positions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers import vision_utils
from transformers.utils import is_flash_attn_2_available

from groundflow.backbones.base import Backbone
from groundflow.backbones.clips import Clip
from groundflow.backbones.families.qwen_video import frame_pairs, video_prompt, video_run
from groundflow.backbones.grid import Grid, Pixels, Vision
from groundflow.backbones.packing.attention import FRAMES, FrameLengths
from groundflow.backbones.packing.forest import to_device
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

    def __init__(self, folder: Path, config: Any, native: Any, max_pixels: int) -> None:
        super().__init__(folder, config, native, max_pixels)
        found = config.vision_config.patch_size, config.vision_config.spatial_merge_size
        if found != (self.patch, MERGE):
            raise UserError(f"{folder}: {config.model_type} needs patch and merge {self.patch, MERGE}, not {found}.")
        if config.get_text_config().to_dict().get("use_sliding_window"):
            raise UserError(f"{folder}: sliding-window attention in the language model is not supported.")
        # Saved with a checkpoint, so that other tools resize as it was trained.
        size = self.native.image_processor.size
        self.native.image_processor.size = type(size)(shortest_edge=self.min_pixels, longest_edge=self.max_pixels)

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


class PatchProduct(nn.Module):
    """The patch embedding's convolution has one output a patch, so it is a matrix product, and far faster as one."""

    def __init__(self, proj: nn.Conv3d) -> None:
        super().__init__()
        self.proj = proj

    def forward(self, patches: Tensor) -> Tensor:
        weight = self.proj.weight.flatten(1)
        return nn.functional.linear(patches.to(weight.dtype), weight, self.proj.bias)


class QwenBackbone(Backbone):
    def __init__(self, model: Any, processor: Processor) -> None:
        super().__init__(model, processor)
        self.tower.patch_embed = PatchProduct(self.tower.patch_embed.proj)
        self.flash_attn = model.device.type == "cuda" and self.dtype == torch.bfloat16 and is_flash_attn_2_available()
        self.tower.config._attn_implementation = "flash_attention_2" if self.flash_attn else FRAMES

    @property
    def tower(self) -> Any:
        return self.model.model.visual

    @property
    def text_model(self) -> Any:
        return self.model.model.language_model

    @property
    def vision_modules(self) -> list[nn.Module]:
        return [self.tower]

    @property
    def vision_blocks(self) -> nn.ModuleList:
        return self.tower.blocks

    def kernels(self) -> dict[str, str]:
        return super().kernels() | ({"vision attention": "flash-attn"} if self.flash_attn else {})

    def missing_kernels(self) -> list[str]:
        return [] if self.flash_attn else ["flash-attn"]

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        # For the rotary embedding, which is applied in FP32 within it.
        return super().fusible_steps() + [(block.attn, "forward") for block in self.tower.blocks]

    def vision(self, screenshots: Sequence[Pixels]) -> list[Vision]:
        shapes = torch.tensor([[1, shot.grid.rows * MERGE, shot.grid.cols * MERGE] for shot in screenshots])
        patches = torch.cat([self._patches(shot) for shot in screenshots])
        # Worked out on the host and passed in: the tower would wait for the device to do the same.
        indices = {
            name: to_device(value, self.device, value.dtype) if isinstance(value, Tensor) else value
            for name, value in self.tower_indices(shapes).items()
        }
        output = self.tower(patches, grid_thw=shapes, frames=FrameLengths(shapes.prod(1).tolist()), **indices)
        tokens = [shot.grid.tokens for shot in screenshots]
        levels = [output.pooler_output, *output.get("deepstack_features", [])]
        split = zip(*(level.split(tokens) for level in levels), strict=True)
        return [Vision(features, tuple(deepstack)) for features, *deepstack in split]

    def clip_inputs(self, before: Pieces, clip: Clip) -> tuple[Prompt, list[Pixels]]:
        pairs = frame_pairs(self.processor, clip)
        return video_prompt(self, [*before, *self.video_pieces(pairs, clip.fps)], pairs, clip.fps), pairs

    def video_pieces(self, pairs: Sequence[Pixels], fps: float) -> Pieces:
        """One run of tokens."""
        return video_run(self.processor, pairs)

    def tower_indices(self, shapes: Tensor) -> dict[str, Tensor | int]:
        return {
            "position_ids": vision_utils.get_vision_position_ids(shapes, MERGE),
            "cu_seqlens": vision_utils.get_vision_cu_seqlens(shapes),
            "max_seqlen": int(shapes.prod(1).max()),
        }

    def _patches(self, screenshot: Pixels) -> Tensor:
        """One row a patch, a token's four together. A still image fills each of a patch's time steps."""
        grid, config = screenshot.grid, self.tower.config
        side = config.patch_size
        pixels = self.normalised(screenshot.rgb).view(-1, grid.rows, MERGE, side, grid.cols, MERGE, side, 3)
        ordered = pixels.permute(1, 4, 2, 5, 7, 0, 3, 6).expand(*[-1] * 5, config.temporal_patch_size, -1, -1)
        return ordered.reshape(grid.tokens * MERGE**2, -1)
