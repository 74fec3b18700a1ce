"""From the trained weights to a checkpoint, in the same way under every strategy."""

from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

from groundflow.prefeatures.recipe import Recipe
from groundflow.seg2click.checkpoint import new_decoder, save_checkpoint
from groundflow.training.adapters import add_lora
from groundflow.training.model import pointing_backbone


def export(recipe: Recipe, weights: dict[str, Tensor], dtype: torch.dtype, system_prompt: str, out: Path) -> None:
    """The backbone is loaded afresh, as the one under training may be sharded, or may never have been loaded."""

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}

    backbone = pointing_backbone(recipe, torch.device("cpu"), dtype)
    if recipe.experiment.freeze != "all":
        adapted = add_lora(backbone, recipe.experiment)
        trained = under("backbone.")
        for name, weight in backbone.named_parameters():
            if weight.requires_grad:
                weight.data.copy_(trained[name])
        adapted.merge_and_unload(safe_merge=True)
    decoder = new_decoder(recipe.manifest)
    decoder.load_state_dict({name: weight for name, weight in under("decoder.").items() if "/" not in name})
    save_checkpoint(out, backbone, decoder, replace(recipe.manifest, system_prompt=system_prompt))
