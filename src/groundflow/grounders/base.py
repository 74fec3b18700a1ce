"""What a trained model, a checkpoint, a coordinate generator and a refinement of any of them have in common."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from PIL import Image

from groundflow.data.clicks import Click


class Grounder(Protocol):
    """One that is safe to call from several threads says how many help, in an attribute `threads`."""

    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        """A click for each instruction, the same as if it were the only one."""
        ...


@runtime_checkable
class Refiner(Protocol):
    def improve(
        self, open_image: Callable[[], Image.Image], instructions: Sequence[str], clicks: list[Click]
    ) -> list[Click]:
        """What `ground` would give, from the clicks of a first look that was taken before."""
        ...


def threads_of(grounder: Grounder) -> int:
    return getattr(grounder, "threads", 1)
