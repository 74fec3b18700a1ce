"""From text to tokens, so that a prompt can hold added tokens and a user's instruction cannot."""

import re
from itertools import groupby
from typing import Any

from tokenizers import Tokenizer

from groundflow.backbones.prompt import Pieces

# A Unicode noncharacter, which no text is meant to hold.
_GUARD = "\ufdd0"


def literal(text: str) -> str:
    """The text, marked so that `Spelling.pieces` finds no token in it. A chat template can still trim it."""
    return re.sub(r"\S", rf"\g<0>{_GUARD}", text)


class Spelling:
    def __init__(self, tokenizer: Any) -> None:
        whole = tokenizer.backend_tokenizer
        self._plain = plain = Tokenizer(whole.model)
        plain.normalizer, plain.pre_tokenizer, plain.decoder = whole.normalizer, whole.pre_tokenizer, whole.decoder
        self._added = dict(tokenizer.added_tokens_encoder)
        self._any_added = re.compile(f"({'|'.join(map(re.escape, sorted(self._added, key=len, reverse=True)))})")

    def pieces(self, text: str) -> Pieces:
        """Each added token that the text spells, such as <tool_call>, as its id."""
        return [self._added.get(part, part.replace(_GUARD, "")) for part in self._any_added.split(text) if part]

    def encode(self, pieces: Pieces) -> list[int]:
        ids: list[int] = []
        # Neighbouring text is joined first, so that it splits as it would within the whole prompt.
        for is_text, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
            if is_text:
                ids += self._plain.encode("".join(map(str, run)), add_special_tokens=False).ids
            else:
                ids += map(int, run)
        return ids
