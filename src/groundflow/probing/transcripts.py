"""Has the prober write down the words of a view, and holds them against an instruction."""

import math
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
import torch

from groundflow.backbones.prefix import CachedDecoding, read_prefix
from groundflow.probing.passes import Encoded, by_view
from groundflow.probing.prober import ANY_CLICK, Prober

QUESTION, LEAD = "What text is in this image?", 'The text is "'
MAX_TOKENS = 16
SMALL_WORDS = frozenset(("a", "an", "the", "this", "to", "of", "on", "in", "for", "and"))
SAME_WORD = 0.7  # of their letters, as "create" and "creation" share, or a word and its misreading
# Chinese and Japanese put no space between words, so each character counts as one.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


@torch.no_grad()
def transcribe(prober: Prober, views: Sequence[Encoded]) -> list[str]:
    """The likeliest token each time, up to the closing quotation mark."""
    backbone, distinct = prober.backbone, [view for view, _ in by_view(views)]
    head, decode = backbone.model.get_output_embeddings(), backbone.processor.tokenizer.decode
    start, written = prober.answer_start(QUESTION, LEAD), [list[int]() for _ in distinct]
    read = [read_prefix(backbone, view.opening.extend(start), view.vision) for view in distinct]
    decoding = CachedDecoding(backbone.text_model, read)

    def goes_on(tokens: list[int]) -> bool:
        return len(tokens) < MAX_TOKENS and backbone.processor.end_of_turn not in tokens and '"' not in decode(tokens)

    while True:
        chosen = head(decoding.states).argmax(1)
        for tokens, token in zip(written, chosen.tolist(), strict=True):
            if goes_on(tokens):
                tokens.append(token)
        if not any(map(goes_on, written)):
            break
        decoding.advance(chosen)
    texts = {id(view): decode(tokens, skip_special_tokens=True) for view, tokens in zip(distinct, written, strict=True)}
    return [texts[id(view)].split('"')[0] for view in views]


def shared_words(instruction: str, transcript: str) -> float:
    """From 0 to 1: the geometric mean of the shares of each one's words that the other has."""
    asked, read = _words(ANY_CLICK.sub("", instruction, count=1)), _words(transcript)
    if not (asked and read):
        return 0.0
    alike = np.array([[SequenceMatcher(None, one, other).ratio() for other in read] for one in asked])
    alike[alike < SAME_WORD] = 0
    return math.sqrt(alike.max(0).mean() * alike.max(1).mean())


def _words(text: str) -> list[str]:
    words = WORD.findall(text.casefold())
    return [word for word in words if word not in SMALL_WORDS] or words
