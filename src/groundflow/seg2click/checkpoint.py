"""The decoder's files, in Seg2Click's released format."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from groundflow.backbones.folders import DECODER_MANIFEST
from groundflow.data.jsonl import write_json
from groundflow.errors import UserError
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.manifest import DecoderManifest


def new_decoder(manifest: DecoderManifest) -> MaskDecoder:
    return MaskDecoder(
        manifest.hidden_size,
        manifest.decoder_channels,
        manifest.pixel_shuffle_factor,
        standardised="standardised_features" in manifest.departures,
        attention_heads=manifest.attention_heads,
    )


def load_decoder(folder: Path, manifest: DecoderManifest) -> MaskDecoder:
    decoder, path = new_decoder(manifest), folder / Path(manifest.weights).name
    try:
        decoder.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise UserError(f"{path} does not hold the decoder that {DECODER_MANIFEST} describes: {error}") from error
    return decoder


def save_decoder(folder: Path, weights: dict[str, Tensor], manifest: DecoderManifest) -> None:
    save_file(weights, folder / Path(manifest.weights).name)
    write_json(folder / DECODER_MANIFEST, manifest)
