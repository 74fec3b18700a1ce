"""Florence-2 in stages: encode the image, merge it with the text, run the encoder, decode.

Its encoder mixes image and text, so instructions can share only the first stage. Nothing here reads the model's saved
generation settings, which ask for beams and n-gram blocking.
"""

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
from groundflow.backbones.packing.forest import to_device
from groundflow.backbones.prompt import Pieces
from groundflow.backbones.readable import processor_files
from groundflow.backbones.spelling import Spelling
from groundflow.backbones.weights import load_weights
from groundflow.backbones.writer import Query
from groundflow.cache.record import note
from groundflow.config.base import Precision
from groundflow.errors import UserError


class Florence2:
    def __init__(self, model: Any, processor: Any, *, compile: bool) -> None:
        self.model = model
        self.head = model.get_output_embeddings().weight
        self.tokenizer = processor.tokenizer
        self.image_processor = processor.image_processor
        self.step = torch.compile(decoder_step, dynamic=False) if compile else decoder_step
        self._tasks = processor.task_prompts_with_input
        self._spelling = Spelling(self.tokenizer)
        self._bart = model.model.language_model
        vocabulary = self.tokenizer.get_vocab()
        if "<loc_999>" not in vocabulary:
            raise UserError("This Florence-2 tokenizer lacks <loc_0> to <loc_999>. Use the one saved with the model.")
        self.locations = [vocabulary[f"<loc_{k}>"] for k in range(1000)]
        self.words = set(vocabulary.values()) - set(self.tokenizer.added_tokens_decoder)

    @classmethod
    def load(cls, folder: Path, *, precision: Precision, compile: bool) -> "Florence2":
        """On the local rank's device. It is compiled only on a GPU, as a CPU would need a C++ compiler."""
        device = local_device()
        model = load_weights(folder, resolve_dtype(precision, device), device)
        with processor_files(folder) as files:
            processor = AutoProcessor.from_pretrained(files, trust_remote_code=False)
        compile = compile and device.type == "cuda"
        precision_used = str(model.dtype).removeprefix("torch.")
        note(
            "kernels", {"attention": "SDPA", "decoder": "compiled" if compile else "eager", "precision": precision_used}
        )
        return cls(model, processor, compile=compile)

    def worded(self, prompt: str | None) -> str:
        """The prompt, with a task's token put into words as its processor does."""
        prompt = prompt or "<OPEN_VOCABULARY_DETECTION>{instruction}"
        for task, wording in self._tasks.items():
            if task in prompt:
                return wording.format(input=prompt.replace(task, "").strip())
        return prompt

    def encode_image(self, image: Image) -> Tensor:
        """[image tokens, width]"""
        pixels = self.image_processor(image, return_tensors="pt").pixel_values
        return self.model.get_image_features(pixels.to(self.head.device, self.head.dtype)).pooler_output[0]

    def merge(self, queries: Sequence[tuple[Tensor | None, str | Pieces]]) -> tuple[Tensor, Tensor]:
        """The image's features and then the embedded text, [rows, tokens, width], and which tokens are not padding."""
        tokenizer, device = self.tokenizer, self.head.device
        limit = self._bart.config.max_position_embeddings
        rows = []
        for features, text in queries:
            ids = self._spelling.encode([text] if isinstance(text, str) else text)
            embedded = self._bart.shared(to_device([tokenizer.bos_token_id, *ids, tokenizer.eos_token_id], device))
            rows.append(embedded if features is None else torch.cat([features, embedded]))
            if len(rows[-1]) > limit:
                raise UserError(
                    f"Florence-2 reads at most {limit} tokens, and the screenshot with the question "
                    f"{tokenizer.decode(ids)[:80]!r} takes {len(rows[-1])}. Shorten the instruction or the prompt."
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
        merged, mask = self.merge([(image, self._spelling.pieces(q.before + q.after)) for image, q in queries])
        return self.decode(self.encode(merged, mask), mask, opening)
