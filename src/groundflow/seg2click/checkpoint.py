"""Checkpoints in Seg2Click's released format."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from groundflow.backbones.base import Backbone
from groundflow.backbones.registry import RECORDED_BUDGET
from groundflow.errors import UserError
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.manifest import MANIFEST, DecoderManifest


def new_decoder(manifest: DecoderManifest) -> MaskDecoder:
    return MaskDecoder(
        manifest.hidden_size,
        manifest.decoder_channels,
        manifest.pixel_shuffle_factor,
        standardised="standardised_features" in manifest.departures,
    )


def load_decoder(folder: Path, manifest: DecoderManifest) -> MaskDecoder:
    decoder, path = new_decoder(manifest), folder / Path(manifest.weights).name
    try:
        decoder.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise UserError(f"{path} does not hold the decoder that {MANIFEST} describes: {error}") from error
    return decoder


def save_checkpoint(folder: Path, backbone: Backbone, decoder: MaskDecoder, manifest: DecoderManifest) -> None:
    """The backbone's LoRA must be merged already."""
    setattr(backbone.model.config, RECORDED_BUDGET, backbone.processor.max_pixels)
    backbone.model.save_pretrained(folder)
    backbone.processor.save(folder)
    save_file({name: weight.contiguous() for name, weight in decoder.state_dict().items()}, folder / manifest.weights)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
