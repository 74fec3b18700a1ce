"""The one way in which the adapter changes Snakemake."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def wrap(owner: Any, wrapper: Callable[..., Any]) -> None:
    """Replace the owner's function of the wrapper's name. The wrapper is given the original first."""
    original = getattr(owner, wrapper.__name__)
    setattr(owner, wrapper.__name__, wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))
