"""Wraps a grounder as a refined experiment asks. Only re-ranking imports torch."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PIL import Image

from groundflow.config.probing import RefinedExperiment
from groundflow.data.clicks import Click
from groundflow.grounders.abstain import abstain
from groundflow.grounders.base import Grounder, threads_of
from groundflow.grounders.zoom import Zoom

if TYPE_CHECKING:
    from groundflow.probing.judge import Judge


class Refined:
    def __init__(self, grounder: Callable[[], Grounder], experiment: RefinedExperiment, judge: "Judge | None") -> None:
        """`grounder` loads the model, which is put off until it must look. `judge` is needed for re-ranking only."""
        self.load, self.experiment, self.judge = grounder, experiment, judge
        self.threads = threads_of(self.grounder) if experiment.needs_model else 1

    @cached_property
    def grounder(self) -> Grounder:
        if not self.experiment.rerank:
            return self.load()
        from groundflow.grounders.rerank import Rerank

        if self.judge is None:
            raise ValueError("re-ranking needs a judge")
        return Rerank(self.load(), self.judge, self.experiment.regions)

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        return self.improve(lambda: image, instructions, self.grounder.ground(image, instructions))

    def improve(
        self, open_image: Callable[[], Image.Image], instructions: Sequence[str], clicks: list[Click]
    ) -> list[Click]:
        if self.experiment.zoom:
            clicks = Zoom(self.grounder, self.experiment.zoom_size).look_again(open_image(), instructions, clicks)
        if below := self.experiment.abstain_below:
            clicks = [abstain(click, below) for click in clicks]
        return clicks
