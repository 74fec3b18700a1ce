"""Staged Florence-2 against transformers' `generate`: true size, random weights, five instructions a screenshot.

Both sides run in FP32, where their tokens can be required to agree, greedily and under the same constraints.
"""

import json
import time

import torch

from groundflow.backbones.florence2 import Florence2
from groundflow.config.generation import GeneratorExperiment
from groundflow.generation.coordinates import THOUSANDTHS
from groundflow.generation.load import box_generator
from tests.florence import BASE, INSTRUCTIONS, generated_tokens, random_florence
from tests.plain import noise

# Random weights would go on to the limit. Trained ones repeat the instruction, which is about this long.
PHRASE_TOKENS = 8


@torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
def run(device):
    on_gpu = torch.device(device).type == "cuda"
    model, processor = random_florence(BASE)
    settings = GeneratorExperiment(generator="Florence-2-base", max_phrase_tokens=PHRASE_TOKENS)
    generator = box_generator(Florence2(model.to(device), processor, compile=on_gpu), settings)
    screenshots = [noise(1920, 1080, seed) for seed in range(10 if on_gpu else 1)]
    constraints = generator.grammar_in(THOUSANDTHS).constraints

    def staged(image):
        return [answer.tokens for answer in generator.answer(image, INSTRUCTIONS)]

    def batched(image):
        return generated_tokens(model, processor, image, INSTRUCTIONS, constraints)

    def one_by_one(image):
        return [generated_tokens(model, processor, image, [text], constraints)[0] for text in INSTRUCTIONS]

    def timed(answer):
        if on_gpu:  # Compilation, and cuDNN's choice of kernels.
            answer(screenshots[0])
        start = time.perf_counter()
        tokens = [answer(image) for image in screenshots]
        return tokens, time.perf_counter() - start

    # Ours goes first, and so pays for whatever a first call sets up. The baseline is the faster way on the device.
    ours, seconds = timed(staged)
    theirs, baseline_seconds = timed(batched if on_gpu else one_by_one)
    if ours != theirs:
        raise AssertionError(f"The staged model wrote {ours}, and `generate` wrote {theirs}.")
    return [
        {
            "case": "florence",
            "precision": "fp32",
            "ratio": baseline_seconds / seconds,
            "groundflow_seconds": seconds,
            "baseline_seconds": baseline_seconds,
        }
    ]


if __name__ == "__main__":
    print(json.dumps(run("cuda" if torch.cuda.is_available() else "cpu"), indent=2))
