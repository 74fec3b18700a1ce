"""Each model's files, tokenizer and fit with its experiment. No weights are downloaded or loaded."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors import SafetensorError, safe_open

from groundflow.backbones.florence2 import Florence2
from groundflow.backbones.loading import load_processor
from groundflow.backbones.processor import Processor
from groundflow.cache.fetch import MODEL_FILES
from groundflow.cli.checks.findings import Findings
from groundflow.config.base import ModelSettings
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.root import Config
from groundflow.config.training import CheckpointExperiment, TrainedExperiment
from groundflow.errors import UserError
from groundflow.plan import paths
from groundflow.plan.job import JOBS
from groundflow.seg2click.manifest import MANIFEST, read_manifest, system_prompt_for
from groundflow.training.objectives import objective_of

WEIGHTS = "*.safetensors"


@dataclass
class Models:
    processors: dict[str, Processor] = field(default_factory=dict)
    """By experiment."""
    new_bytes: dict[str, int] = field(default_factory=dict)
    """What the store has yet to take: each model that is fetched, and each that is trained."""


def check_models(config: Config, findings: Findings) -> Models:
    models = Models()
    users = {f"experiment {name}": settings for name, settings in config.experiments.items()} | {
        "prober": config.prober
    }
    for subject, settings in users.items():
        if isinstance(settings, ModelSettings):
            with findings.about(subject):
                findings.ok(_check_model(config, subject.removeprefix("experiment "), settings, models))
    return models


def _check_model(config: Config, user: str, settings: ModelSettings, models: Models) -> str:
    name, place = paths.model_name(settings), paths.model(config, settings).folder
    folder = place if isinstance(place, Path) else JOBS / place.job
    if folder.is_dir():
        size = _check_weights(folder)
    elif isinstance(place, Path):
        raise UserError(f"There is no model folder {place} in {Path.cwd()}. Check its path in the config.")
    elif paths.made_here(config, Path(name)):
        return f"the workflow trains {name} first"
    else:
        folder, size = _fetch_all_but_weights(name, settings.revision)
        models.new_bytes[place.job] = size
    if isinstance(settings, GeneratorExperiment) and Florence2.is_saved_in(folder):
        return f"{name}: Florence-2, {size / 1e9:.2f} GB"

    models.processors[user] = processor = load_processor(folder, max_pixels=settings.max_pixels)
    if isinstance(settings, CheckpointExperiment):
        if not (manifest := read_manifest(folder)):
            raise UserError(f"{name} has no {MANIFEST}, so it is no checkpoint. To train on it, name it as `backbone`.")
        system_prompt_for(Path(name), manifest, settings.system_prompt)
    if isinstance(settings, TrainedExperiment):
        objective_of(settings, folder)
        models.new_bytes[user] = size
    return f"{name}: {processor.config.model_type}, {size / 1e9:.2f} GB, up to {processor.max_pixels:,} pixels"


def _check_weights(folder: Path) -> int:
    """Returns their size."""
    files = set(folder.glob(WEIGHTS))
    if (index := folder / "model.safetensors.index.json").exists():
        files |= {folder / name for name in json.loads(index.read_bytes())["weight_map"].values()}
    if not files:
        raise UserError(f"{folder} has no safetensors weights, and no other kind is loaded.")
    for file in sorted(files):
        try:
            safe_open(file, "numpy")
        except (OSError, SafetensorError) as error:
            raise UserError(f"{file} is missing or damaged: {error}. Copy or download it again.") from None
    return sum(file.stat().st_size for file in files)


def _fetch_all_but_weights(name: str, revision: str | None) -> tuple[Path, int]:
    small = [pattern for pattern in MODEL_FILES if pattern != WEIGHTS]
    try:
        folder = snapshot_download(name, revision=revision, allow_patterns=small, ignore_patterns="*/*")
        weights = snapshot_download(
            name, revision=revision, allow_patterns=WEIGHTS, ignore_patterns="*/*", dry_run=True
        )
    except Exception as error:
        raise UserError(
            f"{name} is not a folder, and the Hugging Face Hub did not give it. Check the name, the revision and the "
            f"network, or run `hf auth login` for a gated model. ({str(error).strip().splitlines()[0]})"
        ) from None
    if not weights:
        raise UserError(f"{name} has no safetensors weights, and no other kind is loaded.")
    return Path(folder), sum(file.file_size or 0 for file in weights)
