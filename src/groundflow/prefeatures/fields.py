"""From a backbone's outputs to the tensors of an entry, and back."""

from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from groundflow.backbones.grid import Grid, Vision
from groundflow.prefeatures.schema import Entry, grid_positions
from groundflow.seg2click.dialogue import Dialogue

Fields = dict[str, Tensor]


def describe(screenshot: str, size: tuple[int, int], grid: Grid, features: Fields) -> tuple[Entry, Fields]:
    """An entry as it is stored. Its geometry stays FP32, as BF16 cannot hold a pixel position."""
    geometry = {
        "frame_indices": torch.arange(grid.frames),
        "transforms": torch.from_numpy(grid.transforms(*size)),
        "positions": torch.from_numpy(grid_positions(grid)),
    }
    stored = {name: tensor.to("cpu", torch.bfloat16, copy=True) for name, tensor in features.items()}
    return Entry(screenshot, astuple(grid), grid.frames), stored | geometry


def vision_fields(vision: Vision) -> Fields:
    return {"features": vision.features} | {f"deepstack.{n}": level for n, level in enumerate(vision.deepstack)}


def stored_vision(fields: Fields) -> Vision:
    levels = sum(name.startswith("deepstack.") for name in fields)
    return Vision(fields["features"], tuple(fields[f"deepstack.{n}"] for n in range(levels)))


def final_fields(image: Tensor, queries: Tensor, attention: Tensor | None = None) -> Fields:
    return {"features": image, "queries": queries} | ({} if attention is None else {"attention": attention})


def stored_final(fields: Fields) -> tuple[Tensor, ...]:
    return tuple(fields[name] for name in ("features", "queries", "attention") if name in fields)


def block_fields(states: Tensor, dialogue: Dialogue) -> Fields:
    return {"features": dialogue.read(states)[0], "text": states[_text_places(dialogue)]}


def states_entering_block(fields: Fields, dialogue: Dialogue) -> Tensor:
    order = np.concatenate([dialogue.prompt.image_slots, _text_places(dialogue).numpy()]).argsort()
    return torch.cat([fields["features"], fields["text"]])[order]


def _text_places(dialogue: Dialogue) -> Tensor:
    return torch.from_numpy(np.delete(np.arange(len(dialogue.prompt)), dialogue.prompt.image_slots))
