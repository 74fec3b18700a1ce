"""This copy of groundflow: what its user has edited in it, and a snapshot of it for jobs to run."""

import base64
import json
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from groundflow import PROJECT
from groundflow.cache.code import PACKAGE, code_digest, remember
from groundflow.cache.digests import sha256_file, sha256_value
from groundflow.cache.files import make_read_only, sibling

# In a snapshot, which has neither pip's records nor git's.
_EDITS = "local-edits.json"


@cache
def local_edits() -> set[str]:
    """Files that differ from what pip installed, or from git's last commit. An upgrade does not explain those."""
    if (noted := PACKAGE / _EDITS).exists():
        return set(json.loads(noted.read_bytes()))
    edited = set()
    for installed in distributions(name="groundflow", path=[str(PACKAGE.parent)]):
        for file in installed.files or []:
            if file.hash and file.parts[0] == "groundflow" and (path := Path(str(file.locate()))).exists():
                recorded = base64.urlsafe_b64decode(file.hash.value + "==").hex()
                edited |= {path.relative_to(PACKAGE).as_posix()} if sha256_file(path) != recorded else set()
    with suppress(OSError, subprocess.CalledProcessError):  # No git, or no clone.
        for name in _git("diff", "--name-only", "--relative", "--diff-filter=M", "HEAD", ".").decode().splitlines():
            if not name.endswith(".py") or _code_of(name) != code_digest(_git("show", f"HEAD:./{name}")):
                edited.add(name)
    return edited


def snapshot_code(folder: Path) -> Path:
    """A folder for PYTHONPATH, so that an edit or an upgrade changes nothing for the jobs of a run that has begun."""
    found = (path for path in sorted(PACKAGE.rglob("*")) if path.is_file() and not path.is_relative_to(PROJECT))
    files = [path for path in found if "__pycache__" not in path.parts]
    edits = sorted(local_edits())
    copy = folder / f"code-{sha256_value([edits, [[str(path), sha256_file(path)] for path in files]])[:16]}"
    if not copy.exists():
        remember()
        shutil.copytree(PACKAGE, (draft := sibling(copy)) / PACKAGE.name, ignore=shutil.ignore_patterns(PROJECT.name))
        (draft / PACKAGE.name / _EDITS).write_text(json.dumps(edits))
        for path in files:
            make_read_only(draft / PACKAGE.name / path.relative_to(PACKAGE))
        with suppress(OSError):  # Another run was quicker.
            draft.rename(copy)
    return copy


def _code_of(name: str) -> str:
    return code_digest((PACKAGE / name).read_bytes())


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=PACKAGE, capture_output=True, check=True).stdout
