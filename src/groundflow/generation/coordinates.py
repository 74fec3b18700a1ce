"""The numbers in an answer, and the pixels that they mean."""

from typing import NamedTuple

Point = tuple[float, float]


class Space(NamedTuple):
    """Coordinates that run from 0 at the screenshot's top left to these numbers at its bottom right."""

    width: int
    height: int

    def to_pixels(self, point: Point, size: tuple[int, int]) -> Point:
        x, y = map(_to_pixel, point, self, size)
        return x, y


THOUSANDTHS = Space(1000, 1000)


def space_of(coordinates: str, size: tuple[int, int], resized: tuple[int, int]) -> Space:
    """For a screenshot of `size`, which the model sees as `resized`."""
    spaces = {"thousandths": THOUSANDTHS, "fractions": (1, 1), "resized-pixels": resized, "pixels": size}
    return Space(*spaces[coordinates])


def _to_pixel(value: float, extent: int, side: int) -> float:
    # The far edge itself is just off the screen, so it stands for the middle of the last step.
    if value == extent:
        value -= 0.5 if extent > 1 else 0.0005
    return float(value) if extent == side else value * side / extent
