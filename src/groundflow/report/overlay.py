"""Masks and clicks drawn on a screenshot, as a picture file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from groundflow.data.clicks import Click
from groundflow.errors import UserError

MASK_COLOUR = (255, 150, 0)
MASK_OPACITY = 0.55
CLICK_COLOUR = (226, 26, 120)
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def check_destination(path: Path, screenshot: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"Cannot save an overlay as {path}: its name must end in one of {', '.join(SUFFIXES)}.")
    if not path.parent.is_dir():
        raise UserError(f"Cannot save an overlay as {path}: there is no folder {path.parent}.")
    if path.exists() and path.samefile(screenshot):
        raise UserError(f"The overlay would overwrite the screenshot {screenshot}. Give it another name.")


def draw_clicks(screenshot: Image.Image, clicks: Sequence[Click]) -> Image.Image:
    picture = screenshot.copy()
    for click in clicks:
        if click.mask is not None:
            opacity = Image.fromarray((click.mask * 255 * MASK_OPACITY).astype(np.uint8))
            picture.paste(MASK_COLOUR, mask=opacity.resize(picture.size, Image.Resampling.BILINEAR))
    draw = ImageDraw.Draw(picture)
    radius = max(5, max(picture.size) // 200)
    for click in clicks:
        if click.x is not None and click.y is not None:
            draw.circle((click.x, click.y), radius, fill=CLICK_COLOUR, outline="white", width=max(2, radius // 3))
    return picture
