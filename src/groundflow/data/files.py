"""Which files a `path` stands for, and where their images are. Planning imports this, so it imports little."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.errors import UserError

SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".csv", ".tsv")
_WILDCARD = re.compile(r"[*?[]")
_TRAINING = re.compile(r"(?<![a-z])train", re.IGNORECASE)
_HELD_OUT = re.compile(r"(?<![a-z])(test(ing)?|val(id(ation)?)?|dev|eval(uation)?)(?![a-z])", re.IGNORECASE)


def listed(path: Path | list[Path] | None) -> list[Path]:
    return path if isinstance(path, list) else [path] if path else []


def annotation_files(path: Path | list[Path] | None) -> list[Path]:
    """In a fixed order. `path` is a file, a folder, a glob, or a list of them."""
    files: dict[str, Path] = {}
    for one in listed(path):
        for file in _files_of(one):
            if (real := os.path.realpath(file)) in files:
                raise UserError(f"`path` names {file} twice. Name it once; a source's `weight` repeats its records.")
            files[real] = file
    return list(files.values())


def training_files(path: Path | list[Path] | None) -> list[Path]:
    """A source's `annotation_files`. A held-out split is trained on only if it is asked for, by name or by a glob."""
    return _files_of_split(path, _TRAINING, "trained on")


def scored_files(path: Path | list[Path] | None) -> list[Path]:
    """A benchmark's `annotation_files`. A training split is scored only if it is asked for."""
    return _files_of_split(path, _HELD_OUT, "scored")


def _files_of_split(path: Path | list[Path] | None, wanted: re.Pattern[str], use: str) -> list[Path]:
    for folder in filter(Path.is_dir, listed(path)):
        splits = {file: _TRAINING.search(file.stem) or _HELD_OUT.search(file.stem) for file in _files_of(folder)}
        names = [split[0] for split in splits.values() if split and split.re is wanted]
        others = [file for file, split in splits.items() if split and split.re is not wanted]
        if names and others:
            place = others[0].parent
            raise UserError(
                f"The folder {folder} has several splits, so {others[0].name} would be {use} too. "
                f"In `path`, name one split as {place / f'*{names[0]}*'}, or all the files as {place / '*'}."
            )
    return annotation_files(path)


def merged_files(files: Sequence[Path]) -> list[Path]:
    """Those that may repeat the others' rows: ScreenSpot-Pro's all.json, and any beside ScreenSpot's three."""
    parts = [file for file in files if file.match("screenspot_[mdw]*")]
    return [file for file in files if len(files) > 1 and (file not in parts if parts else file.stem == "all")]


def log_repeats(file: Path, rows: int) -> None:
    if rows:
        print(f"{file} has rows that repeat another file's, and are not read: {rows:,}.", file=sys.stderr)


def log_other_places(path: Path | list[Path] | None) -> None:
    """Names the files of a folder that are not read, as another place in it comes first."""
    for folder in filter(Path.is_dir, listed(path)):
        read, *others = _places_in(folder)
        for file in (file for files in others for file in files):
            print(f"{file} is not read: `path` stands for the files in {read[0].parent}.", file=sys.stderr)


def is_glob(path: Path) -> bool:
    return bool(_WILDCARD.search(str(path))) and not path.exists()


def images_folder(settings: SourceSettings | BenchmarkSettings) -> Path | None:
    """None where the annotation files hold the images."""
    paths = listed(settings.path)
    try:
        embedded = any(_holds_images(file) for file in annotation_files(paths))
    except UserError:  # a rule of the user's has yet to make them
        embedded = not settings.images and any(path.suffix == ".parquet" for path in paths)
    if embedded:
        return None
    if settings.images:
        return settings.images
    homes = {_home(path) for path in paths}
    if len(homes) > 1:
        raise UserError(f"The annotations are in several folders, such as {min(homes)}. Set `images` to one folder.")
    home = homes.pop()
    return home if not (home / "images").is_dir() and _has_first_image(home, settings) else home / "images"


def named_paths(settings: SourceSettings | BenchmarkSettings) -> tuple[Path, ...]:
    """What has to exist before the annotations and their images can be found."""
    paths = listed(settings.path)
    return (*paths, settings.images or _home(paths[0]) / "images")


def _has_first_image(folder: Path, settings: SourceSettings | BenchmarkSettings) -> bool:
    from groundflow.data.layouts.reading import Reading
    from groundflow.data.names import on_disk

    with suppress(UserError):
        reading = Reading(settings.layout, settings.fields, folder, is_benchmark=False)
        return any(on_disk(folder, name) for name in reading.first_images(annotation_files(settings.path)))
    return False


def _home(path: Path) -> Path:
    """The folder of a data set."""
    if is_glob(path):
        path = _fixed_part(path)
    elif path.suffix.lower() in SUFFIXES or path.is_file():
        path = path.parent
    return path.parent if path.name == "annotations" else path


def _fixed_part(glob: Path) -> Path:
    return next(parent for parent in glob.parents if not is_glob(parent))


def _files_of(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        return _places_in(path)[0]
    if not is_glob(path):
        where = "" if path.is_absolute() else f" in {Path.cwd()}"
        raise UserError(f"There is no file {path}{where}. Check its `path` in the config.")
    start = _fixed_part(path)
    try:
        matches = [file for file in sorted(start.glob(str(path.relative_to(start)))) if _is_visible(file)]
    except ValueError as error:
        raise UserError(f"Cannot use the glob {path}: {error}.") from None
    # `data/*` also matches screenshots and a README.
    if not (files := [file for file in matches if file.suffix.lower() in SUFFIXES] or matches):
        raise UserError(f"No file matches {path}. Check `path`.")
    return files


def _places_in(folder: Path) -> list[list[Path]]:
    """The files of each place that has any. Those of the first are read."""

    def found(pattern: str) -> list[Path]:
        return sorted(file for file in folder.glob(pattern) if file.suffix.lower() in SUFFIXES and _is_visible(file))

    order = ("data/*", "annotations/*", "*") if found("data/*.parquet") else ("annotations/*", "*", "data/*")
    if not (places := list(filter(None, map(found, order)))):
        raise UserError(f"The folder {folder} holds no file that ends in {', '.join(SUFFIXES)}. Check `path`.")
    return places


def _is_visible(file: Path) -> bool:
    return file.is_file() and not file.name.startswith(".")


def _holds_images(file: Path) -> bool:
    if file.suffix.lower() != ".parquet":
        return False
    from groundflow.data.readers.parquet import holds_bytes

    return holds_bytes(file)
