"""For rules/train.smk, and what rules/prefeatures.smk shares with it."""

from groundflow.cache.store import LOGS, STORE
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.plan.arguments import (
    BySource,
    Call,
    Deferred,
    Model,
    NotInKey,
    Output,
    Settings,
)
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
    "location_loss",
    "lora_rank",
    "lora_alpha",
    "lora_dropout",
    "decoder_channels",
    "validation_steps",
    "seed",
    "snapshot_steps",
    "keep_best",
)
# The selection's bytes stand for it in later jobs.
_SPLIT = "validation_seed"


def trained(config: Config) -> dict[str, TrainedExperiment]:
    return {name: each for name, each in config.experiments.items() if isinstance(each, TrainedExperiment)}


def experiment(w: Wildcards) -> TrainedExperiment:
    return trained(w.config)[w.experiment]


def backbone(w: Wildcards) -> Model:
    return paths.model(w.config, experiment(w))


def settings(w: Wildcards) -> Settings:
    return Settings(experiment(w), backbone(w), without=(_SPLIT,))


def selection_settings(w: Wildcards) -> Settings:
    return Settings(experiment(w), backbone(w), without=(*_OPTIMIZER, "augment"))


def data_settings(w: Wildcards) -> Settings:
    return Settings(experiment(w), backbone(w), without=(*_OPTIMIZER, _SPLIT))


def sources(w: Wildcards) -> BySource:
    return BySource({name: data.verified_source(w.config, name) for name in _samples(w)}, _samples(w), as_list=True)


def weights(w: Wildcards) -> BySource | list[float]:
    given = {name: w.config.sources[name].weight for name in _samples(w)}
    return BySource(given, _samples(w), as_list=True) if set(given.values()) != {1} else []


def board(w: Wildcards) -> NotInKey:
    return NotInKey(w.config.root / LOGS / "tensorboard" / w.experiment)


def make_generator(w: Wildcards) -> Deferred | NotInKey:
    validates_text = experiment(w).objective == "coordinates" and experiment(w).validation_share
    return Deferred(Call("generation.load:point_generator")) if validates_text else NotInKey(None)


def label_scores(w: Wildcards) -> BySource:
    screened = _samples(w) if experiment(w).min_label_score is not None else {}
    return BySource({name: Output(f"rank_labels/{name}", "labels.jsonl") for name in screened}, screened)


def store(w: Wildcards) -> NotInKey:
    return NotInKey(w.config.root / STORE)


def _samples(w: Wildcards) -> dict[str, Output]:
    return {name: data.samples(name) for name in w.config.sources_of(experiment(w))}
