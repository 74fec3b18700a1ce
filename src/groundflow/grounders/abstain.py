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
            replace(click, x=None, y=None, method="abstained") if click.confidence < self.below else click
            for click in self.grounder.ground(image, instructions)
        ]
