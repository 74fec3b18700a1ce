"""For rules/report.smk."""

from groundflow import __version__
from groundflow.plan.arguments import Call, NotInKey, Output
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import data, evaluation, training
from groundflow.plan.job import REFUSAL


def release(w: Wildcards) -> dict[str, str]:
    return {"release": __version__}


def results(w: Wildcards) -> Call:
    config, others = w.config, w.plan.jobs_before("write_report")

    def result(name: str) -> Output | None:
        return Output(name) if name in others else None

    sources = {
        name: Call(
            "report.inputs:Source",
            folder=result(f"verify_source/{name}"),
            images=data.verified_images(config, name),
            labels=result(f"rank_labels/{name}"),
        )
        for name in config.sources
    }
    benchmarks = {
        name: Call(
            "report.inputs:Benchmark",
            folder=result(f"read_benchmark/{name}"),
            images=data.images_of(config, name),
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
            jobs=evaluation.first_look_jobs(config, name, benchmark)
            + evaluation.clicking_jobs(config, name, benchmark),
            snapshots=Output(job, "snapshots.json")
            if (job := f"score_snapshots/{name}/{benchmark}") in others
            else None,
            refused=NotInKey(Output(f"score/{name}/{benchmark}", REFUSAL)),
        )
        for name, benchmark in evaluation.pairs(config)
    ]
    return Call(
        "report.inputs:Results",
        config=config.model_dump(mode="json", exclude={"resources"}),
        sources=sources,
        benchmarks=benchmarks,
        evaluations=evaluations,
        models={name: result(f"train_model/{name}") for name in training.trained(config)},
        jobs={name: result(name) for name in others},
    )
