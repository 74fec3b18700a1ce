"""For rules/evaluate.smk."""

from typing import Any, cast

from groundflow.cache.digests import sha256_value
from groundflow.cache.store import JOBS, MEMO
from groundflow.config.data import PredictionsSettings
from groundflow.config.endpoint import EndpointExperiment
from groundflow.config.generation import GeneratorExperiment
from groundflow.config.probing import RefinedExperiment
from groundflow.config.root import Config, ImportedExperiment, ModelExperiment
from groundflow.config.training import CheckpointExperiment, TrainedExperiment
from groundflow.plan.arguments import Call, Deferred, HeadStart, Model, NotInKey, Output, PixelBudget, Settings
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import data, paths, probing
from groundflow.plan.job import Machine
from groundflow.plan.versions import part_version

SMALL_BENCHMARK = 2000
"""The most instructions in a shard."""
_PREDICTOR = "seg2click.predictor:Predictor.from_pretrained"


def pairs(config: Config) -> list[tuple[str, str]]:
    return [(name, benchmark) for name, each in config.experiments.items() for benchmark in config.benchmarks_of(each)]


def grounder(w: Wildcards) -> Deferred:
    return _loader(w, w.experiment)


def same_model(w: Wildcards) -> str | None:
    """A shard of each of a model's small benchmarks, and of its refinements. A large one keeps a job to itself."""
    with (w.config.root / JOBS / "read_benchmark" / w.benchmark / "questions.jsonl").open("rb") as questions:
        is_small = sum(1 for _ in questions) <= SMALL_BENCHMARK * shards(w)
    return f"{_unrefined(w.config, w.experiment)}/{w.shard}" if is_small and machine(w) == "gpu" else None


def machine(w: Wildcards) -> Machine:
    experiment = w.config.experiments[w.experiment]
    return "one core" if isinstance(experiment, RefinedExperiment) and not experiment.needs_model else "gpu"


def first_looks(w: Wildcards) -> NotInKey:
    jobs = first_look_jobs(w.config, w.experiment, w.benchmark)
    return HeadStart(Output(jobs[int(w.values.get("shard", 0))], "predictions.jsonl")) if jobs else NotInKey(None)


def first_look_jobs(config: Config, name: str, benchmark: str) -> list[str]:
    """Those of a refinement's parent. Re-ranking looks for itself, as stored masks are too coarse for it."""
    experiment = config.experiments[name]
    reuses = isinstance(experiment, RefinedExperiment) and not experiment.rerank
    return clicking_jobs(config, _unrefined(config, name), benchmark) if reuses else []


def pairs_with_snapshots(config: Config) -> list[tuple[str, str]]:
    return [pair for pair in pairs(config) if getattr(config.experiments[pair[0]], "snapshot_steps", None)]


def snapshot_base(w: Wildcards) -> dict[str, Model]:
    """The finished model, to which the snapshots' adapters apply."""
    return {"base": Model(Output(f"train_model/{w.experiment}"))}


def snapshot_grounder(w: Wildcards) -> Deferred:
    return Deferred(_trained_grounder(w.config, w.experiment)[0])


def snapshot_argument(w: Wildcards) -> str:
    return _trained_grounder(w.config, w.experiment)[1]


def versions(w: Wildcards) -> dict[str, int]:
    """Those that only some predictions rest on, so that raising one leaves the mask models' alone."""
    experiment, model = w.config.experiments[w.experiment], w.config.experiments[_unrefined(w.config, w.experiment)]
    writes = isinstance(model, GeneratorExperiment) or (
        isinstance(model, TrainedExperiment) and model.objective != "mask"
    )
    refined = experiment if isinstance(experiment, RefinedExperiment) else None
    parts = {
        "generators": writes,
        "re-ranking": refined and refined.rerank,
        "zoom": refined and refined.zoom and isinstance(model, TrainedExperiment | CheckpointExperiment),
    }
    return {name: number for part in parts if parts[part] for name, number in part_version(part).items()}


def endpoint_turn(w: Wildcards) -> NotInKey:
    """The lock on which the jobs that ask one server take turns, so that its limits hold for them all."""
    experiment = cast(EndpointExperiment, w.config.experiments[_unrefined(w.config, w.experiment)])
    return NotInKey(w.config.root / MEMO / f"endpoint-{sha256_value(experiment.endpoint)[:12]}")


def shards(w: Wildcards) -> int:
    return cast(ModelExperiment, w.config.experiments[_unrefined(w.config, w.experiment)]).shards


def clicking_jobs(config: Config, name: str, benchmark: str) -> list[str]:
    """None for someone else's file."""
    model = config.experiments[_unrefined(config, name)]
    if isinstance(model, EndpointExperiment):
        return [f"ask_endpoint/{name}/{benchmark}"]
    count = 0 if isinstance(model, ImportedExperiment) else cast(ModelExperiment, model).shards
    return [f"predict/{name}/{benchmark}/{shard}" for shard in range(count)]


def clicks(w: Wildcards) -> list[Output]:
    jobs = clicking_jobs(w.config, w.experiment, w.benchmark)
    return [Output(job) for job in jobs or [f"import_predictions/{w.experiment}/{w.benchmark}"]]


def imported(w: Wildcards) -> PredictionsSettings:
    return cast(ImportedExperiment, w.config.experiments[w.experiment]).predictions[w.benchmark]


def imported_files(w: Wildcards) -> dict[str, Any]:
    return {"path": data.annotations(w.config, imported(w).path)}


def leaks(w: Wildcards) -> dict[str, Output]:
    """With the data of every model that it descends from; or, where it was not trained here, with all the sources."""
    sources = {source for each in _lineage(w) for source in w.config.sources_of(each)} or w.config.sources
    return {source: Output(f"find_leaks/{w.benchmark}/{source}", "leaks.json") for source in sorted(sources)}


def known_data(w: Wildcards) -> Call | bool:
    lineage = _lineage(w)
    return bool(lineage) and Call("scoring.leakage:is_base_model", folder=paths.model(w.config, lineage[-1]))


def _lineage(w: Wildcards) -> list[TrainedExperiment]:
    """The config's trainings that made the model, the last one first."""
    names: list[str] = []
    name = _unrefined(w.config, w.experiment)
    while name not in names and isinstance(experiment := w.config.experiments[name], ModelExperiment):
        names.append(name)
        parent = paths.model(w.config, experiment).folder
        if isinstance(parent, Output) and parent.job.startswith("train_model/"):
            name = parent.job.removeprefix("train_model/")
    return [each for name in names if isinstance(each := w.config.experiments[name], TrainedExperiment)]


def _loader(w: Wildcards, name: str) -> Deferred:
    return Deferred(_grounder(w, name), kept=name == _unrefined(w.config, name))


def _grounder(w: Wildcards, name: str) -> Call:
    experiment = w.config.experiments[name]
    if isinstance(experiment, RefinedExperiment):
        # The judge is made first, so that a refusal comes before the model is loaded.
        judge = probing.trusted_judge(w) if experiment.rerank else None
        parent = _loader(w, experiment.refine)
        return Call("grounders.refine:Refined", judge=judge, grounder=parent, experiment=experiment)
    if isinstance(experiment, GeneratorExperiment):
        model = paths.model(w.config, experiment)
        return Call("generation.load:load_generator", folder=model, experiment=Settings(experiment, model))
    if isinstance(experiment, EndpointExperiment):
        return Call("generation.endpoint:Endpoint", experiment=experiment)
    if isinstance(experiment, CheckpointExperiment):
        model = paths.model(w.config, experiment)
        settings = experiment.keyed() | {"max_pixels": PixelBudget(model, experiment.max_pixels)}
        return Call(_PREDICTOR, path=model, **settings)
    call, folder_argument = _trained_grounder(w.config, name)
    call.arguments[folder_argument] = Model(Output(f"train_model/{name}"))
    return call


def _trained_grounder(config: Config, name: str) -> tuple[Call, str]:
    """A call that lacks only the model's folder, and that argument's name."""
    experiment = cast(TrainedExperiment, config.experiments[name])
    if experiment.objective == "mask":
        return Call(_PREDICTOR, precision=experiment.precision), "path"
    settings = GeneratorExperiment.model_validate({"generator": name, "precision": experiment.precision})
    return Call("generation.load:load_generator", experiment=settings), "folder"


def _unrefined(config: Config, name: str) -> str:
    experiment = config.experiments[name]
    return experiment.refine if isinstance(experiment, RefinedExperiment) else name
