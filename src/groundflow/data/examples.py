"""A benchmark's examples, in the one form that later stages read."""

from typing import Literal

import msgspec
import numpy as np

from groundflow.data.samples import Box


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    """What counts as right, in pixels of the screenshot."""

    kind: Literal["box", "polygon", "refusal"]
    box: Box | None = None
    """x0, y0, x1, y1 as released, so it may leave the image. Of a polygon, its bounds; of a refusal, None."""
    polygon: list[tuple[float, float]] = []

    @classmethod
    def of_polygon(cls, corners: list[tuple[float, float]]) -> "Target":
        xs, ys = zip(*corners, strict=True)
        return cls("polygon", (min(xs), min(ys), max(xs), max(ys)), corners)

    def hit(self, x: float | None, y: float | None) -> bool:
        """Edges are inside. No click is a miss, except that a refusal asks for none."""
        if x is None or y is None:
            return self.box is None
        if self.box is None:
            return x < 0 and y < 0
        x0, y0, x1, y1 = self.box
        return x0 <= x <= x1 and y0 <= y <= y1 and (self.kind == "box" or self._in_polygon(x, y))

    def area(self, width: int, height: int) -> float:
        """The pixels that a click on the screenshot can hit."""
        if self.box is None:
            return 0.0
        if self.kind == "polygon":
            x, y = np.clip(self.polygon, 0, (width, height)).T
            return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)
        x0, y0, x1, y1 = self.box
        return max(min(x1, width) - max(x0, 0), 0) * max(min(y1, height) - max(y0, 0), 0)

    def _in_polygon(self, x: float, y: float) -> bool:
        inside = False
        for (ax, ay), (bx, by) in zip(self.polygon, self.polygon[1:] + self.polygon[:1], strict=True):
            side = (bx - ax) * (y - ay) - (by - ay) * (x - ax)
            if side == 0 and min(ax, bx) <= x <= max(ax, bx) and min(ay, by) <= y <= max(ay, by):
                return True
            if (ay > y) != (by > y) and (side > 0) == (by > ay):
                inside = not inside
        return inside


class Example(msgspec.Struct, frozen=True):
    id: str
    image: str
    """Relative to the benchmark's images folder."""
    sha256: str | None
    """None where the image is absent, which only the scoring of someone else's predictions allows."""
    width: int
    height: int
    instruction: str
    target: Target | None
    """None where the example has no label."""
    groups: dict[str, list[str]] = {}
    """For each table of the benchmark, the rows that count this example."""

    @property
    def screenshot(self) -> str:
        """Equal for examples that share a screenshot."""
        return self.sha256 or self.image

    @property
    def has_odd_box(self) -> bool:
        """Whether the target leaves the image or has no area."""
        if not (self.target and self.target.box):
            return False
        x0, y0, x1, y1 = (round(value, 3) for value in self.target.box)
        return not (0 <= x0 < x1 <= self.width and 0 <= y0 < y1 <= self.height)


class Question(msgspec.Struct, frozen=True):
    """An example without its label, so that mending a label predicts nothing again."""

    id: str
    image: str
    sha256: str
    instruction: str
