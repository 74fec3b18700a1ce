"""Hit@1 as the Seg2Click paper (arXiv 2610.16234) gives it."""

from groundflow.data.examples import Example

BENCHMARKS = ("ScreenSpot", "ScreenSpot-v2", "ScreenSpot-Pro")
HIT_AT_1 = {
    "Seg2Click-Qwen3.5-0.8B": (0.874, 0.899, 0.443),
    "Seg2Click-Qwen3.5-2B": (0.898, 0.916, 0.498),
    "Seg2Click-Qwen3.5-4B": (0.916, 0.931, 0.502),
    "Seg2Click-Qwen3.5-9B": (0.921, 0.941, 0.552),
    "Seg2Click-Qwen2.5-VL-3B": (0.891, 0.913, 0.470),
}


def recognise(examples: list[Example]) -> str | None:
    """Only a whole benchmark is recognised: its layout alone says little, and a subset is not comparable."""
    if len(examples) == 1581 and "application" in examples[0].groups:
        return "ScreenSpot-Pro"
    if len(examples) == 1272:
        return {610: "ScreenSpot", 730: "ScreenSpot-v2"}.get(len({example.image for example in examples}))
    return None


def figures(benchmark: str) -> dict[str, float]:
    return {model: scores[BENCHMARKS.index(benchmark)] for model, scores in HIT_AT_1.items()}
