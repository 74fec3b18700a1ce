"""The weightless half of a backbone: the one resize, the tokenizer and the chat framing. It works without torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from PIL import Image
from transformers import AutoConfig, AutoImageProcessor, AutoTokenizer, ProcessorMixin

from groundflow.backbones.grid import Grid, Pixels
from groundflow.backbones.prompt import Pieces, Prompt, text_prompt
from groundflow.backbones.readable import processor_files
from groundflow.backbones.registry import family_of, pixel_budget
from groundflow.backbones.spelling import Spelling
from groundflow.backbones.support import check_supported
from groundflow.config.base import MIN_PIXELS
from groundflow.data.images import MAX_ASPECT_RATIO
from groundflow.errors import UserError

if TYPE_CHECKING:
    from groundflow.backbones.clips import Clip


class Shown(NamedTuple):
    """A screenshot, and the tokens that take the place of the chat template's placeholder for it."""

    pixels: Pixels
    tokens: Prompt


class Processor(ABC):
    coordinates: ClassVar[Literal["thousandths", "resized-pixels"]] = "thousandths"
    """The space in which the family was taught to write coordinates."""
    tiled: ClassVar[bool] = False
    axes: ClassVar[int]
    """How many coordinates a token's position has."""
    image_token: ClassVar[str]
    image_placeholder: ClassVar[str]
    """What a chat template writes for an image."""
    chat_template: ClassVar[str]
    """For a model that was saved without one."""
    end_of_turn_token: ClassVar[str]
    answer_separator: ClassVar[str]
    """What stands between the assistant's name and its answer."""

    def __init__(self, folder: Path, max_pixels: int) -> None:
        self.folder = folder
        self.min_pixels, self.max_pixels = MIN_PIXELS, max_pixels
        with processor_files(folder) as files:
            self.config = config = AutoConfig.from_pretrained(files, trust_remote_code=False)
            self.tokenizer = AutoTokenizer.from_pretrained(files, config=config, trust_remote_code=False)
            self.image_processor = AutoImageProcessor.from_pretrained(files, trust_remote_code=False)
            self.saved_chat_template = ProcessorMixin.get_processor_dict(files)[0].get("chat_template")
        self.spelling = Spelling(self.tokenizer)
        self.end_of_turn = self.token(self.end_of_turn_token)
        self.image_id = self.token(self.image_token)
        if self.image_id != config.image_token_id:
            raise UserError(
                f"{folder}: the tokenizer gives {self.image_token} the id {self.image_id}, "
                f"but config.json says {config.image_token_id}. Use the tokenizer that was saved with the model."
            )

    @cached_property
    def native(self) -> Any:
        """transformers' own processor, around the same tokenizer and image processor. It needs torch."""
        from transformers import AutoProcessor

        with processor_files(self.folder) as files:
            parts = {"tokenizer": self.tokenizer, "image_processor": self.image_processor}
            return AutoProcessor.from_pretrained(files, trust_remote_code=False, **parts)

    @property
    def hidden_size(self) -> int:
        return self.config.get_text_config().hidden_size

    @property
    def blocks(self) -> int:
        return self.config.get_text_config().num_hidden_layers

    @property
    def attention_heads(self) -> int:
        """The number of heads in all the language model's blocks together."""
        text = self.config.get_text_config()
        recurrent = (getattr(text, "layer_types", None) or []).count("linear_attention")
        return (self.blocks - recurrent) * text.num_attention_heads

    @property
    def deepstack_levels(self) -> int:
        return 0

    @property
    @abstractmethod
    def cell(self) -> int:
        """A token's side, in pixels of the resized image."""

    @property
    def patches_a_token(self) -> int:
        return (self.cell // self.config.vision_config.patch_size) ** 2

    @property
    def mask_cell(self) -> int:
        """A token's side, in pixels of a new decoder's mask."""
        return self.cell

    @abstractmethod
    def _grid(self, width: int, height: int) -> Grid: ...

    @abstractmethod
    def image_tokens(self, grid: Grid) -> Prompt:
        """The tokens of an image that `pixels` has resized."""

    @abstractmethod
    def opening(self, system: str, grid: Grid) -> Prompt:
        """The start of a Seg2Click prompt: the system turn, and the first user turn up to the end of its image."""

    @abstractmethod
    def user_header(self) -> Pieces:
        """Opens a later user turn."""

    @abstractmethod
    def assistant_header(self) -> Pieces: ...

    def grid(self, width: int, height: int) -> Grid:
        if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
            raise UserError(f"A {width} x {height} image has an aspect ratio over {MAX_ASPECT_RATIO}. Crop or pad it.")
        return self._grid(width, height)

    def resized_size(self, grid: Grid) -> tuple[int, int]:
        return grid.cols * self.cell, grid.rows * self.cell

    def pixels(self, image: Image.Image) -> Pixels:
        import torch  # Late, as the CPU stages look at no pixels.

        grid = self.grid(*image.size)
        resized = image.resize(self.resized_size(grid), Image.Resampling.BICUBIC)
        return Pixels(torch.from_numpy(np.array(resized)), grid)

    def frames(self, clip: Clip, max_pixels: int) -> list[Pixels]:
        """Each frame, resized within this budget."""
        per_frame = copy(self)
        per_frame.max_pixels = max_pixels
        return [per_frame.pixels(Image.fromarray(frame)) for frame in clip.frames.permute(0, 2, 3, 1).cpu().numpy()]

    def show(self, image: Image.Image, *, crop: bool = False) -> Shown:
        """As the model's own processor would show it, within the pixel budget. A `crop` gets no spare tiles."""
        pixels = self.pixels(image)
        return Shown(pixels, self.image_tokens(pixels.grid))

    def shown_size(self, width: int, height: int) -> tuple[int, int]:
        """The size to which `show` resizes a screenshot."""
        return self.resized_size(self.grid(width, height))

    def text(self, pieces: Pieces) -> Prompt:
        return text_prompt(self.encode(pieces), self.axes)

    def token(self, name: str) -> int:
        token_id = self.tokenizer.backend_tokenizer.token_to_id(name)
        if token_id is None:
            raise UserError(f"{self.folder}: the tokenizer has no token {name}. Use the one saved with the model.")
        return token_id

    def encode(self, pieces: Pieces) -> list[int]:
        return self.spelling.encode(pieces)

    def save(self, folder: Path) -> None:
        self.native.save_pretrained(folder)


def load_processor(folder: str | Path, *, max_pixels: int | None = None) -> Processor:
    folder = Path(folder)
    check_supported(folder)
    return resolve_name(family_of(folder).processor)(folder, pixel_budget(folder, max_pixels))
