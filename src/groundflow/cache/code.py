"""The code that a result rests on, compared without its comments, docstrings and formatting."""

import ast
import atexit
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from groundflow.cache.digests import sha256_file, sha256_value
from groundflow.cache.files import write_atomically

PACKAGE = Path(__file__).parents[1]
# These only arrange work, or decide settings, which keys hold themselves.
UNKEYED = ("errors", "config", "cache", "plan", "cluster", "cli", "backbones/registry")
_ASSETS = ("*.js", "*.css", "*.html", "templates/[!.]*", "tables/*.yaml")
# Parsing every module would take longer than the rest of planning.
_PARSED = PACKAGE / "__pycache__" / "parsed-modules.json"


def module_digests(modules: Iterable[str]) -> dict[str, str]:
    """A digest of each file that the modules import, directly or not, by its path in the package."""
    pending = [file for module in modules for file in _source(module)]
    found = set()
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            pending += [imported for module in _parsed(file)[1] for imported in _source(module)]
    assets = {asset for file in found for asset in _assets(Path(file).parent)}
    return {file: _parsed(file)[0] for file in sorted(found)} | {file: _asset_digest(file) for file in sorted(assets)}


def code_digest(source: bytes) -> str:
    return sha256_value(_meaning(ast.parse(source)))


def _meaning(node: Any) -> Any:
    """Empty fields are left out, because each Python version has some that others lack."""
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.AST):
        fields = {name: _meaning(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            return
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(str(module), names):
            yield from (module, *(f"{module}.{alias.name}" for alias in names))
    for child in ast.iter_child_nodes(node):
        yield from _imports(child)


@cache
def _source(module: str) -> list[str]:
    """The files that importing it runs, of those of groundflow's that decide results."""
    package, _, path = module.replace(".", "/").partition("/")
    if package != "groundflow" or not path or any(f"{path}/".startswith(f"{name}/") for name in UNKEYED):
        return []
    files = [f"{path}.py", *(f"{folder}/__init__.py" for folder in (path, *Path(path).parents[:-1]))]
    return [file for file in files if (PACKAGE / file).is_file()]


@cache
def _parsed(file: str) -> tuple[str, list[str]]:
    """Its digest, and what it imports."""
    source = (PACKAGE / file).read_bytes()
    raw, remembered = hashlib.sha256(source).hexdigest(), _remembered()
    if remembered.get(file, [None])[0] != raw:
        tree = ast.parse(source, PACKAGE / file)
        ours = [module for module in _imports(tree) if module.startswith("groundflow.")]
        remembered[file] = [raw, sha256_value(_meaning(tree)), ours]
        atexit.unregister(remember)
        atexit.register(remember)
    return remembered[file][1], remembered[file][2]


@cache
def _remembered() -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return json.loads(_PARSED.read_bytes())
    return {}


def remember() -> None:
    with suppress(OSError):  # The installation may be someone else's.
        write_atomically(_PARSED, json.dumps(_remembered()).encode())


@cache
def _assets(folder: Path) -> list[str]:
    """Templates, scripts and tables count for every module of their folder."""
    files = [file for pattern in _ASSETS for file in (PACKAGE / folder).glob(pattern)]
    return [path.relative_to(PACKAGE).as_posix() for path in files if path.is_file()]


@cache
def _asset_digest(file: str) -> str:
    return sha256_file(PACKAGE / file)
