"""The source files that decide a stage's result: what its module imports, directly or not."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from groundflow.cache.digests import sha256_file

PACKAGE = Path(__file__).parents[1]
# A new option, or a change to the plumbing, must not retrain a model.
UNKEYED = {"errors", "config", "cache", "plan", "cli"}

# Patterns, because parsing every module would take longer than the rest of planning.
_IMPORT = re.compile(r"^\s*from groundflow([\w.]*) import (\([^)]*\)|.*)|^\s*import groundflow([\w.]*)", re.MULTILINE)
_FOR_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?:[ \t].*\n|\n)*", re.MULTILINE)


def module_digests(modules: Iterable[str]) -> dict[str, str]:
    """The sha256 of each file in the modules' import closure, by its path in the package."""
    pending = [file for module in modules for file in _source(module.removeprefix("groundflow"))]
    found = set()
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += _imports(file)
    for package in {file.partition("/")[0] for file in found}:
        found.update(_templates(package))
    return {file: _digest(file) for file in sorted(found)}


def _source(dotted: str) -> Iterator[str]:
    parts = dotted.split(".")[1:]
    if parts and parts[0] not in UNKEYED and (PACKAGE / (file := "/".join(parts) + ".py")).is_file():
        yield file


@cache
def _imports(file: str) -> list[str]:
    text = _FOR_TYPES_ONLY.sub("", (PACKAGE / file).read_text(encoding="utf-8"))
    dotted = []
    for package, names, module in _IMPORT.findall(text):
        dotted += [module, package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return [file for name in dotted for file in _source(name)]


@cache
def _templates(package: str) -> list[str]:
    """They count for every module of their package."""
    files = (PACKAGE / package / "templates").rglob("[!.]*")
    return [path.relative_to(PACKAGE).as_posix() for path in files if path.is_file()]


@cache
def _digest(file: str) -> str:
    return sha256_file(PACKAGE / file)
