"""No click in place of a doubtful one."""

from dataclasses import replace

from groundflow.data.clicks import Click


def abstain(click: Click, below: float) -> Click:
    """`below` is the least confidence that still clicks."""
    is_doubtful = click.x is not None and click.confidence is not None and click.confidence < below
    return replace(click, x=None, y=None, method="abstained") if is_doubtful else click
