"""Wraps a grounder as a refined experiment asks."""

from groundflow.config.probing import RefinedExperiment
from groundflow.grounders.abstain import Abstain
from groundflow.grounders.base import Grounder
from groundflow.grounders.rerank import Rerank
from groundflow.grounders.zoom import Zoom
from groundflow.probing.judge import Judge


def refine(grounder: Grounder, experiment: RefinedExperiment, judge: Judge | None) -> Grounder:
    """`judge` is needed for re-ranking only."""
    if experiment.rerank:
        if judge is None:
            raise ValueError("re-ranking needs a judge")
        grounder = Rerank(grounder, judge, experiment.regions)
    if experiment.zoom:
        grounder = Zoom(grounder, experiment.zoom_size)
    if experiment.abstain_below is not None:
        grounder = Abstain(grounder, experiment.abstain_below)
    return grounder
