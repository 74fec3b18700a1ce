"""How a mask model is asked, which the manifest of its decoder decides."""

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
from groundflow.training.prompts.base import Prompts


class MaskPrompts(Prompts):
    def __init__(self, experiment: TrainedExperiment, processor: Processor) -> None:
        super().__init__(experiment, processor)
        inherited = read_manifest(processor.folder)
        self.fine_tuning = inherited is not None
        self.manifest = inherited or _new_manifest(experiment, processor)
        self.system_prompt = system_prompt_for(processor.folder, self.manifest, experiment.system_prompt)
        self.dialogues = DialogueBuilder.of(self.manifest, processor, self.system_prompt)
        if self.dialogues.attention != experiment.read_attention:
            raise UserError(
                f"Set `read_attention: {str(self.dialogues.attention).lower()}`. "
                f"That is how the decoder of {experiment.backbone} was trained, and training goes on with it."
            )

    def dialogue(self, sample: Sample) -> Dialogue:
        return self.dialogues.sample(sample, independent=self.experiment.independent_queries)


def _new_manifest(experiment: TrainedExperiment, processor: Processor) -> DecoderManifest:
    departures: list[Departure] = ["tiled_screenshot"] if processor.tiled else []
    if experiment.freeze == "all":
        departures += ["query_before_pointer", "standardised_features"]
    if experiment.read_attention:
        departures.append("attention_maps")
    return DecoderManifest(
        weights="phase1_mask_decoder.safetensors",
        decoder_architecture=DEPARTING_ARCHITECTURE if departures else RELEASED_ARCHITECTURE,
        hidden_size=processor.hidden_size,
        decoder_channels=experiment.decoder_channels,
        pixel_shuffle_factor=processor.mask_cell,
        system_prompt=SYSTEM_PROMPT,
        departures=tuple(departures),
        attention_heads=processor.attention_heads if experiment.read_attention else 0,
    )
