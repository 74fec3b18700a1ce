"""The weightless half of a backbone: the one resize, the tokenizer and the chat framing."""

from abc import ABC, abstractmethod
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from transformers import AutoProcessor

from groundflow.backbones.grid import Grid, Pixels
from groundflow.backbones.prompt import Pieces, Prompt
from groundflow.data.images import MAX_ASPECT_RATIO
from groundflow.errors import UserError


def plain_tokenizer(tokenizer: Any) -> Tokenizer:
    """A copy without the added tokens, which therefore cannot turn a user's text into one of them."""
    whole = tokenizer.backend_tokenizer
    plain = Tokenizer(whole.model)
    plain.normalizer, plain.pre_tokenizer, plain.decoder = whole.normalizer, whole.pre_tokenizer, whole.decoder
    return plain


class Processor(ABC):
    coordinates: ClassVar[Literal["thousandths", "resized-pixels"]] = "thousandths"
    """The space in which the family was taught to write coordinates."""
    tiled: ClassVar[bool] = False
    image_token: ClassVar[str]
    end_of_turn_token: ClassVar[str]
    answer_separator: ClassVar[str]
    """What stands between the assistant's name and its answer."""

    def __init__(self, folder: Path, config: Any, max_pixels: int) -> None:
        self.folder = folder
        self.config = config
        self.max_pixels = max_pixels
        self.native = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        self.tokenizer = self.native.tokenizer
        self._plain_tokenizer = plain_tokenizer(self.tokenizer)
        self.end_of_turn = self.token(self.end_of_turn_token)
        self.image_id = self.token(self.image_token)
        if self.image_id != config.image_token_id:
            raise UserError(
                f"{folder}: the tokenizer gives {self.image_token} the id {self.image_id}, "
                f"but config.json says {config.image_token_id}. They are not from one model."
            )

    @property
    def hidden_size(self) -> int:
        return self.config.get_text_config().hidden_size

    @property
    def blocks(self) -> int:
        return self.config.get_text_config().num_hidden_layers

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
    def opening(self, system: str | None, grid: Grid | None) -> Prompt:
        """The system turn, and the first user turn up to the end of its image."""

    @abstractmethod
    def user_header(self) -> Pieces:
        """Opens a later user turn."""

    @abstractmethod
    def assistant_header(self) -> Pieces: ...

    def grid(self, width: int, height: int) -> Grid:
        if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
            raise UserError(f"A {width} x {height} image has an aspect ratio over {MAX_ASPECT_RATIO}.")
        return self._grid(width, height)

    def resized_size(self, grid: Grid) -> tuple[int, int]:
        return grid.cols * self.cell, grid.rows * self.cell

    def pixels(self, image: Image.Image) -> Pixels:
        grid = self.grid(*image.size)
        resized = image.resize(self.resized_size(grid), Image.Resampling.BICUBIC)
        return Pixels(torch.from_numpy(np.array(resized)), grid)

    def token(self, name: str) -> int:
        token_id = self.tokenizer.backend_tokenizer.token_to_id(name)
        if token_id is None:
            raise UserError(f"{self.folder}: the tokenizer has no token {name}.")
        return token_id

    def encode(self, pieces: Pieces) -> list[int]:
        ids: list[int] = []
        # Neighbouring text is joined first, so that it splits as it would within the whole prompt.
        for is_text, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
            if is_text:
                ids += self._plain_tokenizer.encode("".join(map(str, run)), add_special_tokens=False).ids
            else:
                ids += map(int, run)
        return ids

    def ask(self, text: str) -> Pieces:
        """The rest of the first user turn, and the start of an ordinary answer."""
        return [text, self.end_of_turn, "\n", *self.assistant_header(), self.answer_separator]

    def save(self, folder: Path) -> None:
        self.native.save_pretrained(folder)
