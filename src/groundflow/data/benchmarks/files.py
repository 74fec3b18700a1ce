"""Where a benchmark's files are. Planning imports this, so it imports little."""

from pathlib import Path

from groundflow.config.data import BenchmarkSettings
from groundflow.errors import UserError

# The first that matches wins, whatever the layout: a wrongly declared one is then told by its fields.
PATTERNS = ("data/*.parquet", "*.parquet", "annotations/*.json", "screenspot_[mdw]*.json", "*.json", "*.jsonl")


def annotation_files(settings: BenchmarkSettings) -> list[Path]:
    if settings.path.is_file():
        return [settings.path]
    if not settings.path.is_dir():
        raise UserError(f"The benchmark {settings.path} does not exist. Check its `path`.")
    for pattern in PATTERNS:
        files = [file for file in settings.path.glob(pattern) if file.name != "all.json" and file.name[0] != "."]
        if files:
            return sorted(files)
    raise UserError(f"The benchmark {settings.path} holds no annotations: nothing matches {', '.join(PATTERNS)}.")


def images_folder(settings: BenchmarkSettings) -> Path | None:
    """None where the annotation files hold the images."""
    if (
        settings.layout == "screenspot"
        and settings.path.exists()
        and annotation_files(settings)[0].suffix == ".parquet"
    ):
        return None
    if settings.images:
        return settings.images
    is_file = settings.path.suffix in (".json", ".jsonl") or settings.path.is_file()
    folder = settings.path.parent if is_file else settings.path
    return (folder.parent if folder.name == "annotations" else folder) / "images"
