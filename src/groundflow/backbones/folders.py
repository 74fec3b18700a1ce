"""Which files make up a model: weights, an adapter, and the base that the adapter names. This imports no torch."""

import json
from pathlib import Path
from typing import Any

from groundflow.cache.fetch import ADAPTER_CONFIG, download
from groundflow.errors import UserError

ADAPTER_WEIGHTS = "adapter_model.safetensors"
DECODER_MANIFEST = "phase1_mask_decoder.json"
PROMPT_FILE = "groundflow_prompt.json"
WEIGHTS, WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
# The old and the new name of one file. A base's file must not hide an adapter's that has the other name.
SAME_FILE = [{"preprocessor_config.json", "processor_config.json"}, {"chat_template.json", "chat_template.jinja"}]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path.parent} is not a model folder: its {path.name} cannot be read: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path.parent} is not a model folder: its {path.name} holds no settings.")
    return content


def recorded_prompt(folder: Path) -> dict[str, Any]:
    """How a model that was trained here to write coordinates is asked, as a `generator` experiment's settings."""
    return read_json(folder / PROMPT_FILE) if (folder / PROMPT_FILE).exists() else {}


def model_folder(name: str | Path) -> Path:
    """A folder as it is, or a Hub model's download."""
    return Path(name) if Path(name).is_dir() else download(str(name))


def weight_files(folder: Path) -> list[Path]:
    """The backbone's own. Those that an index lists may be missing."""
    if (folder / WEIGHTS).exists():
        return [folder / WEIGHTS]
    if (folder / WEIGHTS_INDEX).exists():
        return sorted({folder / name for name in read_json(folder / WEIGHTS_INDEX)["weight_map"].values()})
    return []


def base_name(folder: Path) -> str | None:
    """For a folder that has an adapter and no other weights: the folder or Hub name of the adapter's base."""
    has_weights = weight_files(folder) or any(folder.glob("pytorch_model*.bin"))
    return adapter_base(folder) if (folder / ADAPTER_CONFIG).exists() and not has_weights else None


def adapter_base(folder: Path) -> str:
    name = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path") or ""
    places = [place for place in (folder / name, Path(name).expanduser()) if weight_files(place)]
    if name and places:
        return str(places[0])
    if Path(name).is_dir() or name.count("/") != 1 or name.startswith(("/", ".", "~")):
        raise UserError(
            f"{folder} holds only an adapter, and its base {name!r} is neither a folder with weights nor a Hub name. "
            f"Set `base_model_name_or_path` in its {ADAPTER_CONFIG} to the base model."
        )
    return name


def model_files(folder: Path) -> dict[str, Path]:
    """By name, and without the adapter. A folder that has only an adapter borrows what it lacks from its base."""
    own = {file.name: file for file in folder.glob("*") if file.is_file() and not file.name.startswith("adapter_")}
    if not (base := base_name(folder)):
        return own
    hidden = {name for names in SAME_FILE if names & own.keys() for name in names}
    return {name: file for name, file in model_files(model_folder(base)).items() if name not in hidden} | own


def unmerged_adapters(folder: Path) -> list[Path]:
    """The folders of the adapters to apply, in order."""
    if base := base_name(folder):
        # A snapshot under `freeze: all` only names its base.
        is_empty = read_json(folder / ADAPTER_CONFIG).get("target_modules") == []
        return unmerged_adapters(model_folder(base)) + [folder] * (not is_empty)
    # A Seg2Click model's weights are always merged, though the released ones keep their adapter beside them.
    return [folder] if (folder / ADAPTER_CONFIG).exists() and not (folder / DECODER_MANIFEST).exists() else []
