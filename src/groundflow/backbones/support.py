"""The models that are refused on sight of their files, by `doctor` and by jobs alike. This imports no torch."""

from pathlib import Path

from groundflow.backbones.folders import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    DECODER_MANIFEST,
    read_json,
    unmerged_adapters,
    weight_files,
)
from groundflow.backbones.registry import model_config
from groundflow.errors import UserError

ELSEWHERE = "Score it with its authors' code, and give the clicks to a `predictions` experiment."
SERVE_IT = "To score it, serve it with vLLM or SGLang, and name the server as an experiment's `endpoint`."


def check_supported(folder: Path) -> None:
    config = model_config(folder)
    parts = [config, config.get("text_config") or {}]
    if any(part.get("quantization_config") or part.get("quantization") for part in parts):
        raise UserError(f"{folder} is quantised, and groundflow loads only unquantised weights. {SERVE_IT}")
    if "moe" in str(config.get("model_type")) or any(part.get("num_experts") for part in parts):
        raise UserError(f"{folder} is a mixture-of-experts model, and groundflow loads only dense ones. {SERVE_IT}")
    if config.get("model_type") == "florence2" and "dim_embed" in (config.get("vision_config") or {}):
        raise UserError(
            f"{folder} is Florence-2 in Microsoft's format, which needs remote code. "
            "Use a copy in transformers' own format, such as florence-community/Florence-2-base."
        )
    if any(name.endswith("WithPointer") for name in config.get("architectures") or []):
        raise UserError(f"{folder} clicks with a pointer head, whose weights would go unused. {ELSEWHERE}")
    _check_weight_files(folder)


def check_writes_text(folder: Path) -> None:
    if (folder / DECODER_MANIFEST).exists():
        raise UserError(
            f"{folder} is a Seg2Click model, and its mask decoder would go unused. It writes no text: "
            "name it as an experiment's `checkpoint`."
        )


def _check_weight_files(folder: Path) -> None:
    for adapter in unmerged_adapters(folder):
        if not (adapter / ADAPTER_WEIGHTS).exists():
            raise UserError(
                f"{adapter} has an adapter but no {ADAPTER_WEIGHTS}, which is the only kind that loads. Convert it."
            )
    used = {file.name for file in weight_files(folder)}
    if not used and not (folder / ADAPTER_CONFIG).exists():
        return  # Loading says that there are no weights.
    if (folder / DECODER_MANIFEST).exists():
        used |= {ADAPTER_WEIGHTS, Path(str(read_json(folder / DECODER_MANIFEST).get("weights"))).name}
    elif (folder / ADAPTER_CONFIG).exists():
        used.add(ADAPTER_WEIGHTS)
    if unused := sorted({file.name for file in folder.glob("[!.]*.safetensors")} - used):
        raise UserError(
            f"{folder}: the weights in {unused[0]} would go unused. If the model does not need that file, "
            f"move it out of the folder. Otherwise groundflow cannot run the model. {ELSEWHERE}"
        )
