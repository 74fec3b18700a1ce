"""Each model's files, tokenizer and fit with its experiment, and each endpoint. No weights are downloaded or read."""

from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from groundflow.backbones.chat import Chat
from groundflow.backbones.folders import DECODER_MANIFEST, base_name, weight_files
from groundflow.backbones.processor import Processor, load_processor
from groundflow.backbones.registry import is_florence, own_pixel_range
from groundflow.backbones.support import check_supported, check_writes_text
from groundflow.backbones.weights import load_weights
from groundflow.cache.fetch import NO_SAFETENSORS
from groundflow.cache.store import JOBS
from groundflow.cli.checks.findings import Findings
from groundflow.cli.checks.hub import preview
from groundflow.config.answers import AnswerSettings
from groundflow.config.base import ModelSettings
from groundflow.config.endpoint import EndpointExperiment
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.preset import read_preset
from groundflow.config.root import Config
from groundflow.config.training import CheckpointExperiment, TrainedExperiment
from groundflow.errors import UserError
from groundflow.generation.load import check_settings
from groundflow.plan.inputs import paths
from groundflow.seg2click.manifest import read_manifest, system_prompt_for
from groundflow.training.prompts import prompts_of


@dataclass
class Models:
    processors: dict[str, Processor] = field(default_factory=dict)
    """By experiment."""
    new_bytes: dict[str, int] = field(default_factory=dict)
    """What the store has yet to take: each model that is fetched, and each that is trained."""


def check_models(config: Config, findings: Findings) -> Models:
    models = Models()
    experiments = {f"experiment {name}": settings for name, settings in config.experiments.items()}
    for subject, settings in [*experiments.items(), ("prober", config.prober)]:
        with findings.about(subject):
            if isinstance(settings, ModelSettings):
                findings.ok(_check_model(config, subject.removeprefix("experiment "), settings, models))
            if isinstance(settings, EndpointExperiment):
                _check_endpoint(settings, findings)
            preset = settings.preset if isinstance(settings, AnswerSettings) else None
            if preset and not read_preset(preset).run_on_real_weights:
                findings.warn(f"the preset {preset} has not been run on real weights. Compare with a published score.")
    return models


def _check_model(config: Config, user: str, settings: ModelSettings, models: Models) -> str:
    name, place = paths.model_name(settings), paths.model(config, settings).folder
    folder = place if isinstance(place, Path) else config.root / JOBS / place.job / place.path
    if not folder.is_dir():
        if isinstance(place, Path):
            raise UserError(f"There is no model folder {place} in {Path.cwd()}. Check its path in the config.")
        if paths.made_here(config, Path(name)):
            return f"the workflow trains {name} first"
    elif not (base := base_name(folder)) or Path(base).is_dir():
        size = _check_weights(folder)
        return _check_fit(user, settings, folder, size, models)
    with preview(str(folder) if folder.is_dir() else name, settings.revision) as (small_files, size):
        models.new_bytes[name] = size
        check_supported(small_files)
        return _check_fit(user, settings, small_files, size, models)


def _check_fit(user: str, settings: ModelSettings, folder: Path, size: int, models: Models) -> str:
    name = paths.model_name(settings)
    if isinstance(settings, GeneratorExperiment):
        check_settings(folder, settings)
        if is_florence(folder):
            return f"{name}: Florence-2, {size / 1e9:.2f} GB"
    models.processors[user] = processor = load_processor(folder, max_pixels=settings.max_pixels)
    budget = processor.max_pixels
    if isinstance(settings, CheckpointExperiment):
        if not (manifest := read_manifest(folder)):
            raise UserError(
                f"{name} has no {DECODER_MANIFEST}, so it is not a Seg2Click model. "
                "To train on it, name it as `backbone`."
            )
        system_prompt_for(Path(name), manifest, settings.system_prompt)
    elif isinstance(settings, TrainedExperiment):
        prompts_of(settings, folder)
        models.new_bytes[user] = size
    else:
        check_writes_text(folder)
        Chat(processor).frame(None, "Where?")
        _, budget = own_pixel_range(folder, None, settings.max_pixels)
    return f"{name}: {processor.config.model_type}, {size / 1e9:.2f} GB, up to {budget:,} pixels"


def _check_weights(folder: Path) -> int:
    """Returns the size of the weight files, in bytes."""
    check_supported(folder)
    if not (files := weight_files(Path(base_name(folder) or folder))):
        raise UserError(f"{folder} {NO_SAFETENSORS}")
    for file in files:
        try:
            safe_open(file, "numpy")
        except (OSError, SafetensorError) as error:
            raise UserError(f"{file} is missing or damaged: {error}. Copy or download it again.") from None
    load_weights(folder, torch.bfloat16, torch.device("meta"))
    return sum(file.stat().st_size for file in files)


def _check_endpoint(settings: EndpointExperiment, findings: Findings) -> None:
    from groundflow.generation.client import Client  # It needs an extra.

    settings.check_supplied()
    listed = Client(settings).models()
    findings.ok(f"{settings.endpoint} answers")
    if listed and settings.model not in listed:
        findings.warn(f"it does not list the model {settings.model}. It lists: {', '.join(listed[:10])}")
