"""For rules/prefeatures.smk and rules/train.smk."""

from typing import Any

from groundflow.cache.store import STORE
from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.plan.arguments import BySource, Call, Code, FeatureKey, Model, NotInKey, Output, Revision, Settings
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import data, paths

# Only the optimizer sees these, so trying another value prepares nothing again.
_OPTIMIZER = (
    "epochs",
    "max_steps",
    "batch_size",
    "learning_rate",
    "warmup_steps",
    "weight_decay",
    "max_grad_norm",
    "lora_rank",
    "lora_alpha",
    "lora_dropout",
    "decoder_channels",
    "validation_steps",
)


def trained(config: Config) -> dict[str, TrainedExperiment]:
    return {name: each for name, each in config.experiments.items() if isinstance(each, TrainedExperiment)}


def with_prefeatures(config: Config) -> list[str]:
    return [name for name, experiment in trained(config).items() if experiment.stores_vision]


def experiment(w: Wildcards) -> TrainedExperiment:
    return trained(w.config)[w.experiment]


def backbone(w: Wildcards) -> Model:
    return paths.model(w.config, experiment(w))


def revision(w: Wildcards) -> Revision:
    return Revision(backbone(w))


def settings(w: Wildcards) -> Settings:
    return Settings(experiment(w), backbone(w))


def data_settings(w: Wildcards) -> Settings:
    return Settings(experiment(w), backbone(w), without=_OPTIMIZER)


def vision_settings(w: Wildcards) -> Settings:
    return Settings(ModelSettings(max_pixels=experiment(w).max_pixels, precision=experiment(w).precision), backbone(w))


def sources(w: Wildcards) -> BySource:
    return BySource({name: data.verified_source(w.config, name) for name in _samples(w)}, _samples(w), as_list=True)


def label_scores(w: Wildcards) -> BySource:
    screened = _samples(w) if experiment(w).min_label_score is not None else {}
    return BySource({name: Output(f"rank_labels/{name}", "labels.jsonl") for name in screened}, screened)


def store(w: Wildcards) -> NotInKey:
    return NotInKey(w.config.root / STORE)


def vision_pool(w: Wildcards) -> NotInKey:
    return _pool(w, FeatureKey(backbone(w), "extract_vision", _extractor(w, "extract_vision")))


def language_pool(w: Wildcards) -> NotInKey:
    return _pool(w, FeatureKey(backbone(w), "extract_language", _extractor(w, "extract_language")))


def vision_shards(w: Wildcards) -> list[Output]:
    """The first of the experiments that see the same pixels extracts for them all."""
    if not experiment(w).stores_vision:
        return []
    seen = _sees(w.config, experiment(w))
    name, first = next(pair for pair in trained(w.config).items() if _sees(w.config, pair[1]) == seen)
    return [Output(f"extract_vision/{name}/{shard}") for shard in range(first.shards)]


def all_shards(w: Wildcards) -> list[Output]:
    language = range(experiment(w).shards if experiment(w).stores_language else 0)
    return vision_shards(w) + [Output(f"extract_language/{w.experiment}/{shard}") for shard in language]


def prefeatures(w: Wildcards) -> NotInKey:
    """How features are laid out in shards changes no model."""
    return NotInKey(Output(f"write_manifest/{w.experiment}") if experiment(w).stores_vision else None)


def validated_prefeatures(w: Wildcards) -> dict[str, Any]:
    """The model rests on the code that computed them."""
    stored = {"extract_vision": experiment(w).stores_vision, "extract_language": experiment(w).stores_language}
    code = {stage: Code(_extractor(w, stage)) for stage in stored if stored[stage]}
    return {**code, "validation": NotInKey(Output(f"validate_prefeatures/{w.experiment}"))} if code else {}


def _pool(w: Wildcards, key: FeatureKey) -> NotInKey:
    return NotInKey(Call("prefeatures.pool:Pool", store=store(w), key=key))


def _extractor(w: Wildcards, stage: str) -> str:
    return Call(w.plan.rules[stage].function).module


def _samples(w: Wildcards) -> dict[str, Output]:
    return {name: data.samples(name) for name in w.config.sources_of(experiment(w))}


def _sees(config: Config, experiment: TrainedExperiment) -> tuple[Any, ...]:
    model, sources = paths.model(config, experiment), config.sources_of(experiment)
    return experiment.stores_vision, model, experiment.max_pixels, experiment.precision, sources
