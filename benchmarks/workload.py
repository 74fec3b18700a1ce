"""The fixed workload: PNG screenshots with instructions, and a true-size model with random weights."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from groundflow.cache.digests import sha256_file
from groundflow.data.samples import Box, Sample, Turn

SIZES = {"cuda": [(1080, 2400), (1920, 1080), (3840, 2160)], "cpu": [(768, 448)]}
WORDS = ["open", "close", "save", "settings", "search", "button", "menu", "icon", "window", "in", "this", "the"]


@dataclass(frozen=True)
class Screen:
    path: Path
    sha256: str
    size: tuple[int, int]
    targets: list[tuple[str, Box]]

    def sample(self, record: int, instructions: int) -> Sample:
        turns = []
        for text, box in islice(cycle(self.targets), instructions):
            turns += [Turn("user", [text]), Turn("assistant", ["pyautogui.click(", ")"], box=box)]
        return Sample(record, self.path.name, self.sha256, *self.size, turns)


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    screens: list[Screen]
    device: torch.device
    scratch: Path
    instructions: Sequence[int] = (5, 1)
    """In a training record."""
    pack_tokens: int | str = "auto"

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"


def draw_screens(folder: Path, seeds: range, device: torch.device) -> list[Screen]:
    sizes = SIZES[device.type]
    with ThreadPoolExecutor() as workers:
        return list(workers.map(lambda n: _draw(folder / f"{n}.png", sizes[n % len(sizes)], n), seeds))


def _draw(path: Path, size: tuple[int, int], seed: int) -> Screen:
    """Panels, text and one photograph's worth of noise, so that it decodes about as slowly as a real screenshot."""
    rng, (width, height) = random.Random(seed), size
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(18)
    for _ in range(width * height // 20_000):
        x, y = rng.randrange(width), rng.randrange(height)
        draw.rounded_rectangle((x, y, x + 220, y + 40), 6, tuple(rng.choices(range(180, 256), k=3)), "grey")
        draw.text((x + 8, y + 8), " ".join(rng.sample(WORDS, 3)), "black", font)
    photograph = np.random.default_rng(seed).integers(0, 256, (height // 16, width // 16, 3), dtype=np.uint8)
    image.paste(Image.fromarray(photograph).resize((width // 4, height // 4), Image.Resampling.BICUBIC))
    image.save(path)
    corners = [(rng.uniform(0, 0.9), rng.uniform(0, 0.9)) for _ in range(10)]
    targets = [
        ("Click the " + " ".join(rng.sample(WORDS, rng.randint(3, 8))), (x, y, x + 0.08, y + 0.04)) for x, y in corners
    ]
    return Screen(path, sha256_file(path), size, targets)
