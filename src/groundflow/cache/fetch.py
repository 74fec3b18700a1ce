"""Fetches a model from the Hub. It is here, outside every key, so that no new version unpins a model."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from groundflow.cache.record import note
from groundflow.errors import UserError

# No pickled weights and no code.
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja"]
ADAPTER_CONFIG = "adapter_config.json"
NO_SAFETENSORS = "has no safetensors weights, which are the only kind that loads. Convert it."


def download(name: str, revision: str | None = None, files: Sequence[str] = MODEL_FILES) -> Path:
    """The model's folder in the Hub's cache. Offline, that is what the cache already has."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files), ignore_patterns="*/*"))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{name} is not a folder, and could not be fetched from the Hugging Face Hub. Check the name, the revision "
            f"and the network, or run `hf auth login` for a gated model. ({reason})"
        ) from error


def fetch_model(name: str, revision: str | None, out: Path) -> None:
    """`name` is a Hub model's, or that of a folder with only an adapter, whose base is on the Hub."""
    is_local = Path(name).is_dir()
    source = Path(name) if is_local else download(name, revision)
    if not any(source.glob("*.safetensors")):
        raise UserError(f"{name} {NO_SAFETENSORS}")
    # Copied, because the Hub's cache may be cleared, or out of a compute node's sight.
    _copy_model(source, out)
    if (out / ADAPTER_CONFIG).exists() and not any(out.glob("model*.safetensors")):
        base = str(json.loads((out / ADAPTER_CONFIG).read_bytes()).get("base_model_name_or_path"))
        enclose_base(out, download(base))
    if not is_local:
        note("commit", source.name)


def enclose_base(adapter: Path, base: Path) -> None:
    """Copy an adapter's base into the adapter's folder, which then loads wherever it is."""
    _copy_model(base, adapter / "base")
    config = json.loads((adapter / ADAPTER_CONFIG).read_bytes()) | {"base_model_name_or_path": "base"}
    (adapter / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2) + "\n")


def _copy_model(source: Path, out: Path) -> None:
    out.mkdir(exist_ok=True)
    for file in (file for pattern in MODEL_FILES for file in source.glob(pattern)):
        shutil.copyfile(file, out / file.name)
