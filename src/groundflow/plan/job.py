"""A job is one library call. Its arguments say what it reads, and so what its key is and what it waits for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from groundflow.cache.store import LOGS, RESULTS
from groundflow.config.base import Section

JOBS = RESULTS / "jobs"

# An argument is a plain value, a section of the config, a list or dict of arguments, or one of the classes below.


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


@dataclass(frozen=True)
class Model:
    """A user's folder or a job's result, keyed by the files that loading a model reads."""

    folder: Path | Output


@dataclass(frozen=True)
class Revision:
    """The model's Hub commit, or else its digest."""

    model: Model


@dataclass(frozen=True)
class Digest:
    """The digest of an argument and of some modules' import closure."""

    of: Any
    modules: tuple[str, ...]


@dataclass(frozen=True)
class Unkeyed:
    """An argument that changes no result, or that another argument already stands for in the key."""

    value: Any


@dataclass(frozen=True)
class Lazy:
    """An argument that takes a look at the disk, which is put off until its job is wanted."""

    find: Callable[[], Any]


@dataclass(frozen=True)
class Threads:
    """The cores that the job was given."""


THREADS = Unkeyed(Threads())


class Call:
    """`Call("data.convert:convert", raw=...)` calls that function of groundflow, imported only when it is run."""

    def __init__(self, function: str, /, **arguments: Any) -> None:
        self.module, _, self.function = f"groundflow.{function}".partition(":")
        self.arguments = arguments


@dataclass(frozen=True)
class Later:
    """Gives the stage a function that makes the call, for what is costly and may not be needed."""

    call: Call


@dataclass(frozen=True)
class Job:
    name: str
    """Its rule's name, and then the rule's wildcards, joined by slashes."""
    call: Call
    """Is also given `out`, the folder to write in."""
    machine: Literal["one core", "cores", "gpu", "train"] = "one core"
    resumes: bool = False
    """It goes on from what an earlier attempt left in `out`."""
    reads: dict[str, Any] = field(default_factory=dict)
    """What it depends on but is not given as an argument."""

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @property
    def link(self) -> Path:
        return JOBS / self.name

    @property
    def log(self) -> Path:
        return LOGS / f"{self.name}.log"

    @property
    def runs_a_model(self) -> bool:
        return self.machine in ("gpu", "train")

    def parts(self, *, unkeyed: bool = False) -> Iterator[tuple[str, Any]]:
        """Every call and argument, flattened and labelled."""
        yield from _parts(self.call, "", unkeyed)
        yield from _parts(self.reads, "", unkeyed)

    def upstream(self, *, unkeyed: bool = False) -> list[str]:
        """The jobs whose results are in this one's key; with `unkeyed`, all that it needs in order to run."""
        parts = (part.folder if isinstance(part, Model) else part for _, part in self.parts(unkeyed=unkeyed))
        return list(dict.fromkeys(part.job for part in parts if isinstance(part, Output)))


def _parts(value: Any, label: str, unkeyed: bool) -> Iterator[tuple[str, Any]]:
    inner: dict[Any, Any] = {}
    match value:
        case Call():
            yield label, value
            inner = value.arguments
        case Digest():
            yield label, value
            inner = {"of": value.of}
        case dict():
            inner = value
        case list():
            inner = dict(enumerate(value))
        case Later(wrapped) | Revision(wrapped):
            yield from _parts(wrapped, label, unkeyed)
        case Lazy(find):
            yield from _parts(find(), label, unkeyed)
        case Unkeyed(wrapped):
            yield from _parts(wrapped, label, unkeyed) if unkeyed else ()
        case _:
            yield label, value
    for name, argument in inner.items():
        yield from _parts(argument, f"{label}.{name}" if label else str(name), unkeyed)


def without(settings: Section, *names: str) -> Section:
    """The settings with these at their defaults, so that a job neither sees them nor has them in its key."""
    return settings.model_copy(update={name: type(settings).model_fields[name].default for name in names})
