"""A screenshot in any form that a program may hold it in."""

from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from groundflow.data.images import MAX_PIXELS, decode_image, open_image, to_rgb
from groundflow.errors import UserError

Screenshot = Image.Image | str | PathLike[str] | bytes | BinaryIO | NDArray[np.uint8]


def as_image(screenshot: Screenshot) -> Image.Image:
    """In RGB and upright: the same pixels, whichever form the screenshot comes in."""
    if isinstance(screenshot, str | PathLike):
        return open_image(Path(screenshot))
    if isinstance(screenshot, Image.Image):
        if not 0 < screenshot.width * screenshot.height <= MAX_PIXELS:
            raise UserError(
                f"A screenshot must have from 1 to {MAX_PIXELS:,} pixels, and this one is {screenshot.size}."
            )
        return to_rgb(ImageOps.exif_transpose(screenshot))
    content: Any = screenshot.read() if hasattr(screenshot, "read") else screenshot
    if isinstance(content, bytes | bytearray | memoryview):
        try:
            return decode_image(bytes(content))
        except UserError as error:
            raise UserError(f"Cannot read the screenshot: {error}.") from None
    array = np.asarray(content)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise UserError(
            "A screenshot must be a path, bytes, a binary file, a Pillow image, or a uint8 array of [height, width] or "
            f"[height, width, RGB or RGBA]. This is a {type(content).__name__} of {array.dtype} {list(array.shape)}."
        )
    return as_image(Image.fromarray(array))
