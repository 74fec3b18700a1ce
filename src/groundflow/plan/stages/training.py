"""From verified samples, through prefeatures, to a trained model."""

from collections.abc import Iterator
from typing import Any

from groundflow.cache.store import STORE
from groundflow.config.base import ModelSettings
from groundflow.config.root import Config
from groundflow.config.training import TrainedExperiment
from groundflow.plan import paths
from groundflow.plan.job import Call, Digest, Job, Output, Revision, Unkeyed, without
from groundflow.plan.stages.data import source_files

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


def jobs(config: Config) -> Iterator[Job]:
    for name, experiment in trained(config).items():
        yield from _experiment(config, name, experiment)


def _experiment(config: Config, name: str, experiment: TrainedExperiment) -> Iterator[Job]:
    backbone, names = paths.model(config, experiment), config.sources_of(experiment)
    sources = [source_files(config, source) for source in names]
    prepared: dict[str, Any] = {"experiment": without(experiment, *_OPTIMIZER), "backbone": backbone}
    selection, manifest = Output(f"select_records/{name}"), Output(f"write_manifest/{name}")

    screened = names if experiment.min_label_score is not None else []
    scores = {source: Output(f"rank_labels/{source}", "labels.jsonl") for source in screened}
    yield Job(selection.job, Call("training.selection:select", **prepared, sources=sources, label_scores=scores))

    pool = Call(
        "prefeatures.pool:Pool", store=Unkeyed(STORE), key=Digest(backbone, ("groundflow.prefeatures.extract",))
    )
    vision, language = [], []
    if experiment.stores_vision:
        # The first of the experiments that see the same pixels extracts for them all.
        owner, first = next(
            pair for pair in trained(config).items() if _sees(config, pair[1]) == _sees(config, experiment)
        )
        settings = ModelSettings(max_pixels=first.max_pixels, precision=first.precision)
        arguments = {"settings": settings, "backbone": backbone, "sources": sources, "pool": pool}
        vision = _extraction("extract_vision", owner, first.shards, arguments)
    vision_folders = [Output(job.name) for job in vision]
    if experiment.stores_language:
        arguments = prepared | {"selection": selection, "vision_folders": vision_folders, "pool": pool}
        language = _extraction("extract_language", name, experiment.shards, arguments)
    yield from vision + language

    folders = [Output(job.name) for job in vision + language]
    call = Call(
        "prefeatures.manifest:write_manifest",
        experiment=prepared["experiment"],
        revision=Revision(backbone),
        folders=folders,
    )
    yield Job(manifest.job, call)
    call = Call(
        "training.prefeatures:validate",
        **prepared,
        selection=selection,
        manifest_folder=manifest,
        store=Unkeyed(STORE),
    )
    yield Job(f"validate_prefeatures/{name}", call, "cores" if experiment.stores_vision else "one core")
    call = Call(
        "training.train:train",
        experiment=experiment,
        backbone=backbone,
        sources=sources,
        selection=selection,
        # How features are laid out in shards changes no model. The code that computes them does.
        manifest_folder=Unkeyed(manifest),
        store=Unkeyed(STORE),
    )
    reads: dict[str, Any] = {"validation": Unkeyed(Output(f"validate_prefeatures/{name}"))}
    if experiment.stores_vision:
        reads["features"] = pool.arguments["key"]
    yield Job(f"train_model/{name}", call, "train", resumes=True, reads=reads)


def _sees(config: Config, experiment: TrainedExperiment) -> tuple[Any, ...]:
    model, sources = paths.model(config, experiment), config.sources_of(experiment)
    return experiment.stores_vision, model, experiment.max_pixels, experiment.precision, sources


def _extraction(stage: str, name: str, shards: int, arguments: dict[str, Any]) -> list[Job]:
    module = "prefeatures.extract" if stage == "extract_vision" else "training.prefeatures"
    calls = [Call(f"{module}:{stage}", **arguments, shard=shard, shards=shards) for shard in range(shards)]
    # Selection refuses what cannot be trained, and that should cost no GPU time.
    reads = {"selected": Unkeyed(Output(f"select_records/{name}"))}
    return [Job(f"{stage}/{name}/{shard}", call, "gpu", resumes=True, reads=reads) for shard, call in enumerate(calls)]
