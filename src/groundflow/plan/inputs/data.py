"""For rules/data.smk."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from groundflow.cache.code import module_digests
from groundflow.cache.digests import sha256_value
from groundflow.cache.store import MEMO
from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.config.root import Config, ImportedExperiment
from groundflow.data.benchmarks.files import annotation_files, images_folder
from groundflow.plan.arguments import Call, File, FromDisk, Images, NotInKey, Output
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import paths


def source(w: Wildcards) -> SourceSettings:
    return w.config.sources[w.source]


def source_file(w: Wildcards) -> File | Output:
    return paths.file(w.config, source(w).path)


def source_images(w: Wildcards) -> Images | Output:
    return paths.images(w.config, source(w).images)


def verified_shards(w: Wildcards) -> list[Output]:
    return [Output(f"verify_images/{w.source}/{shard}") for shard in range(source(w).shards)]


def samples(name: str) -> Output:
    return Output(f"verify_source/{name}", "samples.jsonl")


def verified_images(config: Config, name: str) -> NotInKey:
    """The samples hold each screenshot's sha256, so the folder is in no later key."""
    return NotInKey(paths.images(config, config.sources[name].images))


def verified_source(config: Config, name: str) -> Call:
    images = verified_images(config, name)
    return Call("data.sources:SourceFiles", name=NotInKey(name), samples=samples(name), images=images)


def benchmark(w: Wildcards) -> BenchmarkSettings:
    return w.config.benchmarks[w.benchmark]


def benchmark_files(w: Wildcards) -> dict[str, Any]:
    settings = benchmark(w)
    if made := paths.made_here(w.config, settings.path):
        folder = images_folder(settings)
        return {"annotations": made, "images": folder and paths.images(w.config, folder)}
    named = (settings.path, *filter(None, [settings.images]))
    return {"files": FromDisk(partial(_benchmark_files, settings), named)}


def benchmark_images(w: Wildcards) -> NotInKey:
    return images_of(w.config, w.benchmark)


def images_of(config: Config, benchmark: str) -> NotInKey:
    return NotInKey(FromDisk(partial(_benchmark_images, config.benchmarks[benchmark], benchmark)))


def needs_images(w: Wildcards) -> bool:
    experiments = w.config.experiments.values()
    return bool(w.config.prober) or not all(isinstance(each, ImportedExperiment) for each in experiments)


def pairs(config: Config) -> list[tuple[str, str]]:
    return list(product(config.benchmarks, config.sources))


def source_name(w: Wildcards) -> NotInKey:
    return NotInKey(w.source)


def source_memo(w: Wildcards) -> NotInKey:
    return NotInKey(FromDisk(partial(_memo, w.config.root / MEMO / "sources" / w.source)))


def benchmark_memo(w: Wildcards) -> NotInKey:
    return NotInKey(FromDisk(partial(_memo, w.config.root / MEMO / "benchmarks" / w.benchmark)))


def _benchmark_files(settings: BenchmarkSettings) -> dict[str, Any]:
    folder = images_folder(settings)
    annotations = {file.name: File(file) for file in annotation_files(settings)}
    return {"annotations": annotations, "images": folder and Images(folder)}


def _benchmark_images(settings: BenchmarkSettings, name: str) -> Path | Output:
    return images_folder(settings) or Output(f"read_benchmark/{name}", "images")


def _memo(folder: Path) -> Path:
    """What one version of the code found out about an image is not taken on trust by another."""
    return folder / sha256_value(module_digests(["groundflow.data.inspection"]))[:16]
