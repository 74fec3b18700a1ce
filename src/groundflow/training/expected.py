"""The prefeatures that an experiment expects, and validating them before it is given a GPU."""

from pathlib import Path

from groundflow.config.training import TrainedExperiment
from groundflow.prefeatures import schema
from groundflow.prefeatures.checks import Shape
from groundflow.prefeatures.validate import Blocks, Expected, validate_shards
from groundflow.training.prompts import Prompts, prompts_of
from groundflow.training.reads import draws_read
from groundflow.training.selected import Selection
from groundflow.training.views import view_of


def validate(
    experiment: TrainedExperiment,
    backbone: Path,
    selection: Path,
    manifest_folder: Path,
    store: Path,
    out: Path,
    reads: Path | None = None,
    threads: int = 1,
) -> None:
    prompts = prompts_of(experiment, backbone)
    expected = _expected(prompts, Selection(selection), reads) if experiment.stores_vision else {}
    validate_shards(expected, manifest_folder, store, out, threads)


def _expected(prompts: Prompts, selection: Selection, reads: Path | None) -> Blocks:
    experiment, processor = prompts.experiment, prompts.processor
    per_token = ["features", *(f"deepstack.{n}" for n in range(processor.deepstack_levels))]
    vision, language, hidden = {}, {}, processor.hidden_size
    for draw in draws_read(experiment, selection, reads):
        sample = view_of(selection.records[draw.record].sample, draw.view, experiment.augment).sample
        grid = processor.grid(sample.width, sample.height)
        vision[sample.sha256] = Expected(sample.image, grid, dict.fromkeys(per_token, (grid.tokens, hidden)))
        if experiment.stores_language:
            dialogue = prompts.dialogue(sample)
            shapes: dict[str, Shape] = {"features": (grid.tokens, hidden)}
            if experiment.freeze == "all":
                shapes["queries"] = len(dialogue.queries), hidden
            else:
                shapes["text"] = len(dialogue.prompt) - grid.tokens, hidden
            if dialogue.instructions:
                shapes["attention"] = len(dialogue.instructions), grid.tokens, processor.attention_heads
            language[schema.language_id(sample.sha256, dialogue)] = Expected(sample.image, grid, shapes)
    return {schema.VISION: vision} | ({schema.language_block(experiment.freeze): language} if language else {})
