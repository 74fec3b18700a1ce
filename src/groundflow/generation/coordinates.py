"""The numbers in an answer, and the pixels that they mean."""

from typing import NamedTuple

Point = tuple[float, float]


class Space(NamedTuple):
    """Coordinates that run from 0 at the screenshot's top left to these numbers at its bottom right."""

    width: int
    height: int

    def to_pixels(self, point: Point, size: tuple[int, int]) -> Point:
        # The far edge itself is just off the screen, so it stands for the middle of the last step.
        x, y = (min(value, extent - 0.5) * side / extent for value, extent, side in zip(point, self, size, strict=True))
        return x, y


THOUSANDTHS = Space(1000, 1000)
