"""Florence-2 in stages: encode the image, merge it with the text, run the encoder, decode.

Its encoder mixes image and text, so instructions can share only the first stage. Nothing here reads the model's saved
generation settings, which ask for beams and n-gram blocking.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoProcessor

from groundflow.backbones.devices import local_device, resolve_dtype
from groundflow.backbones.families.florence2_decoder import StaticDecoding, decoder_step
from groundflow.backbones.loading import load_weights
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.processor import plain_tokenizer
from groundflow.backbones.writer import Query
from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError


class Florence2:
    prompt = "Locate {instruction} in the image."
    """What its processor makes of the task <OPEN_VOCABULARY_DETECTION>."""

    def __init__(self, model: Any, processor: Any, *, compile: bool) -> None:
        self.model = model
        self.head = model.get_output_embeddings().weight
        self.tokenizer = processor.tokenizer
        self.image_processor = processor.image_processor
        self.step = torch.compile(decoder_step, dynamic=False) if compile else decoder_step
        self._plain_tokenizer = plain_tokenizer(self.tokenizer)
        self._bart = model.model.language_model
        vocabulary = self.tokenizer.get_vocab()
        if "<loc_999>" not in vocabulary:
            raise UserError("This Florence-2 tokenizer lacks <loc_0> to <loc_999>. Use the one saved with the model.")
        self.locations = [vocabulary[f"<loc_{k}>"] for k in range(1000)]
        self.words = set(vocabulary.values()) - set(self.tokenizer.added_tokens_decoder)

    @staticmethod
    def is_saved_in(folder: Path) -> bool:
        try:
            return json.loads((folder / "config.json").read_bytes()).get("model_type") == "florence2"
        except (OSError, ValueError):
            return False

    @classmethod
    def load(cls, folder: Path, *, precision: Precision, compile: bool) -> "Florence2":
        """On the local rank's device. It is compiled only on a GPU, as a CPU would need a C++ compiler."""
        device = local_device()
        model = load_weights(folder, resolve_dtype(precision, device), device)
        try:
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        except OSError as error:
            raise UserError(f"{folder}: its tokenizer or processor cannot be read: {error}") from error
        compile = compile and device.type == "cuda"
        precision_used = str(model.dtype).removeprefix("torch.")
        note(
            "kernels", {"attention": "SDPA", "decoder": "compiled" if compile else "eager", "precision": precision_used}
        )
        return cls(model, processor, compile=compile)

    def encode_image(self, image: Image) -> Tensor:
        """[image tokens, width]"""
        pixels = self.image_processor(image, return_tensors="pt").pixel_values
        return self.model.get_image_features(pixels.to(self.head.device, self.head.dtype)).pooler_output[0]

    def merge(self, queries: Sequence[Query]) -> tuple[Tensor, Tensor]:
        """The image's features and then the embedded text, [rows, tokens, width], and which tokens are not padding."""
        tokenizer, device = self.tokenizer, self.head.device
        limit = self._bart.config.max_position_embeddings
        rows = []
        for features, text in queries:
            ids = self._plain_tokenizer.encode(text, add_special_tokens=False).ids
            embedded = self._bart.shared(to_device([tokenizer.bos_token_id, *ids, tokenizer.eos_token_id], device))
            rows.append(embedded if features is None else torch.cat([features, embedded]))
            if len(rows[-1]) > limit:
                raise UserError(
                    f"Florence-2 reads at most {limit} tokens, and the screenshot with the question {text[:80]!r} "
                    f"takes {len(rows[-1])}. Shorten the instruction or the prompt."
                )
        lengths = [len(row) for row in rows]
        mask = torch.arange(max(lengths), device=device) < to_device(lengths, device)[:, None]
        return pad_sequence(rows, batch_first=True), mask

    def encode(self, merged: Tensor, mask: Tensor) -> Tensor:
        return self._bart.encoder(inputs_embeds=merged, attention_mask=mask).last_hidden_state

    def decode(self, encoded: Tensor, mask: Tensor, opening: Sequence[int] = ()) -> StaticDecoding:
        decoding = StaticDecoding(self._bart.decoder, self.step, encoded, mask)
        for token in (self._bart.config.decoder_start_token_id, *opening):
            decoding.advance(torch.full((len(encoded),), token, device=encoded.device))
        return decoding

    def begin(self, queries: Sequence[Query], opening: Sequence[int]) -> StaticDecoding:
        merged, mask = self.merge(queries)
        return self.decode(self.encode(merged, mask), mask, opening)
