"""For the model card's rule, in rules/report.smk."""

from groundflow.plan.arguments import Output
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import paths, training


def hub_backbone(w: Wildcards) -> str | None:
    return paths.on_hub(training.experiment(w))


def sources(w: Wildcards) -> dict[str, Output]:
    names = w.config.sources_of(training.experiment(w))
    return {name: Output(f"verify_source/{name}", "summary.json") for name in names}


def scores(w: Wildcards) -> dict[str, Output]:
    return {name: Output(f"score/{w.experiment}/{name}", "metrics.json") for name in w.config.benchmarks}
