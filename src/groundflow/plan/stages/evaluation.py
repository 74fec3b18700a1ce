"""Each experiment's clicks on each benchmark, and their scores."""

from collections.abc import Iterator
from typing import cast

from groundflow.config.generation import GeneratorExperiment
from groundflow.config.probing import RefinedExperiment
from groundflow.config.root import Config, ImportedExperiment, ModelExperiment
from groundflow.config.training import CheckpointExperiment, TrainedExperiment
from groundflow.plan import paths
from groundflow.plan.job import Call, Job, Later, Model, Output
from groundflow.plan.stages.data import benchmark_images, examples
from groundflow.plan.stages.probing import trusted_judge


def jobs(config: Config) -> Iterator[Job]:
    for name, experiment in config.experiments.items():
        for benchmark in config.benchmarks_of(experiment):
            if isinstance(experiment, ImportedExperiment):
                path = paths.file(config, experiment.predictions[benchmark])
                call = Call("data.imported:import_predictions", path=path, examples=examples(benchmark))
            else:
                shards = predict_jobs(config, name, benchmark)
                yield from shards
                folders = [Output(job.name) for job in shards]
                call = Call("grounders.run:merge", questions=_questions(benchmark), shard_folders=folders)
            yield Job(f"collect_predictions/{name}/{benchmark}", call)
            yield _score(config, name, benchmark)


def predict_jobs(config: Config, name: str, benchmark: str) -> list[Job]:
    if isinstance(config.experiments[name], ImportedExperiment):
        return []
    shards = cast(ModelExperiment, config.experiments[_unrefined(config, name)]).shards
    arguments = {
        "load": Later(_grounder(config, name, benchmark)),
        "questions": _questions(benchmark),
        "images": benchmark_images(config, benchmark),
        "shards": shards,
    }
    calls = [Call("grounders.run:predict", **arguments, shard=shard) for shard in range(shards)]
    return [Job(f"predict/{name}/{benchmark}/{shard}", call, "gpu", resumes=True) for shard, call in enumerate(calls)]


def _grounder(config: Config, name: str, benchmark: str) -> Call:
    experiment = config.experiments[name]
    if isinstance(experiment, RefinedExperiment):
        # The judge is made first, so that a refusal comes before the model is loaded.
        judge = trusted_judge(config, benchmark) if experiment.rerank else None
        grounder = _grounder(config, experiment.refine, benchmark)
        return Call("grounders.refine:refine", judge=judge, grounder=grounder, experiment=experiment)
    if isinstance(experiment, GeneratorExperiment):
        return Call("generation.load:load_generator", folder=paths.model(config, experiment), experiment=experiment)
    load = "seg2click.predictor:Predictor.from_pretrained"
    if isinstance(experiment, CheckpointExperiment):
        return Call(load, path=paths.model(config, experiment), **experiment.keyed())
    return Call(
        load, path=Model(Output(f"train_model/{name}")), precision=cast(TrainedExperiment, experiment).precision
    )


def _score(config: Config, name: str, benchmark: str) -> Job:
    model = config.experiments[_unrefined(config, name)]
    sources = config.sources_of(model) if isinstance(model, TrainedExperiment) else sorted(config.sources)
    call = Call(
        "scoring.metrics:score",
        examples=examples(benchmark),
        predictions=Output(f"collect_predictions/{name}/{benchmark}", "predictions.jsonl"),
        leaks={source: Output(f"find_leaks/{benchmark}/{source}", "leaks.json") for source in sources},
    )
    return Job(f"score/{name}/{benchmark}", call)


def _unrefined(config: Config, name: str) -> str:
    experiment = config.experiments[name]
    return experiment.refine if isinstance(experiment, RefinedExperiment) else name


def _questions(benchmark: str) -> Output:
    return Output(f"read_benchmark/{benchmark}", "questions.jsonl")
