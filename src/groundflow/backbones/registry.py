"""The supported families, by `model_type` in config.json. Planning reads this, so it imports no family."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from groundflow.backbones.folders import model_files, read_json
from groundflow.config.base import MIN_PIXELS
from groundflow.errors import UserError


class Family(NamedTuple):
    backbone: str
    """Its class, as `module:name`."""
    processor: str
    max_pixels: int
    """The default pixel budget of a mask model's screenshot."""
    own_pixels: Callable[[dict[str, Any]], tuple[int, int]]
    """The fewest and the most pixels that a model's own image processor shows it, from that processor's settings."""


def _by_area(saved: dict[str, Any]) -> tuple[int, int]:
    """Where nothing is saved, the defaults are transformers'."""
    size = saved.get("size") or {}
    fewest = saved.get("min_pixels") or size.get("shortest_edge") or size.get("min_pixels") or MIN_PIXELS
    return fewest, saved.get("max_pixels") or size.get("longest_edge") or size.get("max_pixels") or 1280 * 28 * 28


def _by_side(saved: dict[str, Any]) -> tuple[int, int]:
    return MIN_PIXELS, (saved.get("size") or {}).get("longest_edge", 4 * 364) ** 2


QWEN_PIXELS = 5_720_064
FOUR_TILES = 4 * 512 * 512
_IN = "groundflow.backbones.families"
_SMOLVLM = Family(f"{_IN}.smolvlm:SmolVLM", f"{_IN}.smolvlm_processor:SmolVLMProcessor", FOUR_TILES, _by_side)
FAMILIES = {
    "qwen2_vl": Family(f"{_IN}.qwen2_vl:Qwen2VL", f"{_IN}.qwen_processors:Qwen2VLProcessor", QWEN_PIXELS, _by_area),
    "qwen2_5_vl": Family(
        f"{_IN}.qwen2_5_vl:Qwen25VL", f"{_IN}.qwen_processors:Qwen25VLProcessor", QWEN_PIXELS, _by_area
    ),
    "qwen3_vl": Family(f"{_IN}.qwen3_vl:Qwen3VL", f"{_IN}.qwen_processors:Qwen3VLProcessor", QWEN_PIXELS, _by_area),
    "qwen3_5": Family(f"{_IN}.qwen3_5:Qwen35", f"{_IN}.qwen_processors:Qwen35Processor", QWEN_PIXELS, _by_area),
    "idefics3": _SMOLVLM,
    "smolvlm": _SMOLVLM,
}
PROCESSOR_CONFIGS = ("processor_config.json", "preprocessor_config.json")
RENAMED_CLASSES = {"Qwen2_5_VLImageProcessor": "Qwen2VLImageProcessor"}
"""Classes that fine-tunes still name, and that transformers has dropped for an equal one."""
RENAMED_WEIGHTS = {r"^visual\.": "model.visual.", r"^model\.(?=layers|embed_tokens|norm)": "model.language_model."}
"""From the names in an adapter that transformers 4 trained, to today's."""
RECORDED_BUDGET = "groundflow_max_pixels"
"""The key in config.json under which a trained model keeps the pixel budget that it was trained with."""


def model_config(folder: Path) -> dict[str, Any]:
    return read_json(model_files(folder).get("config.json", folder / "config.json"))


def is_florence(folder: Path) -> bool:
    """It is no backbone: it only writes, and its input has one size."""
    return model_config(folder).get("model_type") == "florence2"


def family_of(folder: Path) -> Family:
    if (model_type := model_config(folder).get("model_type")) not in FAMILIES:
        raise UserError(f"{folder}: model type {model_type!r} is not supported. Use one of: {', '.join(FAMILIES)}.")
    return FAMILIES[model_type]


def pixel_budget(folder: Path, max_pixels: int | None) -> int:
    """The setting, or else what the model was trained with, or else its family's default."""
    return max_pixels or model_config(folder).get(RECORDED_BUDGET) or family_of(folder).max_pixels


def own_pixel_range(folder: Path, min_pixels: int | None, max_pixels: int | None) -> tuple[int, int]:
    """For a model that writes text: the settings, or else what it was trained with, or else its processor's."""
    files = model_files(folder)
    whole, images = (read_json(files[name]) if name in files else {} for name in PROCESSOR_CONFIGS)
    fewest, most = family_of(folder).own_pixels(whole.get("image_processor") or images)
    return min_pixels or fewest, max_pixels or model_config(folder).get(RECORDED_BUDGET) or most
