"""A job's key: the sha256 of its inputs' bytes, its settings, and the modules that decide its result."""

from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from groundflow.cache.digests import listing_digest, sha256_value
from groundflow.cache.fetch import MODEL_FILES
from groundflow.cache.modules import module_digests
from groundflow.cache.record import RECORD, RunRecord, read_record
from groundflow.cache.store import DIGESTS, LOGS, RESULTS, STORE, linked_entry
from groundflow.config.base import Section
from groundflow.errors import UserError
from groundflow.plan.job import JOBS, Call, Digest, File, Images, Job, Model, Output

# An images folder may be the working directory itself, and these change with every run.
_NOT_IMAGES = (STORE, RESULTS, LOGS, Path(".snakemake"), Path(".git"), Path(".venv"))
_NOT_MODEL = (RECORD, "training.json")


@dataclass
class Recipe:
    """All that a key is made of."""

    inputs: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return sha256_value(asdict(self))


class Keys:
    """Follows each link and lists each folder once, so all its answers are of one moment."""

    def __init__(self, listings: dict[str, str] | None = None) -> None:
        self.listings = listings or {}
        self._entries: dict[str, Path] = {}
        self._record = cache(read_record)

    def recipe(self, job: Job) -> Recipe:
        recipe, modules = Recipe(), []
        for label, part in job.parts():
            match part:
                case Call():
                    modules.append(part.module)
                    recipe.settings[label or "call"] = part.function
                case Digest():
                    modules += part.modules
                case File() | Images() | Output() | Model():
                    recipe.inputs[label] = self.digest(part)
                case Section():
                    recipe.settings |= {f"{label}.{name}": value for name, value in part.keyed().items()}
                case _:
                    recipe.settings[label] = part
        recipe.modules = module_digests(modules)
        return recipe

    def digest(self, part: File | Images | Output | Model) -> str:
        match part:
            case File(path):
                return DIGESTS.of(require(path))
            case Images(path):
                if str(path) not in self.listings:
                    self.listings[str(path)] = listing_digest(path, skip=_NOT_IMAGES)
                return self.listings[str(path)]
            case Output(job, path):
                files = self.record(job).outputs
                if path in files:
                    return files[path]
                beneath = f"{path}/" if path else ""
                if not (files := {name: files[name] for name in files if name.startswith(beneath)}):
                    raise UserError(f"The result of {job} has no {path}. See what it has in {JOBS / job}.")
                return sha256_value(files)
            case Model(folder):
                return sha256_value(self._model_files(folder))

    def revision(self, model: Model) -> str:
        notes = self.record(model.folder.job).notes if isinstance(model.folder, Output) else {}
        return notes.get("commit") or f"sha256:{self.digest(model)}"

    def entry(self, job: str) -> Path:
        if job not in self._entries:
            if not (entry := linked_entry(JOBS / job)):
                raise UserError(f"{JOBS / job} is missing. Run the workflow again.")
            self._entries[job] = entry
        return self._entries[job]

    def record(self, job: str) -> RunRecord:
        return self._record(self.entry(job))

    def _model_files(self, folder: Path | Output) -> dict[str, str]:
        if isinstance(folder, Output):
            return {name: digest for name, digest in self.record(folder.job).outputs.items() if _is_model_file(name)}
        files = [file for file in require(folder, folder=True).iterdir() if _is_model_file(file.name)]
        return {file.name: DIGESTS.of(require(file)) for file in files}


def require(path: Path, *, folder: bool = False) -> Path:
    if not (path.is_dir() if folder else path.is_file()):
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise UserError(f"There is no {'folder' if folder else 'file'} {path}{where}. Check its path in the config.")
    return path


def _is_model_file(name: str) -> bool:
    return "/" not in name and name not in _NOT_MODEL and any(fnmatch(name, pattern) for pattern in MODEL_FILES)
