"""From a user's files to verified samples and examples."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from groundflow.cache.digests import sha256_value
from groundflow.cache.modules import module_digests
from groundflow.cache.store import MEMO
from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.config.root import Config, ImportedExperiment
from groundflow.data.benchmarks.files import annotation_files, images_folder
from groundflow.plan import paths
from groundflow.plan.job import THREADS, Call, File, Job, Lazy, Output, Unkeyed

GATES = ("verify_source", "read_benchmark")
"""No job that runs a model starts before all the jobs of these stages have passed."""


def jobs(config: Config) -> Iterator[Job]:
    for name, screens in config.screens.items():
        yield Job(f"generate_screens/{name}", Call("data.screens.generate:generate_screens", settings=screens))
    for name, source in config.sources.items():
        yield from _source(config, name, source)
    for name, benchmark in config.benchmarks.items():
        yield _benchmark(config, name, benchmark)
        yield from (_leaks(config, name, source) for source in config.sources)


def samples(name: str) -> Output:
    return Output(f"verify_source/{name}", "samples.jsonl")


def source_files(config: Config, name: str) -> Call:
    images = source_images(config, name)
    return Call("data.sources:SourceFiles", name=Unkeyed(name), samples=samples(name), images=images)


def source_images(config: Config, name: str) -> Unkeyed:
    """The samples hold each screenshot's sha256, so the folder is in no later key."""
    return Unkeyed(paths.images(config, config.sources[name].images))


def examples(benchmark: str) -> Output:
    return Output(f"read_benchmark/{benchmark}", "examples.jsonl")


def benchmark_images(config: Config, name: str) -> Unkeyed:
    def find() -> Any:
        folder = images_folder(config.benchmarks[name])
        return paths.images(config, folder) if folder else Output(f"read_benchmark/{name}", "images")

    return Unkeyed(Lazy(find))


def _source(config: Config, name: str, source: SourceSettings) -> Iterator[Job]:
    records, index = Output(f"convert/{name}", "records.jsonl"), Output(f"index/{name}", "records.jsonl.idx")
    yield Job(records.job, Call("data.convert:convert", raw=paths.file(config, source.path), boxes=source.boxes))
    yield Job(
        index.job,
        Call(
            "data.convert:index_records", records=records, expected_records=source.expected_records, name=Unkeyed(name)
        ),
    )
    shards = [Output(f"verify_images/{name}/{shard}") for shard in range(source.shards)]
    for number, shard in enumerate(shards):
        call = Call(
            "data.verify:verify_images",
            records=records,
            index=index,
            images=paths.images(config, source.images),
            boxes=source.boxes,
            shard=number,
            shards=source.shards,
            workers=THREADS,
            memo=_memo("data.verify", name),
        )
        yield Job(shard.job, call, "cores", resumes=True)
    call = Call(
        "data.finish:finish_source",
        name=Unkeyed(name),
        settings=source,
        records=records,
        index=index,
        shards=shards,
    )
    yield Job(f"verify_source/{name}", call)


def _benchmark(config: Config, name: str, benchmark: BenchmarkSettings) -> Job:
    def reads() -> Any:
        made = paths.made_here(config, benchmark.path)
        annotations = made or {file.name: File(file) for file in annotation_files(benchmark)}
        folder = images_folder(benchmark)
        return {"annotations": annotations, "images": folder and paths.images(config, folder)}

    models = [each for each in config.experiments.values() if not isinstance(each, ImportedExperiment)]
    call = Call(
        "data.benchmarks.prepare:prepare_benchmark",
        settings=benchmark,
        need_images=bool(models or config.prober),
        workers=THREADS,
        memo=_memo("data.benchmarks.prepare", name),
    )
    return Job(f"read_benchmark/{name}", call, "cores", reads={"benchmark": Lazy(reads)})


def _leaks(config: Config, benchmark: str, source: str) -> Job:
    ours, theirs = f"verify_source/{source}", f"read_benchmark/{benchmark}"
    call = Call(
        "scoring.leakage:find_leaks",
        benchmark=Unkeyed(Output(theirs)),
        benchmark_images=benchmark_images(config, benchmark),
        source=Unkeyed(Output(ours)),
        source_images=source_images(config, source),
    )
    reads = {"fingerprints": [Output(job, "fingerprints.jsonl") for job in (theirs, ours)]}
    return Job(f"find_leaks/{benchmark}/{source}", call, reads=reads)


def _memo(module: str, name: str) -> Unkeyed:
    """What one version of the code found out about an image is not taken on trust by another."""

    def find() -> Path:
        return MEMO / module / name / sha256_value(module_digests([f"groundflow.{module}"]))[:16]

    return Unkeyed(Lazy(find))
