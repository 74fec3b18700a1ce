"""`phase1_mask_decoder.json`: what makes a model folder a Seg2Click checkpoint, and how it is prompted."""

from pathlib import Path
from typing import Literal

import msgspec

from groundflow.backbones.folders import DECODER_MANIFEST
from groundflow.errors import UserError

RELEASED_ARCHITECTURE = "vision_concat_mlp_dynamic_pixel_shuffle"
# The reference refuses any other name, which is what it should do with a model that it would run wrongly.
DEPARTING_ARCHITECTURE = "groundflow_v1"

Departure = Literal["attention_maps", "query_before_pointer", "standardised_features", "tiled_screenshot"]


class DecoderManifest(msgspec.Struct, frozen=True, omit_defaults=True):
    weights: str
    decoder_architecture: str
    hidden_size: int
    decoder_channels: int
    pixel_shuffle_factor: int
    system_prompt: str | None = None
    departures: tuple[Departure, ...] = ()
    attention_heads: int = 0
    """How many attention maps the decoder reads."""


def read_manifest(folder: Path) -> DecoderManifest | None:
    path = folder / DECODER_MANIFEST
    if not path.exists():
        return None
    try:
        manifest = msgspec.json.decode(path.read_text("utf-8-sig"), type=DecoderManifest)
    except msgspec.DecodeError as error:
        raise UserError(f"{path}: {error}") from error
    if manifest.decoder_architecture not in (RELEASED_ARCHITECTURE, DEPARTING_ARCHITECTURE):
        raise UserError(
            f"{path}: the decoder architecture {manifest.decoder_architecture!r} is not known. "
            f"These are: {RELEASED_ARCHITECTURE}, {DEPARTING_ARCHITECTURE}."
        )
    return manifest


def system_prompt_for(folder: Path, manifest: DecoderManifest, given: str | None) -> str:
    prompt = manifest.system_prompt if given is None else given
    if prompt is None:
        raise UserError(
            f"{folder} does not record the system prompt that it was trained with, and another one changes its clicks. "
            "Set `system_prompt`. For a released model it is `grounding_system_message` in its publisher's "
            "constants.py."
        )
    return prompt
