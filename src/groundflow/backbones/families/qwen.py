"""What the four Qwen families share: one resized image, cut into patches, and three-axis positions."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import vision_utils
from transformers.utils import is_flash_attn_2_available

from groundflow.backbones.base import Backbone
from groundflow.backbones.clips import Clip
from groundflow.backbones.families.qwen_attention import TowerAttention
from groundflow.backbones.families.qwen_processors import MERGE
from groundflow.backbones.families.qwen_video import frame_pairs, video_prompt, video_run
from groundflow.backbones.grid import Pixels, Vision
from groundflow.backbones.packing.attention import FRAMES, FrameLengths
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.processor import Processor
from groundflow.backbones.prompt import Pieces, Prompt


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
        for block in self.tower.blocks:
            block.attn = TowerAttention(block.attn)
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
        return super().fusible_steps() + [(block.attn, "rotate") for block in self.tower.blocks]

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
