"""Seg2Click's five tokens, in a tokenizer."""

from typing import NamedTuple

from groundflow.backbones.processor import Processor
from groundflow.errors import UserError


class PointerIds(NamedTuple):
    recipient: int
    diff_marker: int
    pointer_start: int
    pointer_end: int
    pointer_pad: int


TOKENS = [f"<|{name}|>" for name in PointerIds._fields]
RECORDED = ("pointer_start", "pointer_end", "pointer_pad")


def pointer_ids(processor: Processor) -> PointerIds:
    """Adds those of the tokens that the tokenizer lacks, and checks all five."""
    tokenizer = processor.tokenizer
    tokenizer.add_tokens([name for name in TOKENS if name not in tokenizer.added_tokens_encoder], special_tokens=True)
    encoded = [tokenizer.encode(name, add_special_tokens=False) for name in TOKENS]
    if any(len(ids) != 1 for ids in encoded) or len({processor.image_id, *(ids[0] for ids in encoded)}) != 6:
        raise UserError(f"{processor.folder}: {', '.join(TOKENS)} must each have one id of their own, not {encoded}.")
    ids = PointerIds(*(ids[0] for ids in encoded))
    for name in RECORDED:
        recorded = getattr(processor.config, f"{name}_token_id", None)
        if recorded not in (None, getattr(ids, name)):
            raise UserError(
                f"{processor.folder}: the tokenizer gives <|{name}|> the id {getattr(ids, name)}, "
                f"but config.json says {recorded}. Use the tokenizer that was saved with the model."
            )
    return ids
