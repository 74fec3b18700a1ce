"""No click in place of a doubtful one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from groundflow.data.clicks import Click
from groundflow.grounders.base import Grounder


@dataclass(frozen=True)
class Abstain:
    grounder: Grounder
    below: float
    """The least confidence that still clicks."""

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        return [
            replace(click, x=None, y=None, method="abstained") if self._doubts(click) else click
            for click in self.grounder.ground(image, instructions)
        ]

    def _doubts(self, click: Click) -> bool:
        return click.x is not None and click.confidence is not None and click.confidence < self.below
