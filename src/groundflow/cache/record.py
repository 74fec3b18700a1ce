"""The run record: what a result was made from, with what, and at what cost."""

import json
import os
import platform
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

RECORD = "run.json"
RECORD_VERSION = 2
MAIN_PACKAGES = ("python", "torch", "transformers", "peft", "deepspeed", "fla_core", "flash_attn", "pillow")
NOTES_VARIABLE = "GROUNDFLOW_NOTES"
PROCESS_NOTES: dict[str, Any] = dict.fromkeys(["gpu", "kernels"])
"""These are noted when a model is loaded, and hold for the process's later jobs too."""


class Origin(msgspec.Struct, kw_only=True):
    """What a result is made from. The defaults are those of format version 1, which lacked these fields."""

    version: int = 1
    stage: str
    stage_version: int = 1
    key: str
    job: str = ""
    """The first job that needed this result."""
    inputs: dict[str, str]
    """The sha256 of each input."""
    settings: dict[str, Any]
    """Those that decide the result."""
    release: str = "0.1.0"
    modules: dict[str, str]
    """A digest of each module that decides the result."""
    outputs: dict[str, str] = {}
    """The sha256 of each of the result's files."""


class RunRecord(Origin, kw_only=True):
    models: dict[str, str]
    """The revision of each model: a Hub commit, or a folder's digest."""
    seconds: float
    """Summed over all attempts."""
    gpus: int
    gpu_seconds: float
    attempts: int
    finished: str
    packages: dict[str, str]
    hardware: dict[str, Any]
    notes: dict[str, Any]
    """What the job found out as it ran, such as the kernels that it used."""


def read_record(entry: Path) -> RunRecord:
    return msgspec.json.decode((entry / RECORD).read_bytes(), type=RunRecord)


def note(name: str, value: Any) -> None:
    """Put a fact in the running job's record, from any of its processes. Outside a job it does nothing."""
    if path := os.environ.get(NOTES_VARIABLE):
        if name in PROCESS_NOTES:
            PROCESS_NOTES[name] = value
        with Path(path).open("a") as notes:
            notes.write(json.dumps([name, value], default=str) + "\n")


@cache
def packages() -> dict[str, str]:
    # The folders' names say it all, and reading each package's metadata would take longer than most jobs do.
    folders = [folder for entry in sys.path if Path(entry).is_dir() for folder in Path(entry).glob("*.dist-info")]
    return dict(sorted(folder.stem.partition("-")[::2] for folder in folders)) | {"python": platform.python_version()}


def hardware() -> dict[str, Any]:
    """A GPU is noted by the code that uses it."""
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"^model name\s*: (.*)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else []
    return {
        "system": platform.system(),
        "processor": names[0] if names else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9),
    }
