"""The prober's audit, its verdicts on clicks, and its doubts about labels."""

from collections.abc import Iterator
from typing import Any

from groundflow.config.probing import ProberSettings
from groundflow.config.root import Config
from groundflow.plan import paths
from groundflow.plan.job import Call, Job, Output, without
from groundflow.plan.stages.data import benchmark_images, examples, samples, source_files
from groundflow.plan.stages.training import trained

_SAMPLING = ("audit_examples", "clicks", "seed")


def jobs(config: Config) -> Iterator[Job]:
    if not (prober := config.prober):
        return
    for benchmark in [prober.audit_on] if prober.audit_on else config.benchmarks:
        call = Call("probing.audit:audit", **_prober(config, "clicks"), **_benchmark(config, benchmark))
        yield Job(f"audit_prober/{benchmark}", call, "gpu")
    for name, experiment in config.experiments.items():
        for benchmark in config.benchmarks_of(experiment):
            call = Call(
                "probing.verdicts:judge",
                **_prober(config),
                **_benchmark(config, benchmark),
                audit=_audit(prober, benchmark),
                predictions=Output(f"collect_predictions/{name}/{benchmark}", "predictions.jsonl"),
            )
            yield Job(f"judge_clicks/{name}/{benchmark}", call, "gpu")
    for source in screened_sources(config):
        yield from _screening(config, source, prober.shards)


def screened_sources(config: Config) -> list[str]:
    filtering = [each for each in trained(config).values() if each.min_label_score is not None]
    asked = config.prober.screen_labels if config.prober else []
    return sorted({*asked, *(source for each in filtering for source in config.sources_of(each))})


def trusted_judge(config: Config, benchmark: str) -> Call:
    prober = _prober(config, *_SAMPLING)
    return Call("probing.judge:trusted_judge", **prober, audit=_audit(prober["settings"], benchmark))


def _screening(config: Config, source: str, shards: int) -> Iterator[Job]:
    arguments = _prober(config, *_SAMPLING) | {"source": source_files(config, source), "shards": shards}
    folders = [Output(f"screen_labels/{source}/{shard}") for shard in range(shards)]
    for shard, folder in enumerate(folders):
        yield Job(folder.job, Call("probing.labels:screen_labels", **arguments, shard=shard), "gpu", resumes=True)
    yield Job(
        f"rank_labels/{source}", Call("probing.doubts:rank_labels", samples=samples(source), shard_folders=folders)
    )


def _prober(config: Config, *unused: str) -> dict[str, Any]:
    assert config.prober
    return {"settings": without(config.prober, *unused), "model": paths.model(config, config.prober)}


def _benchmark(config: Config, name: str) -> dict[str, Any]:
    return {"examples": examples(name), "images": benchmark_images(config, name)}


def _audit(prober: ProberSettings, benchmark: str) -> Output:
    return Output(f"audit_prober/{prober.audit_on or benchmark}", "audit.json")
