"""What a shard holds: tensors named `<entry>/<field>`, and one header that describes the entries."""

import hashlib

import msgspec
import numpy as np
from numpy.typing import NDArray

from groundflow.backbones.grid import Grid
from groundflow.config.training import Cut
from groundflow.seg2click.dialogue import Dialogue

SCHEMA_VERSION = 1
HEADER_KEY = "groundflow"
VISION = "vision"
FINAL = "final"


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
    prompt, instructions = dialogue.prompt, [(each.start, each.stop) for each in dialogue.instructions]
    decisive = [screenshot, prompt.trunk, prompt.branches, dialogue.queries, *instructions]
    return hashlib.sha256(msgspec.json.encode(decisive)).hexdigest()


def grid_positions(grid: Grid) -> NDArray[np.int64]:
    """[tokens, 2]: each token's row and column."""
    return np.column_stack(np.divmod(np.arange(grid.tokens), grid.cols))
