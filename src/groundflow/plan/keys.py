"""From a job's arguments to its recipe: the bytes of its inputs, its settings, and the code that it rests on."""

import os
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from groundflow.backbones.folders import base_name
from groundflow.backbones.registry import family_of
from groundflow.cache.code import module_digests
from groundflow.cache.digests import listing_digest, sha256_value
from groundflow.cache.entry import Entry
from groundflow.cache.fetch import MODEL_FILES
from groundflow.cache.record import RECORD
from groundflow.cache.store import JOBS, LOGS, RESULTS, STORE, Store
from groundflow.config.base import Section
from groundflow.errors import UserError
from groundflow.plan import version_1
from groundflow.plan.arguments import BySource, Call, Code, File, FromDisk, Images, Model, Output, PixelBudget, Settings
from groundflow.plan.defaults import default_pixels, resolved
from groundflow.plan.job import REFUSAL, Job
from groundflow.plan.recipe import Recipe

# An images folder may be the working directory itself, and these change with every run.
_NOT_IMAGES = (Path(".snakemake"), Path(".git"), Path(".venv"))
_NOT_MODEL = (RECORD, "training.json")


class Keys:
    """Lists each folder once, so all its answers are of one moment."""

    def __init__(
        self, store: Store, result_of: Callable[[str], Entry | None], listings: dict[str, str] | None = None
    ) -> None:
        """`result_of` takes a job's name."""
        self.store, self.result_of, self.listings = store, cache(result_of), listings or {}
        self.hashed: dict[Path, str] = {}
        """The user's files that its answers rest on, as it first found them."""
        self._modules = cache(module_digests)

    def recipe(self, job: Job) -> Recipe:
        recipe, modules, models = Recipe(job.name), set(), []
        for label, part in job.parts(expand=self.expand):
            match part:
                case Call() | Code():
                    modules.add(part.module)
                case Output(if_any=True) if not self.outputs(part.job):
                    pass
                case File() | Images() | Output() | Model():
                    recipe.inputs[label] = self.digest(part)
                    models += [part] if isinstance(part, Model) else []
                case Settings():
                    recipe.add(label, self.expand(part), part.without)
                    recipe.default_pixels[f"{label}.max_pixels"] = default_pixels(self.folder(part.model))
                case PixelBudget():
                    recipe.settings[label] = self.expand(part)
                    recipe.default_pixels[label] = default_pixels(self.folder(part.model))
                case Section():
                    recipe.add(label, part)
                case _:
                    recipe.settings[label] = part
        recipe.modules = self.code(modules, models)
        return recipe

    def code(self, modules: set[str], models: list[Model]) -> dict[str, str]:
        """A family's files are imported by name, so only the models' own families count."""
        imported = self._modules(frozenset(modules))
        for model in models if "backbones/processor.py" in imported else ():
            with suppress(UserError):
                family = family_of(self.folder(model))
                classes = [family.processor, *([family.backbone] if "backbones/loading.py" in imported else [])]
                modules = modules | {name.partition(":")[0] for name in classes}
        return self._modules(frozenset(modules))

    def expand(self, part: FromDisk | BySource | Settings | PixelBudget) -> Any:
        match part:
            case FromDisk():
                return part.find()
            case BySource():
                digests = {name: self.digest(samples) for name, samples in part.samples.items()}
                order = version_1.source_order(self.store, list(digests.values())) or sorted(digests.values())
                return {
                    name: part.arguments[name] for name in sorted(part.arguments, key=lambda n: order.index(digests[n]))
                }
            case Settings():
                fields = type(part.section).model_fields
                unused = {name: fields[name].get_default(call_default_factory=True) for name in part.without}
                return resolved(part.section, self.folder(part.model)).model_copy(update=unused)
            case PixelBudget():
                return part.max_pixels or default_pixels(self.folder(part.model))

    def digest(self, part: File | Images | Output | Model) -> str:
        match part:
            case File(path):
                return self._hash(path)
            case Images(path):
                if str(path) not in self.listings:
                    ours = [self.store.root / folder for folder in (STORE, RESULTS, LOGS)]
                    skipped = [each for each in (*ours, *_NOT_IMAGES) if each.resolve() != path.resolve()]
                    self.listings[str(path)] = listing_digest(path, skip=skipped)
                return self.listings[str(path)]
            case Output(job, path):
                files = self.outputs(job)
                if path in files or REFUSAL in files:
                    return files.get(path) or files[REFUSAL]
                beneath = f"{path}/" if path else ""
                if not (files := {name: files[name] for name in files if name.startswith(beneath)}) and path:
                    raise UserError(f"The result of {job} has no {path}. See what it has in {JOBS / job}.")
                return sha256_value(files)
            case Model(folder):
                return sha256_value(self._model_files(folder) | self._base_files(part))

    def revision(self, model: Model) -> str:
        record = self.entry(model.folder.job).record if isinstance(model.folder, Output) else None
        return (record and record.notes.get("commit")) or f"sha256:{self.digest(model)}"

    def folder(self, model: Model) -> Path:
        place = model.folder
        return self.entry(place.job).path / place.path if isinstance(place, Output) else place

    def entry(self, job: str) -> Entry:
        if not (entry := self.result_of(job)):
            raise UserError(f"{JOBS / job} is missing. Run the workflow again.")
        return entry

    def outputs(self, job: str) -> dict[str, str]:
        origin = self.entry(job).origin
        return origin.outputs if origin else {}

    def _base_files(self, model: Model) -> dict[str, str]:
        """A folder that has only an adapter rests on its base's files too."""
        if not (base := base_name(self.folder(model))) or not Path(base).is_dir():
            return {}
        place = model.folder
        if isinstance(place, Output):
            within = os.path.relpath(base, self.entry(place.job).path)
            files = self._model_files(Output(place.job, "" if within == "." else within))
        else:
            files = self._model_files(Path(base))
        return {f"base/{name}": digest for name, digest in files.items()}

    def _model_files(self, folder: Path | Output) -> dict[str, str]:
        if isinstance(folder, Output):
            beneath = f"{folder.path}/" if folder.path else ""
            outputs = self.outputs(folder.job).items()
            files = {name.removeprefix(beneath): digest for name, digest in outputs if name.startswith(beneath)}
            return {name: digest for name, digest in files.items() if _is_model_file(name)}
        paths = [file for file in require(folder, folder=True).iterdir() if _is_model_file(file.name)]
        return {file.name: self._hash(file) for file in paths}

    def _hash(self, path: Path) -> str:
        return self.hashed.setdefault(path, self.store.digests.of(require(path)))


def require(path: Path, *, folder: bool = False) -> Path:
    if not (path.is_dir() if folder else path.is_file()):
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise UserError(f"There is no {'folder' if folder else 'file'} {path}{where}. Check its path in the config.")
    return path


def _is_model_file(name: str) -> bool:
    return "/" not in name and name not in _NOT_MODEL and any(fnmatch(name, pattern) for pattern in MODEL_FILES)
