"""What decoding needs of a model that writes its answer token by token."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from PIL.Image import Image
    from torch import Tensor


class Question(NamedTuple):
    system: str | None
    before: str
    """The user's text before the screenshot."""
    after: str


Query = tuple[Any | None, Question]
"""A screenshot as `encode_image` gave it, or None to ask without one, and the question."""


class Decoding(Protocol):
    """A batch of answers under way, with their cache."""

    states: Tensor
    """[rows, width]: the final state at each row's last position."""

    def advance(self, tokens: Tensor) -> None:
        """Append one token to each row."""


class Writer(Protocol):
    head: Tensor
    """[vocabulary, width]: the output embeddings."""

    def encode_image(self, image: Image) -> Any:
        """Everything that the questions about one screenshot can share."""

    def begin(self, queries: Sequence[Query], opening: Sequence[int]) -> Decoding:
        """Read the queries, and start each answer with the tokens of `opening`."""


def logits_of(states: Tensor, head: Tensor, tokens: Tensor) -> Tensor:
    """The output head on these tokens only: [rows, len(tokens)]."""
    if 4 * len(tokens) > len(head):  # Copying most of the matrix would cost more than multiplying by all of it.
        return (states @ head.T)[:, tokens]
    return states @ head[tokens].T
