"""The page and the table that sum up every other job."""

from collections.abc import Collection

from groundflow.config.root import Config
from groundflow.plan.job import THREADS, Call, Job, Output
from groundflow.plan.stages.data import benchmark_images, source_images
from groundflow.plan.stages.evaluation import predict_jobs
from groundflow.plan.stages.training import trained


def job(config: Config, others: Collection[str]) -> Job:
    def result(name: str) -> Output | None:
        return Output(name) if name in others else None

    sources = {
        name: Call(
            "report.inputs:Source",
            folder=result(f"verify_source/{name}"),
            images=source_images(config, name),
            labels=result(f"rank_labels/{name}"),
        )
        for name in config.sources
    }
    benchmarks = {
        name: Call(
            "report.inputs:Benchmark",
            folder=result(f"read_benchmark/{name}"),
            images=benchmark_images(config, name),
            leaks={source: result(f"find_leaks/{name}/{source}") for source in config.sources},
        )
        for name in config.benchmarks
    }
    evaluations = [
        Call(
            "report.inputs:Evaluation",
            experiment=name,
            benchmark=benchmark,
            predictions=Output(f"collect_predictions/{name}/{benchmark}", "predictions.jsonl"),
            scores=result(f"score/{name}/{benchmark}"),
            probe=result(f"judge_clicks/{name}/{benchmark}"),
            jobs=[each.name for each in predict_jobs(config, name, benchmark)],
        )
        for name, experiment in config.experiments.items()
        for benchmark in config.benchmarks_of(experiment)
    ]
    results = Call(
        "report.inputs:Results",
        config=config.model_dump(mode="json", exclude={"resources"}),
        sources=sources,
        benchmarks=benchmarks,
        evaluations=evaluations,
        models={name: result(f"train_model/{name}") for name in trained(config)},
        jobs={name: result(name) for name in others},
    )
    return Job("write_report", Call("report.page:write_report", results=results, workers=THREADS), "cores")
