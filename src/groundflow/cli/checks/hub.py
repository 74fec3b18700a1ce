"""What can be had of a Hub model without downloading its weights."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download

from groundflow.backbones.folders import ADAPTER_CONFIG, adapter_base
from groundflow.cache.fetch import MODEL_FILES, NO_SAFETENSORS, download
from groundflow.errors import UserError

WEIGHTS = "*.safetensors"


@contextmanager
def preview(name: str, revision: str | None) -> Iterator[tuple[Path, int]]:
    """A folder with the model's small files and those of its base, and the size of the weights that it leaves out."""
    with TemporaryDirectory() as folder:
        try:
            yield Path(folder), _gather(name, revision, Path(folder))
        except UserError as error:
            raise UserError(str(error).replace(folder, name)) from None


def _gather(name: str, revision: str | None, out: Path) -> int:
    if Path(name).is_dir():
        folder, sizes = Path(name), _sizes(Path(name))
    else:
        folder = download(name, revision, [pattern for pattern in MODEL_FILES if pattern != WEIGHTS])
        sizes = _hub_sizes(name, revision, folder)
    if not sizes:
        raise UserError(f"{name} {NO_SAFETENSORS}")
    only_adapter = (folder / ADAPTER_CONFIG).exists() and not any(file.startswith("model") for file in sizes)
    base_size = _gather(adapter_base(folder), None, out) if only_adapter else 0
    for file in (file for pattern in MODEL_FILES if pattern != WEIGHTS for file in folder.glob(pattern)):
        if file.name != ADAPTER_CONFIG:
            shutil.copyfile(file, out / file.name)
    return base_size + sum(sizes.values())


def _hub_sizes(name: str, revision: str | None, cached: Path) -> dict[str, int]:
    try:
        files = snapshot_download(name, revision=revision, allow_patterns=WEIGHTS, ignore_patterns="*/*", dry_run=True)
    except Exception:  # Offline, the job takes what the cache has.
        if sizes := _sizes(cached):
            return sizes
        raise UserError(
            f"The Hub cannot be reached, and its cache here lacks the weights of {name}. Check the network."
        ) from None
    return {file.filename: file.file_size or 0 for file in files}


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob(WEIGHTS)}
