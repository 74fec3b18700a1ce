"""The one way to open a screenshot."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from groundflow.cache.digests import read_unchanged
from groundflow.errors import UserError

MAX_PIXELS = 80_000_000
MAX_ASPECT_RATIO = 200
# Pillow would hand some other formats to outside programs.
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")


def open_image(path: str | Path, sha256: str | None = None) -> Image.Image:
    """The screenshot in RGB, as a person sees it. Given its digest, a file that has changed since is refused."""
    try:
        data = read_unchanged(Path(path), sha256) if sha256 else Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read the image {path}: {error.strerror}.") from None
    try:
        return decode_image(data)
    except UserError as error:
        raise UserError(f"Cannot read {path}: {error}.") from None


def decode_image(data: bytes) -> Image.Image:
    """Decodes every pixel. The message of a failure names no file, so that it can be stored."""
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image)
    except Image.DecompressionBombError:
        raise UserError(f"oversized image: over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UserError(f"undecodable image: not one of {', '.join(FORMATS)}") from None
    except MemoryError:
        raise
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise UserError(f"truncated or corrupt image: {error}") from None


def to_rgb(image: Image.Image) -> Image.Image:
    """Lays transparency on white, and scales 16-bit grey, which Pillow's own conversion would clip."""
    if image.mode.startswith("I"):
        levels = np.asarray(image)
        grey = np.where(levels == image.info.get("transparency", -1), 255, np.rint(levels.clip(0, 65535) / 257))
        return Image.fromarray(grey.astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        rgba = image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(rgba, mask=rgba)
        return white
    return image if image.mode == "RGB" else image.convert("RGB")
