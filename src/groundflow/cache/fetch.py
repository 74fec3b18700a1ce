"""The one job that uses the network. It is here, outside every key, so that no new version unpins a model."""

import shutil
from pathlib import Path

from groundflow.cache.record import note
from groundflow.errors import UserError

# No pickled weights and no code.
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja"]


def fetch_model(name: str, revision: str | None, out: Path) -> None:
    from huggingface_hub import snapshot_download

    try:
        snapshot = Path(snapshot_download(name, revision=revision, allow_patterns=MODEL_FILES, ignore_patterns="*/*"))
    except Exception as error:
        raise UserError(
            f"There is no folder {name} in {Path.cwd()}, and it could not be fetched from the Hugging Face Hub. "
            f"Check the name and revision, or run `hf auth login` for a gated model. The Hub's client said: {error}"
        ) from error
    if not any(snapshot.glob("*.safetensors")):
        raise UserError(f"{name} has no safetensors weights, and no other kind is loaded.")
    # Copied, because the Hub's cache may be cleared, or out of a compute node's sight.
    for file in (file for pattern in MODEL_FILES for file in snapshot.glob(pattern)):
        shutil.copyfile(file, out / file.name)
    note("commit", snapshot.name)
