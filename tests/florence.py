"""Florence-2 from transformers' own classes with random weights, and its answers by plain `generate`."""

from copy import copy

import torch
import transformers as hf
from tokenizers import pre_tokenizers

INSTRUCTIONS = ["close this window", "the search box", "save", "open the settings of the second tab", "scroll bar"]
# With the stock spread of weights, the answer would not depend on the question.
TINY = {
    "text": {"d_model": 32, "layers": 2, "heads": 2, "init_std": 0.5},
    "vision": {"embed_dim": [8, 8, 16, 16], "depths": [1] * 4, "num_heads": [2] * 4, "num_groups": [2] * 4},
    "side": 64,
    "words": 400,
}
BASE = {
    "text": {"d_model": 768, "layers": 6, "heads": 12, "init_std": 0.04},
    "vision": {},
    "side": 768,
    "words": 50_265,
}
"""Florence-2-base. transformers' default vision tower is its own."""


def _tokenizer(words):
    """Whole words for the prompt and the instructions above, bytes for other text, and unused ids up to `words`."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    merges = []
    for word in ["Locate", *(f"Ġ{word}" for word in " ".join(["in image", *INSTRUCTIONS]).split())]:
        for end in range(2, len(word) + 1):
            if word[:end] not in tokens:
                tokens.append(word[:end])
                merges.append((word[: end - 1], word[end - 1]))
    tokens += [f"unused{number}" for number in range(len(tokens), words)]
    tokenizer = hf.RobertaTokenizer(
        vocab={token: number for number, token in enumerate(tokens)},
        merges=merges,
        extra_special_tokens={"image_token": "<image>"},
    )
    tokenizer.add_tokens(["<od>", "</od>", *(f"<loc_{k}>" for k in range(1000)), "<poly>"], special_tokens=True)
    return tokenizer


def random_florence(shape):
    """A model and its processor. Like the published ones, it asks for beams and n-gram blocking."""
    tokenizer, side, text = _tokenizer(shape["words"]), shape["side"], dict(shape["text"])
    images = hf.CLIPImageProcessor(
        size={"height": side, "width": side}, do_center_crop=False, image_seq_length=(side // 32) ** 2 + 1
    )
    sizes = {"layers": text.pop("layers"), "attention_heads": text.pop("heads"), "ffn_dim": 4 * text["d_model"]}
    text |= {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    config = hf.Florence2Config(
        text_config=text | {"model_type": "bart", "vocab_size": len(tokenizer) + 59},
        vision_config=shape["vision"] | {"projection_dim": text["d_model"]},
        image_token_id=tokenizer.image_token_id,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = hf.Florence2ForConditionalGeneration(config).eval().requires_grad_(False)
    model.generation_config.update(num_beams=3, no_repeat_ngram_size=3)
    return model, hf.Florence2Processor(images, tokenizer)


def generated_tokens(model, processor, image, instructions, constraints):
    """One greedy batch, without the decoder's start token and the padding."""
    constraints = copy(constraints)
    constraints.prompt_length = 1
    tasks = [f"<OPEN_VOCABULARY_DETECTION>{instruction}" for instruction in instructions]
    inputs = processor(text=tasks, images=[image] * len(tasks), padding=True, return_tensors="pt")
    with torch.inference_mode():
        output = model.generate(
            **inputs.to(model.device, model.dtype),
            logits_processor=[constraints],
            do_sample=False,
            num_beams=1,
            no_repeat_ngram_size=0,
            max_new_tokens=512,
        )
    return [row[: row.index(processor.tokenizer.eos_token_id) + 1] for row in output[:, 1:].tolist()]
