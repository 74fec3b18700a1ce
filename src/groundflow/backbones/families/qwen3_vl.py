"""Qwen3-VL, with learned patch positions and DeepStack levels."""

from collections.abc import Sequence

from torch import Tensor
from transformers.vision_utils import get_vision_interpolation_indices_and_weights

from groundflow.backbones.families.qwen import QwenBackbone
from groundflow.backbones.families.qwen_processors import MERGE
from groundflow.backbones.families.qwen_video import video_run
from groundflow.backbones.grid import Pixels
from groundflow.backbones.prompt import Pieces


class Qwen3VL(QwenBackbone):
    def video_pieces(self, pairs: Sequence[Pixels], fps: float) -> Pieces:
        """A run for each pair of frames, after its time."""
        pieces: list[str | int] = []
        for number, pair in enumerate(pairs):
            pieces += [f"<{(2 * number + 0.5) / fps:.1f} seconds>", *video_run(self.processor, [pair])]
        return pieces

    def tower_indices(self, shapes: Tensor) -> dict[str, Tensor | int]:
        tower = self.tower
        indices, weights = get_vision_interpolation_indices_and_weights(
            shapes,
            tower.num_grid_per_side,
            tower.interpolation_mode,
            tower.interpolation_align_corners,
            MERGE,
        )
        return super().tower_indices(shapes) | {"interp_indices": indices, "interp_weights": weights}
