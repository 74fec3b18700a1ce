"""What the config's paths and model names stand for: a user's file, or another job's result."""

import os
import re
from pathlib import Path

from groundflow.cache.store import RESULTS
from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.plan.arguments import File, Images, Model, Output
from groundflow.plan.graph import Wildcards

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_MODEL_KEYS = ("backbone", "checkpoint", "generator", "model")


def made_here(config: Config, path: Path) -> Output | None:
    """Generated screens and trained models can be named before they exist."""
    match Path(os.path.relpath(path, config.root / RESULTS)).parts:
        case ("screens", name, *rest) if name in config.screens:
            return Output(f"generate_screens/{name}", "/".join(rest))
        case ("models", name, *rest) if isinstance(config.experiments.get(name), TrainedExperiment):
            return Output(f"train_model/{name}", "/".join(rest))
    return None


def file(config: Config, path: Path) -> File | Output:
    return made_here(config, path) or File(path)


def images(config: Config, path: Path) -> Images | Output:
    return made_here(config, path) or Images(path)


def model_name(settings: ModelSettings) -> str:
    return next(getattr(settings, key) for key in _MODEL_KEYS if hasattr(settings, key))


def model(config: Config, settings: ModelSettings) -> Model:
    if label := _hub_label(settings):
        return Model(Output(f"fetch_model/{label}"))
    folder = Path(model_name(settings)).expanduser()
    return Model(made_here(config, folder) or folder)


def hub_name(w: Wildcards) -> str:
    return model_name(_hub_model(w))


def hub_revision(w: Wildcards) -> str | None:
    return _hub_model(w).revision


def _hub_model(w: Wildcards) -> ModelSettings:
    users = (*w.config.experiments.values(), w.config.prober)
    return next(each for each in users if isinstance(each, ModelSettings) and _hub_label(each) == w.model)


def _hub_label(settings: ModelSettings) -> str | None:
    name, revision = model_name(settings), settings.revision
    if not _HUB_NAME.fullmatch(name) or Path(name).exists():
        return None
    return re.sub(r"[^\w.@-]", "--", f"{name}@{revision}" if revision else name)
