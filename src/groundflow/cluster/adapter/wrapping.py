"""The one way in which the adapter changes Snakemake."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def wrap(owner: Any, wrapper: Callable[..., Any]) -> None:
    """Replace the owner's function or property of the wrapper's name. The wrapper is given the original first."""
    original = getattr(owner, wrapper.__name__)
    function = original.fget if isinstance(original, property) else original
    assert function
    wrapped = wraps(function)(lambda *args, **kwargs: wrapper(function, *args, **kwargs))
    setattr(owner, wrapper.__name__, property(wrapped) if isinstance(original, property) else wrapped)
