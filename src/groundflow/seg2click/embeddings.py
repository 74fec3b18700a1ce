"""Seg2Click's five tokens, in a model."""

import torch

from groundflow.backbones.base import Backbone
from groundflow.errors import UserError
from groundflow.seg2click.pointers import RECORDED, PointerIds, pointer_ids


@torch.no_grad()
def add_pointer_tokens(backbone: Backbone) -> PointerIds:
    """New rows start at the mean of the rows that the tokenizer could reach, which leaves out padding rows."""
    model, tokenizer = backbone.model, backbone.processor.tokenizer
    reachable, rows = len(tokenizer), model.get_input_embeddings().num_embeddings
    if rows < reachable:
        raise UserError(f"{backbone.processor.folder}: the tokenizer has {reachable} tokens, and the model {rows}.")
    ids = pointer_ids(backbone.processor)
    if len(tokenizer) > reachable:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        for matrix in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
            matrix[reachable:] = matrix[:reachable].mean(dim=0, dtype=torch.float32)
        model.requires_grad_(False)
    for name in RECORDED:
        setattr(model.config, f"{name}_token_id", getattr(ids, name))
    return ids
