"""A job is one library call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from groundflow.cache.store import JOBS, LOGS
from groundflow.plan.arguments import (
    BySource,
    Call,
    Deferred,
    File,
    FromDisk,
    Images,
    Model,
    NotInKey,
    Output,
    Revision,
)

Machine = Literal["one core", "cores", "gpu", "train"]
REFUSAL = "refused.json"
"""All that a job stores when it raises `Refused`, and all that the jobs which depend on it store."""


@dataclass(frozen=True)
class Job:
    name: str
    """Its stage, and then its wildcards, joined by slashes."""
    call: Call
    """Is also given `out`, the folder to write in."""
    machine: Machine = "one core"
    resumes: bool = False
    """It goes on from what an earlier attempt left in `out`."""
    reads_refusals: bool = False
    reads: dict[str, Any] = field(default_factory=dict)
    """What it depends on but is not given as an argument."""
    root: Path = Path()
    files: dict[Path, str] = field(default_factory=dict)
    """For each of its paths under `results/`, the file of the result that it links to."""

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @property
    def link(self) -> Path:
        return self.root / JOBS / self.name

    @property
    def log(self) -> Path:
        return self.root / LOGS / f"{self.name}.log"

    @property
    def runs_a_model(self) -> bool:
        return self.machine in ("gpu", "train")

    def parts(self, *, unkeyed: bool = False, expand: Callable[[Any], Any] | None = None) -> Iterator[tuple[str, Any]]:
        """Every call and argument, flattened and labelled. `expand` works out those that need a look at the disk."""
        for value in (self.call, self.reads):
            yield from _parts(value, "", unkeyed, expand)

    def upstream(self, *, unkeyed: bool = False) -> list[str]:
        """The jobs whose results are in this one's key; with `unkeyed`, all that it needs in order to run."""
        parts = (part.folder if isinstance(part, Model) else part for _, part in self.parts(unkeyed=unkeyed))
        return list(dict.fromkeys(part.job for part in parts if isinstance(part, Output)))

    def users_paths(self) -> list[Path]:
        """The files and folders in its key that are not groundflow's."""
        paths: list[Path] = []
        for _, part in self.parts():
            match part:
                case File(path) | Images(path) | Model(Path() as path):
                    paths.append(path)
                case FromDisk():
                    paths += part.paths
        return paths


def _parts(value: Any, label: str, unkeyed: bool, expand: Callable[[Any], Any] | None) -> Iterator[tuple[str, Any]]:
    inner: dict[Any, Any] = {}
    match value:
        case Call():
            yield label, value
            inner = value.arguments
        case dict():
            inner = value
        case list():
            inner = dict(enumerate(value))
        case BySource():
            inner = dict(enumerate((expand(value) if expand else value.arguments).values()))
        case FromDisk() if expand:
            yield from _parts(expand(value), label, unkeyed, expand)
        case Deferred(wrapped) | Revision(wrapped):
            yield from _parts(wrapped, label, unkeyed, expand)
        case NotInKey(wrapped):
            yield from _parts(wrapped, label, unkeyed, expand) if unkeyed else ()
        case _:
            yield label, value
    for name, argument in inner.items():
        yield from _parts(argument, f"{label}.{name}" if label else str(name), unkeyed, expand)
