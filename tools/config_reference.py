"""Writes config/README.md from the typed config."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from groundflow.config.root import KINDS, Config

REFERENCE = Path(__file__).parents[1] / "config" / "README.md"
INTRODUCTION = """\
# Config reference

<!-- Written by `make reference` from src/groundflow/config/. -->

`config/config.yaml` is the demo's config. Write your own file, such as this `my.yaml`, and pass it with
`--configfile`. It replaces the demo's config, and is not merged with it.

```yaml
sources:
  mine: {path: train.json, images: shots/}
benchmarks:
  pro: {path: data/ScreenSpot-Pro, layout: screenspot-pro}
experiments:
  fast: {backbone: Qwen/Qwen3.5-0.8B, freeze: vision, max_steps: 2000}
```

```sh
groundflow doctor --configfile my.yaml
snakemake -c 4 all --configfile my.yaml
```

A misspelt key is an error, and the message suggests the nearest one. `paper.yaml` and `examples/` are complete configs
to start from. A copy of this page in a working folder is not updated by an upgrade, but `groundflow docs config` is.
"""
HEADINGS = "| key | values | default | meaning |\n| --- | --- | --- | --- |\n"
WORDS = {str: "text", int: "integer", float: "number", bool: "`true` or `false`", Path: "path", Any: "anything"}
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def reference() -> str:
    return "\n".join([INTRODUCTION, *sections("Top level", "", Config)])


def sections(title: str, prefix: str, section: type[BaseModel]) -> Iterator[str]:
    section.model_rebuild()
    # The key that tells an experiment's kind, and the other required ones, come first.
    fields = sorted(section.model_fields.items(), key=lambda item: not item[1].is_required())
    rows = "".join(
        f"| `{name}` | {values(field.annotation, field.metadata)} | {default(field)} | {line(field.description)} |\n"
        for name, field in fields
    )
    yield f"## {title}\n\n{line(section.__doc__)}\n\n{HEADINGS}{rows}"
    for name, field in fields:
        path = prefix + name + (".NAME" if get_origin(field.annotation) is dict else "")
        if name == "experiments":
            for key, kind in KINDS.items():
                yield from sections(f"`{path}` with `{key}`", f"{path}.", kind)
        elif inner := next(filter(is_section, (field.annotation, *get_args(field.annotation))), None):
            yield from sections(f"`{path}`", f"{path}.", inner)


def is_section(annotation: object) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def values(annotation: object, constraints: list[object]) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner = [each for note in arguments[1:] for each in getattr(note, "metadata", [note])]
        return values(arguments[0], constraints + inner)
    if origin in (Union, UnionType):
        return ", ".join(dict.fromkeys(values(each, constraints) for each in arguments if each is not NoneType))
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in arguments)
    if origin is dict:
        return f"NAME: {values(arguments[1], [])}"
    if origin in (list, tuple):
        items = [values(each, []) for each in arguments]
        return f"[{', '.join(items if origin is tuple else [*items, '…'])}]"
    if is_section(annotation):
        return "section"
    bounds = [
        f"{sign} {getattr(each, name)}" for name, sign in BOUNDS.items() for each in constraints if hasattr(each, name)
    ]
    return f"{WORDS[annotation]} {' and '.join(bounds)}".strip()


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, {}, [], "") or isinstance(field.default, BaseModel):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", "\\|")


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
