"""Wraps a grounder as a refined experiment asks. Only re-ranking imports torch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from groundflow.config.probing import RefinedExperiment
from groundflow.data.clicks import Click
from groundflow.grounders.abstain import Abstain
from groundflow.grounders.base import Grounder, threads_of
from groundflow.grounders.zoom import Zoom

if TYPE_CHECKING:
    from groundflow.probing.judge import Judge


class Refined(NamedTuple):
    ground: Callable[[Image.Image, Sequence[str]], list[Click]]
    threads: int


def refine(grounder: Grounder, experiment: RefinedExperiment, judge: "Judge | None") -> Refined:
    """`judge` is needed for re-ranking only."""
    if experiment.rerank:
        from groundflow.grounders.rerank import Rerank

        if judge is None:
            raise ValueError("re-ranking needs a judge")
        grounder = Rerank(grounder, judge, experiment.regions)
    threads = threads_of(grounder)
    if experiment.zoom:
        grounder = Zoom(grounder, experiment.zoom_size)
    if experiment.abstain_below is not None:
        grounder = Abstain(grounder, experiment.abstain_below)
    return Refined(grounder.ground, threads)
