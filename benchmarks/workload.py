"""The fixed workload: PNG screenshots with instructions, and a true-size model with random weights."""

import math
import random
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from groundflow.backbones.devices import resolve_precision
from groundflow.cache.digests import sha256_file
from groundflow.data.samples import Box, Sample, Turn

SIZES = {"cuda": [(1080, 2400), (1920, 1080), (3840, 2160)], "cpu": [(768, 448)]}
# For holding gradients against a baseline's. No family resizes these, so both sides see the same pixels.
CHECKED_SIZES = {"cuda": [(1120, 2240), (1792, 1120)], "cpu": [(224, 224)]}
ORDINARY_MEGAPIXELS = {"cuda": (0.4, 2.2), "cpu": (0.2, 0.4)}
# A GPU compiles in its first step, and a CPU touches its memory for the first time.
WARM_UP_STEPS = 1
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
    model: Path
    screens: list[Screen]
    device: torch.device
    scratch: Path
    cases: Collection[str]
    instructions: Sequence[int] = (5,)
    """The numbers of instructions to try in a training record."""
    pack_tokens: int | None = None

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def precision(self) -> str:
        """The precision that groundflow and the baseline both run in."""
        return resolve_precision("auto", self.device)

    @property
    def warm_up_screens(self) -> list[Screen]:
        """A GPU's kernels are chosen for each size."""
        return self.screens[: len(SIZES["cuda"])] if self.on_gpu else self.checked

    @cached_property
    def checked(self) -> list[Screen]:
        sizes = CHECKED_SIZES[self.device.type]
        return self.other_screens("checked", sizes, len(sizes))

    @cached_property
    def plain_model(self) -> Path:
        """Without the mask decoder, as a model that writes text must be."""
        (folder := self.scratch / "plain-model").mkdir()
        for file in self.model.iterdir():
            if "mask_decoder" not in file.name:
                (folder / file.name).symlink_to(file.resolve())
        return folder

    def other_screens(self, name: str, sizes: Sequence[tuple[int, int]], count: int) -> list[Screen]:
        (folder := self.scratch / name).mkdir()
        return draw_screens(folder, range(len(self.screens), len(self.screens) + count), sizes)


def ordinary_sizes(count: int, device: torch.device) -> list[tuple[int, int]]:
    """From 4:3 to 2:1, and all different in tokens of 32 pixels."""
    least, most = ORDINARY_MEGAPIXELS[device.type]
    sides = range(32, math.isqrt(int(2e6 * most)) + 1, 32)
    sizes = [(w, h) for w in sides for h in sides if least <= w * h / 1e6 <= most and 4 / 3 <= w / h <= 2]
    return random.Random(0).sample(sizes, count)


def draw_screens(folder: Path, seeds: range, sizes: Sequence[tuple[int, int]]) -> list[Screen]:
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
