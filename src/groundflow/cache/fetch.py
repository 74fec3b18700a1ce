"""The one job that uses the network. It is here, outside every key, so that no new version unpins a model."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from groundflow.cache.record import note
from groundflow.errors import UserError

# No pickled weights and no code.
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja"]


def download(name: str, revision: str | None = None, files: Sequence[str] = MODEL_FILES) -> Path:
    """The model's folder in the Hub's cache. Offline, that is what the cache already has."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files), ignore_patterns="*/*"))
    except Exception as error:
        raise UserError(
            f"{name} is not a folder, and could not be fetched from the Hugging Face Hub. Check the name, the revision "
            f"and the network, or run `hf auth login` for a gated model. ({str(error).strip().partition(chr(10))[0]})"
        ) from error


def fetch_model(name: str, revision: str | None, out: Path) -> None:
    snapshot = download(name, revision)
    if not any(snapshot.glob("*.safetensors")):
        raise UserError(f"{name} has no safetensors weights, and no other kind is loaded.")
    # Copied, because the Hub's cache may be cleared, or out of a compute node's sight.
    for file in (file for pattern in MODEL_FILES for file in snapshot.glob(pattern)):
        shutil.copyfile(file, out / file.name)
    note("commit", snapshot.name)
