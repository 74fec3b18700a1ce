"""What a shard holds: tensors named `<entry>/<field>`, and one header that describes the entries."""

import hashlib
from dataclasses import astuple

import msgspec
import numpy as np
import torch
from torch import Tensor

from groundflow.backbones.grid import Grid, Vision
from groundflow.config.training import Cut
from groundflow.seg2click.dialogue import Dialogue

SCHEMA_VERSION = 1
HEADER_KEY = "groundflow"
VISION = "vision"
FINAL = "final"

Fields = dict[str, Tensor]


class Entry(msgspec.Struct, frozen=True):
    screenshot: str
    """Its sha256."""
    grid: tuple[int, int, int, int]
    """Rows and columns of the whole grid, then of a frame."""
    frames: int


class Header(msgspec.Struct, frozen=True):
    version: int
    block: str
    entries: dict[str, Entry]


def language_block(cut: Cut) -> str:
    return FINAL if cut == "all" else f"block-{cut}"


def language_id(screenshot: str, dialogue: Dialogue) -> str:
    """Everything that decides a record's language states, beside the model and the cut."""
    prompt = dialogue.prompt
    return hashlib.sha256(
        msgspec.json.encode([screenshot, prompt.trunk, prompt.branches, dialogue.queries])
    ).hexdigest()


def describe(screenshot: str, size: tuple[int, int], grid: Grid, features: Fields) -> tuple[Entry, Fields]:
    """An entry as it is stored. Its geometry stays FP32, as BF16 cannot hold a pixel position."""
    geometry = {
        "frame_indices": torch.arange(grid.frames),
        "transforms": torch.from_numpy(grid.transforms(*size)),
        "positions": grid_positions(grid),
    }
    stored = {name: tensor.to("cpu", torch.bfloat16, copy=True) for name, tensor in features.items()}
    return Entry(screenshot, astuple(grid), grid.frames), stored | geometry


def grid_positions(grid: Grid) -> Tensor:
    """[tokens, 2]: each token's row and column."""
    return torch.cartesian_prod(torch.arange(grid.rows), torch.arange(grid.cols))


def vision_fields(vision: Vision) -> Fields:
    return {"features": vision.features} | {f"deepstack.{n}": level for n, level in enumerate(vision.deepstack)}


def stored_vision(fields: Fields) -> Vision:
    levels = sum(name.startswith("deepstack.") for name in fields)
    return Vision(fields["features"], tuple(fields[f"deepstack.{n}"] for n in range(levels)))


def language_fields(states: Tensor, dialogue: Dialogue, cut: Cut) -> Fields:
    """`features` is always the image's part. Beside it go the final queries, or at a block the whole text."""
    image, queries = dialogue.read(states)
    if cut == "all":
        return {"features": image, "queries": queries}
    return {"features": image, "text": states[_text_places(dialogue)]}


def states_entering_block(fields: Fields, dialogue: Dialogue) -> Tensor:
    order = np.concatenate([dialogue.prompt.image_slots, _text_places(dialogue).numpy()]).argsort()
    return torch.cat([fields["features"], fields["text"]])[order]


def _text_places(dialogue: Dialogue) -> Tensor:
    return torch.from_numpy(np.delete(np.arange(len(dialogue.prompt)), dialogue.prompt.image_slots))
