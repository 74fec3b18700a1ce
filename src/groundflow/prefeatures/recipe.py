"""How an experiment prompts its backbone, and what decoder it trains."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from groundflow.backbones.loading import load_processor
from groundflow.backbones.processor import Processor
from groundflow.config.training import TrainedExperiment
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.seg2click.dialogue import SYSTEM_PROMPT, Dialogue, DialogueBuilder
from groundflow.seg2click.manifest import (
    DEPARTING_ARCHITECTURE,
    RELEASED_ARCHITECTURE,
    DecoderManifest,
    Departure,
    read_manifest,
    system_prompt_for,
)


@dataclass(frozen=True)
class Recipe:
    experiment: TrainedExperiment
    dialogues: DialogueBuilder
    manifest: DecoderManifest
    """Of the checkpoint that training will write."""

    @classmethod
    def of(cls, experiment: TrainedExperiment, backbone: Path) -> "Recipe":
        processor = load_processor(backbone, max_pixels=experiment.max_pixels)
        if isinstance(experiment.freeze, int) and experiment.freeze >= processor.blocks:
            raise UserError(
                f"freeze: {experiment.freeze} is past the last block of {experiment.backbone}, which is "
                f"{processor.blocks - 1}. To train the decoder alone, use freeze: all."
            )
        if manifest := read_manifest(backbone):
            system_prompt = system_prompt_for(backbone, manifest, experiment.system_prompt)
        else:
            system_prompt = SYSTEM_PROMPT if experiment.system_prompt is None else experiment.system_prompt
            manifest = _new_manifest(experiment, processor)
        before_pointer = "query_before_pointer" in manifest.departures
        dialogues = DialogueBuilder(processor, system_prompt, before_pointer=before_pointer)
        return cls(experiment, dialogues, replace(manifest, system_prompt=system_prompt))

    @property
    def processor(self) -> Processor:
        return self.dialogues.processor

    def dialogue(self, sample: Sample) -> Dialogue:
        return self.dialogues.sample(sample, independent=self.experiment.independent_queries)


def _new_manifest(experiment: TrainedExperiment, processor: Processor) -> DecoderManifest:
    departures: list[Departure] = ["tiled_screenshot"] if processor.tiled else []
    if experiment.freeze == "all":
        departures += ["query_before_pointer", "standardised_features"]
    return DecoderManifest(
        weights="phase1_mask_decoder.safetensors",
        decoder_architecture=DEPARTING_ARCHITECTURE if departures else RELEASED_ARCHITECTURE,
        hidden_size=processor.hidden_size,
        decoder_channels=experiment.decoder_channels,
        pixel_shuffle_factor=processor.mask_cell,
        departures=tuple(departures),
    )
