"""For rules/prefeatures.smk: who extracts what, and into which pool."""

import math
from typing import Any

from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import Cut, TrainedExperiment
from groundflow.plan.arguments import (
    Call,
    Code,
    FeatureKey,
    Model,
    NotInKey,
    Output,
    Revision,
    Settings,
)
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import paths
from groundflow.plan.inputs.training import backbone, experiment, store, trained


def with_prefeatures(config: Config) -> list[str]:
    return [name for name, experiment in trained(config).items() if experiment.stores_vision]


def revision(w: Wildcards) -> Revision:
    return Revision(backbone(w))


def vision_settings(w: Wildcards) -> Settings:
    return Settings(ModelSettings(max_pixels=experiment(w).max_pixels, precision=experiment(w).precision), backbone(w))


def reads(w: Wildcards) -> Output | NotInKey:
    return _reads(w.config, w.experiment) or NotInKey(None)


def shared_reads(w: Wildcards) -> list[Output]:
    """What each experiment that shares this extraction reads. Empty if one of them reads everything."""
    lists = [_reads(w.config, name) for name in _seeing_the_same(w)]
    return list(filter(None, lists)) if all(lists) else []


def vision_pool(w: Wildcards) -> NotInKey:
    return _pool(w, FeatureKey(_unchanged_since(w, "vision"), "extract_vision", _extractor(w, "extract_vision")))


def language_pool(w: Wildcards) -> NotInKey:
    return _pool(
        w, FeatureKey(_unchanged_since(w, experiment(w).freeze), "extract_language", _extractor(w, "extract_language"))
    )


def vision_shards(w: Wildcards) -> list[Output]:
    """The first of the experiments that see the same pixels extracts whole screenshots for them all."""
    if not experiment(w).stores_vision:
        return []
    first = _seeing_the_same(w)[0]
    whole = [Output(f"extract_vision/{first}/{shard}") for shard in range(trained(w.config)[first].shards)]
    crops = range(experiment(w).shards if experiment(w).augment else 0)
    return whole + [Output(f"extract_crops/{w.experiment}/{shard}") for shard in crops]


def all_shards(w: Wildcards) -> list[Output]:
    language = range(experiment(w).shards if experiment(w).stores_language else 0)
    return vision_shards(w) + [Output(f"extract_language/{w.experiment}/{shard}") for shard in language]


def manifest(w: Wildcards) -> NotInKey:
    """How features are laid out in shards changes no model."""
    return NotInKey(Output(f"write_manifest/{w.experiment}") if experiment(w).stores_vision else None)


def validated(w: Wildcards) -> dict[str, Any]:
    """The model rests on the code that computed them."""
    stored = {"extract_vision": experiment(w).stores_vision, "extract_language": experiment(w).stores_language}
    code = {stage: Code(_extractor(w, stage)) for stage in stored if stored[stage]}
    return {**code, "validation": NotInKey(Output(f"validate_prefeatures/{w.experiment}"))} if code else {}


def _pool(w: Wildcards, key: FeatureKey) -> NotInKey:
    return NotInKey(Call("prefeatures.pool:Pool", store=store(w), key=key))


def _extractor(w: Wildcards, stage: str) -> str:
    return Call(w.plan.rules[stage].function).module


def _reads(config: Config, name: str) -> Output | None:
    experiment = trained(config)[name]
    return Output(f"list_reads/{name}", if_any=True) if experiment.max_steps and experiment.stores_vision else None


def _unchanged_since(w: Wildcards, cut: Cut) -> Model:
    """The earliest model in the backbone's line that has its weights below the cut, and so has its prefeatures."""
    model, precision = backbone(w), experiment(w).precision
    unvisited = {Model(Output(f"train_model/{name}")): each for name, each in trained(w.config).items()}
    while (
        (maker := unvisited.pop(model, None)) and maker.precision == precision and _depth(maker.freeze) >= _depth(cut)
    ):
        model = paths.model(w.config, maker)
    return model


def _depth(cut: Cut) -> float:
    return cut if isinstance(cut, int) else {"none": -2, "vision": -1, "all": math.inf}[cut]


def _seeing_the_same(w: Wildcards) -> list[str]:
    seen = _sees(w.config, experiment(w))
    return [name for name, each in trained(w.config).items() if _sees(w.config, each) == seen]


def _sees(config: Config, experiment: TrainedExperiment) -> tuple[Any, ...]:
    model, sources = paths.model(config, experiment), config.sources_of(experiment)
    return experiment.stores_vision, model, experiment.max_pixels, experiment.precision, sources
