"""For rules/data.smk."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from groundflow.cache.code import module_digests
from groundflow.cache.digests import sha256_value
from groundflow.cache.store import MEMO
from groundflow.config.data import BenchmarkSettings, SourceSettings
from groundflow.config.root import Config
from groundflow.data.files import annotation_files, images_folder, listed, named_paths, scored_files, training_files
from groundflow.plan.arguments import Call, File, FromDisk, Images, NotInKey, Output
from groundflow.plan.graph import Wildcards
from groundflow.plan.inputs import paths

LOOKS_AT_IMAGES = ("groundflow.data.images", "groundflow.data.fingerprints", "groundflow.data.blank")


def source(w: Wildcards) -> SourceSettings:
    return w.config.sources[w.source]


def source_files(w: Wildcards) -> list[Path | Output] | FromDisk:
    return annotations(w.config, source(w).path, training_files)


def annotations(
    config: Config, path: Path | list[Path] | None, files_of: Callable[[Path], list[Path]] = annotation_files
) -> list[Path | Output] | FromDisk:
    """The files that a `path` stands for, in order."""
    found = [paths.made_here(config, one) or one for one in listed(path)]
    if all(isinstance(one, Output) for one in found):
        return found
    return FromDisk(partial(_files, found, files_of), tuple(one for one in found if isinstance(one, Path)))


def source_images(w: Wildcards) -> Output | FromDisk:
    return _images(w.config, source(w), f"convert/{w.source}")


def images_place(w: Wildcards) -> dict[str, FromDisk]:
    """Which file an absolute name stands for depends on where the folder is."""
    return {"images folder": FromDisk(partial(_place, source(w)))}


def verified_shards(w: Wildcards) -> list[Output]:
    return [Output(f"verify_images/{w.source}/{shard}") for shard in range(source(w).shards)]


def samples(name: str) -> Output:
    return Output(f"verify_source/{name}", "samples.jsonl")


def verified_images(config: Config, name: str) -> NotInKey:
    """The samples hold each screenshot's sha256, so the folder is in no later key."""
    return NotInKey(_images(config, config.sources[name], f"convert/{name}"))


def verified_source(config: Config, name: str) -> Call:
    images = verified_images(config, name)
    return Call("data.sources:SourceFiles", name=NotInKey(name), samples=samples(name), images=images)


def benchmark(w: Wildcards) -> BenchmarkSettings:
    return w.config.benchmarks[w.benchmark]


def benchmark_files(w: Wildcards) -> dict[str, Any]:
    if (settings := benchmark(w)).source:
        return {}
    # Examples without an id are named after their file.
    names = FromDisk(partial(_names, settings.path)) if not _is_made_here(w.config, settings) else None
    files = annotations(w.config, settings.path, scored_files)
    return {"annotations": files, "names": names, "images": _images(w.config, settings)}


def holdout(w: Wildcards) -> list[Output]:
    files = ("holdout.jsonl", "holdout_fingerprints.jsonl") if (name := benchmark(w).source) else ()
    return [Output(f"verify_source/{name}", file) for file in files]


def benchmark_images(w: Wildcards) -> NotInKey:
    return images_of(w.config, w.benchmark)


def images_of(config: Config, benchmark: str) -> NotInKey:
    if name := config.benchmarks[benchmark].source:
        return verified_images(config, name)
    return NotInKey(_images(config, config.benchmarks[benchmark], f"read_benchmark/{benchmark}"))


def pairs(config: Config) -> list[tuple[str, str]]:
    return list(product(config.benchmarks, config.sources))


def source_name(w: Wildcards) -> NotInKey:
    return NotInKey(w.source)


def source_memo(w: Wildcards) -> NotInKey:
    old = Path("data.verify", w.source, "3fa57416db4c839b")
    return NotInKey(FromDisk(partial(_memo, w.config.root / MEMO, Path("sources", w.source), old)))


def benchmark_memo(w: Wildcards) -> NotInKey:
    old = Path("data.benchmarks.prepare", w.benchmark, "b21a569bbc9cf946")
    return NotInKey(FromDisk(partial(_memo, w.config.root / MEMO, Path("benchmarks", w.benchmark), old)))


def _is_made_here(config: Config, settings: SourceSettings | BenchmarkSettings) -> bool:
    return any(paths.made_here(config, path) for path in listed(settings.path))


def _files(found: list[Path | Output], files_of: Callable[[Path], list[Path]]) -> list[File | Output]:
    files = ([one] if isinstance(one, Output) else map(File, files_of(one)) for one in found)
    return [file for some in files for file in some]


def _names(path: Path | list[Path] | None) -> list[str]:
    return [file.name for file in annotation_files(path)]


def _images(config: Config, settings: SourceSettings | BenchmarkSettings, job: str | None = None) -> Output | FromDisk:
    """Images that the annotation files hold are in the result of `job`."""
    named = named_paths(settings)
    return paths.made_here(config, named[-1]) or FromDisk(partial(_find_images, settings, job), named)


def _find_images(settings: SourceSettings | BenchmarkSettings, job: str | None) -> Images | Output | None:
    folder = images_folder(settings)
    return Images(folder) if folder else Output(job, "images") if job else None


def _place(settings: SourceSettings) -> str | None:
    folder = images_folder(settings)
    return os.path.relpath(folder) if folder else None


def _memo(memos: Path, name: Path, old: Path) -> Path:
    """What other code found out about an image is not taken on trust, but for release 0.1.0's, which is in `old`."""
    folder = memos / name / sha256_value(module_digests(LOOKS_AT_IMAGES))[:16]
    with suppress(OSError):  # There is none, or another shard has moved it.
        if (memos / old).exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            (memos / old).rename(folder)
    return folder
