"""What a rule can hand to its function. Each kind says what goes into the job's key, and what the job waits for.

An argument is a plain value, a section of the config, a list or dict of arguments, or one of these.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundflow.config.base import Section


@dataclass(frozen=True)
class File:
    """A user's file, keyed by its bytes."""

    path: Path


@dataclass(frozen=True)
class Images:
    """A user's folder that is too large to hash while planning, keyed by its listing."""

    path: Path


@dataclass(frozen=True)
class Output:
    """A file or folder in another job's result, keyed by its bytes."""

    job: str
    path: str = ""
    if_any: bool = False
    """A result without files is left out of the key, as if there were no such argument."""


@dataclass(frozen=True)
class Model:
    """A user's folder or a job's result, keyed by the files that loading a model reads."""

    folder: Path | Output


@dataclass(frozen=True)
class Revision:
    """The model's Hub commit, or else its digest."""

    model: Model


@dataclass(frozen=True)
class Settings:
    """A section of the config, with the defaults that depend on its model filled in."""

    section: Section
    model: Model
    without: tuple[str, ...] = ()
    """Settings that the function does not use. It sees their defaults, and they are not in the key."""


@dataclass(frozen=True)
class PixelBudget:
    """`max_pixels`, or the model's own."""

    model: Model
    max_pixels: int | None


@dataclass(frozen=True)
class BySource:
    """An argument for each source, in an order that their names do not decide."""

    arguments: dict[str, Any]
    samples: dict[str, Output]
    as_list: bool = False


@dataclass(frozen=True)
class FeatureKey:
    """Names the stored features of a backbone that this code may add to."""

    backbone: Model
    stage: str
    module: str


@dataclass(frozen=True)
class Code:
    """A module that the result rests on, although the function does not import it."""

    module: str


@dataclass(frozen=True)
class NotInKey:
    """An argument that changes no result, or that another argument already stands for in the key."""

    value: Any


@dataclass(frozen=True)
class HeadStart(NotInKey):
    """The `Output` of a job that has done part of this one's work, from inputs that are all in this one's key."""


@dataclass(frozen=True)
class FromDisk:
    """An argument that takes a look at the disk, which is put off until the key is needed."""

    find: Callable[[], Any]
    """Is sent to the job, so it is no lambda."""
    paths: tuple[Path, ...] = ()
    """What it looks at, which a user's rule may have yet to make."""


@dataclass(frozen=True)
class Threads:
    """The cores that the job was given."""


THREADS = NotInKey(Threads())


class Call:
    """`Call("data.convert:convert", raw=...)` calls that function of groundflow, imported only when it is run."""

    def __init__(self, function: str, /, **arguments: Any) -> None:
        self.module, _, self.function = f"groundflow.{function}".partition(":")
        self.arguments = arguments


@dataclass(frozen=True)
class Deferred:
    """Gives the stage a function that makes the call, for what is costly and may not be needed."""

    call: Call
    kept: bool = False
    """What it makes stays in memory, for the next job of the process that makes the same call."""
