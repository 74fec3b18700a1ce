"""The supported families, by `model_type` in config.json. Planning reads this, so it imports no family."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from groundflow.errors import UserError


class Family(NamedTuple):
    module: str
    backbone_class: str
    max_pixels: int
    """The default pixel budget of a screenshot."""


QWEN_PIXELS = 5_720_064
FOUR_TILES = 4 * 512 * 512
FAMILIES = {
    "qwen2_vl": Family("groundflow.backbones.families.qwen2_vl", "Qwen2VL", QWEN_PIXELS),
    "qwen2_5_vl": Family("groundflow.backbones.families.qwen2_5_vl", "Qwen25VL", QWEN_PIXELS),
    "qwen3_vl": Family("groundflow.backbones.families.qwen3_vl", "Qwen3VL", QWEN_PIXELS),
    "qwen3_5": Family("groundflow.backbones.families.qwen3_5", "Qwen35", QWEN_PIXELS),
    "idefics3": Family("groundflow.backbones.families.smolvlm", "SmolVLM", FOUR_TILES),
    "smolvlm": Family("groundflow.backbones.families.smolvlm", "SmolVLM", FOUR_TILES),
}
RECORDED_BUDGET = "groundflow_max_pixels"
"""The key in config.json under which a trained model keeps the pixel budget that it was trained with."""


def model_config(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{folder} is not a model folder: its config.json cannot be read: {error}") from error


def family_of(folder: Path) -> Family:
    if (model_type := model_config(folder).get("model_type")) not in FAMILIES:
        raise UserError(f"{folder}: model type {model_type!r} is not supported. These are: {', '.join(FAMILIES)}.")
    return FAMILIES[model_type]


def pixel_budget(folder: Path, max_pixels: int | None) -> int:
    """The setting, or else what the model was trained with, or else its family's default."""
    return max_pixels or model_config(folder).get(RECORDED_BUDGET) or family_of(folder).max_pixels
