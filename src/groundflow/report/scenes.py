"""A screenshot with boxes and clicks on it, as the page's script draws it, and the pictures that it needs."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path

import msgspec
from PIL import Image
from tqdm import tqdm

from groundflow.data.images import open_image
from groundflow.data.predictions import Prediction
from groundflow.data.samples import Box

Window = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the screenshot."""

WHOLE_SIDE = 1024
"""A screenshot up to this size is kept whole, and its close-ups cost nothing more."""
SMALL_SIDE = 640
FEW_SCREENSHOTS = 100
"""With more screenshots than this, the large ones are reduced to SMALL_SIDE."""
CLOSE_UP = (288, 144)
TEXT_LIMIT = 400
BATCH = 16


class Answer(msgspec.Struct, omit_defaults=True):
    x: float | None
    y: float | None
    hit: bool | None = None
    miss: int | None = None
    """The kind of miss, by its place in the gallery's list."""
    confidence: float | None = None
    note: str | None = None
    mask: int | None = None
    """A picture's number among the page's."""
    window: Window | None = None
    """The click's own close-up, where it is outside the target's."""


class Scene(msgspec.Struct, omit_defaults=True):
    text: str
    caption: str
    size: tuple[int, int] | None = None
    """Where it is None, boxes and clicks are in 0-1 until the screenshot has been opened."""
    boxes: list[Box] = []
    polygon: list[tuple[float, float]] = []
    refusal: bool = False
    fault: str | None = None
    """What the audit found wrong with it."""
    answers: list[Answer] = []
    categories: list[int] = []
    window: Window | None = None
    layers: list[tuple[int, Window]] = []
    """Pictures and their places: the whole screenshot, then sharper patches under the close-ups."""

    def __post_init__(self) -> None:
        self.text, self.caption = (
            text[:TEXT_LIMIT] + "…" * (len(text) > TEXT_LIMIT) for text in (self.text, self.caption)
        )


@dataclass(frozen=True)
class PictureRequest:
    """A scene that is to be given pictures."""

    scene: Scene
    screenshot: Path
    predictions: Mapping[int, Prediction] = field(default_factory=dict)
    """The answers, by their place in the scene, that get a mask and a close-up."""


class PagePictures:
    """The page's pictures, each stored once."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.numbers: dict[str, int] = {}
        self.bytes = 0

    def add_pictures(self, requests: Sequence[PictureRequest], budget: int, description: str) -> None:
        """Gives pictures to the scenes in order, until the page would hold more than `budget` bytes."""
        if not requests:
            return
        few = len({request.screenshot for request in requests}) <= FEW_SCREENSHOTS
        encode = partial(_encode_pictures, side=WHOLE_SIDE if few else SMALL_SIDE)
        with ThreadPoolExecutor(self.workers) as pool:
            # In batches, so that little is encoded in vain once the budget is spent.
            batches = (pool.map(encode, requests[n : n + BATCH]) for n in range(0, len(requests), BATCH))
            encoded = zip(requests, chain.from_iterable(batches), strict=True)
            for request, (layers, masks) in tqdm(encoded, description, len(requests)):
                if not self._add([address for address, _ in layers] + list(masks.values()), budget):
                    return
                request.scene.layers = [(self.numbers[address], place) for address, place in layers]
                for place, mask in masks.items():
                    request.scene.answers[place].mask = self.numbers[mask]

    def _add(self, addresses: Iterable[str], budget: int) -> bool:
        new = [address for address in dict.fromkeys(addresses) if address not in self.numbers]
        if (size := self.bytes + sum(map(len, new))) > budget:
            return False
        self.numbers.update({address: len(self.numbers) + offset for offset, address in enumerate(new)})
        self.bytes = size
        return True


def _frame(scene: Scene, answers: list[Answer], size: tuple[int, int]) -> list[Window]:
    """Sets the scene's close-ups, and returns them."""
    windows = [_window(box, size) for box in scene.boxes[:1]]
    scene.window = windows[0] if windows else None
    for answer in answers:
        if answer.x is None or answer.y is None or not _shows((0, 0, *size), answer.x, answer.y):
            continue
        window = next((window for window in windows if _shows(window, answer.x, answer.y)), None)
        if window is None:
            windows.append(window := _window((answer.x, answer.y, answer.x, answer.y), size))
        answer.window = None if window == scene.window else window
    return windows


def _encode_pictures(request: PictureRequest, side: int) -> tuple[list[tuple[str, Window]], dict[int, str]]:
    image, scene = open_image(request.screenshot), request.scene
    if scene.size is None:
        _to_pixels(scene, *image.size)
    windows = _frame(scene, [scene.answers[place] for place in request.predictions] or scene.answers, image.size)
    whole = max(image.size) <= WHOLE_SIDE
    layers = [(_encode(image, WHOLE_SIDE, 80) if whole else _encode(image, side, 55), (0, 0, *image.size))]
    if not whole:
        layers += [
            (_encode(image.crop((x, y, x + w, y + h)), 2 * CLOSE_UP[0], 70), (x, y, w, h)) for x, y, w, h in windows
        ]
    masks = {place: prediction.mask_image() for place, prediction in request.predictions.items()}
    return layers, {place: _encode(mask, WHOLE_SIDE, 60) for place, mask in masks.items() if mask}


def _to_pixels(scene: Scene, width: int, height: int) -> None:
    scene.size = (width, height)
    scene.boxes = [(x0 * width, y0 * height, x1 * width, y1 * height) for x0, y0, x1, y1 in scene.boxes]
    for answer in scene.answers:
        if answer.x is not None and answer.y is not None:
            answer.x, answer.y = answer.x * width, answer.y * height


def _window(box: Box, size: tuple[int, int]) -> Window:
    """Around the box with a margin, moved to lie on the screenshot."""
    x0, y0, x1, y1 = box
    scale = max(1, 1.4 * (x1 - x0) / CLOSE_UP[0], 1.4 * (y1 - y0) / CLOSE_UP[1])
    width, height = (min(round(side * scale), limit) for side, limit in zip(CLOSE_UP, size, strict=True))
    x = min(max(round((x0 + x1 - width) / 2), 0), size[0] - width)
    y = min(max(round((y0 + y1 - height) / 2), 0), size[1] - height)
    return x, y, width, height


def _shows(window: Window, x: float, y: float) -> bool:
    return 0 <= x - window[0] <= window[2] and 0 <= y - window[1] <= window[3]


def _encode(image: Image.Image, side: int, quality: int) -> str:
    scale = min(1, side / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2).save(
        buffer := BytesIO(), "WEBP", quality=quality, method=2
    )
    return "data:image/webp;base64," + b64encode(buffer.getvalue()).decode()
