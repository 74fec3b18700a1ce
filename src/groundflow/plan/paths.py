"""What the config's paths and model names stand for: a user's file, or another job's result."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from groundflow.cache.store import RESULTS
from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.plan.job import Call, File, Images, Job, Model, Output

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MODEL_KEYS = ("backbone", "checkpoint", "generator", "model")


def made_here(config: Config, path: Path) -> Output | None:
    """Generated screens and trained models can be named before they exist."""
    match Path(os.path.relpath(path, RESULTS)).parts:
        case ("screens", name, *rest) if name in config.screens:
            return Output(f"generate_screens/{name}", "/".join(rest))
        case ("models", name) if isinstance(config.experiments.get(name), TrainedExperiment):
            return Output(f"train_model/{name}")
    return None


def file(config: Config, path: Path) -> File | Output:
    return made_here(config, path) or File(path)


def images(config: Config, path: Path) -> Images | Output:
    return made_here(config, path) or Images(path)


def model_name(settings: ModelSettings) -> str:
    return next(getattr(settings, key) for key in _MODEL_KEYS if hasattr(settings, key))


def model(config: Config, settings: ModelSettings) -> Model:
    if fetch := _fetch(settings):
        return Model(Output(fetch.name))
    folder = Path(model_name(settings)).expanduser()
    return Model(made_here(config, folder) or folder)


def fetch_jobs(config: Config) -> Iterator[Job]:
    for settings in (*config.experiments.values(), config.prober):
        if isinstance(settings, ModelSettings) and (job := _fetch(settings)):
            yield job


def _fetch(settings: ModelSettings) -> Job | None:
    name, revision = model_name(settings), settings.revision
    if not _HUB_NAME.fullmatch(name) or Path(name).exists():
        return None
    label = re.sub(r"[^\w.@-]", "--", f"{name}@{revision}" if revision else name)
    return Job(f"fetch_model/{label}", Call("cache.fetch:fetch_model", name=name, revision=revision))
