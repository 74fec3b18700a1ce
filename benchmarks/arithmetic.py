"""The matrix arithmetic that training needs under `freeze: none`, without recomputation."""

from collections.abc import Sequence

from torch import nn

from groundflow.seg2click.dialogue import Dialogue
from groundflow.training.model import TrainingModel


def training_flops(model: TrainingModel, dialogues: Sequence[Dialogue]) -> float:
    """A token costs 4 for each frozen weight and 6 for each trained one; attention, 12 a pair and channel."""
    backbone, decoder = model.backbone, model.head.decoder
    tower, text = backbone.vision_modules[0], backbone.text_model.config
    full = len(getattr(tower, "fullatt_block_indexes", tower.blocks))
    attending = sum(hasattr(block, "self_attn") for block in backbone.text_model.layers)
    heads = text.num_attention_heads * getattr(text, "head_dim", text.hidden_size // text.num_attention_heads)
    a_patch, a_token = _cost(tower.blocks), _cost(backbone.text_model.layers)
    a_query_cell = _cost(decoder.block1) + _cost(decoder.block2) + _cost(decoder.output)
    total = 0.0
    for dialogue in dialogues:
        patches, tokens = dialogue.grid.tokens * backbone.processor.patches_a_token, len(dialogue.prompt)
        total += a_patch * patches + 12 * full * patches**2 * tower.config.hidden_size
        total += a_token * tokens + 12 * attending * tokens**2 / 2 * heads
        total += a_query_cell * dialogue.grid.tokens * len(dialogue.queries)
    return total


def _cost(part: nn.Module) -> int:
    return sum(weight.numel() * (6 if weight.requires_grad else 4) for weight in part.parameters() if weight.ndim > 1)
