"""What the config's paths and model names stand for: a user's file, or another job's result."""

import os
import re
from contextlib import suppress
from pathlib import Path

from groundflow.backbones.folders import base_name
from groundflow.cache.digests import sha256_value
from groundflow.cache.store import RESULTS
from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.errors import UserError
from groundflow.plan.arguments import Model, Output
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


def model_name(settings: ModelSettings) -> str:
    return next(getattr(settings, key) for key in _MODEL_KEYS if hasattr(settings, key))


def model(config: Config, settings: ModelSettings) -> Model:
    if label := _hub_label(settings):
        return Model(Output(f"fetch_model/{label}"))
    folder = Path(model_name(settings)).expanduser()
    return Model(made_here(config, folder) or folder)


def hub_name(w: Wildcards) -> str:
    return os.path.expanduser(model_name(_hub_model(w)))  # noqa: PTH111, as it may be no path.


def hub_revision(w: Wildcards) -> str | None:
    return _hub_model(w).revision


def local_adapter(w: Wildcards) -> dict[str, Model]:
    """The user's folder, where only its base is fetched."""
    folder = Path(hub_name(w))
    return {"adapter": Model(folder)} if folder.is_dir() else {}


def on_hub(settings: ModelSettings) -> str | None:
    """The model's name, where that is a Hub name."""
    name = model_name(settings)
    return name if _HUB_NAME.fullmatch(name) and not Path(name).exists() else None


def _hub_model(w: Wildcards) -> ModelSettings:
    users = (*w.config.experiments.values(), w.config.prober)
    return next(each for each in users if isinstance(each, ModelSettings) and _hub_label(each) == w.model)


def _hub_label(settings: ModelSettings) -> str | None:
    name, revision = model_name(settings), settings.revision
    if on_hub(settings):
        return re.sub(r"[^\w.@-]", "--", f"{name}@{revision}" if revision else name)
    with suppress(UserError):  # A faulty folder is for its job to refuse.
        if (base := base_name(Path(name).expanduser())) and not Path(base).is_dir():
            return f"adapter-{sha256_value(name)[:12]}"
    return None
