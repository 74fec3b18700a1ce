"""A line of `outcomes.jsonl`."""

import msgspec


class Outcome(msgspec.Struct, frozen=True):
    id: str
    screenshot: str
    """Equal for examples that share a screenshot."""
    hit: bool | None
    """None where the example has no label."""
    leaked: bool = False
