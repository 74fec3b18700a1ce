"""The one way to open a screenshot."""

from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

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


def read_header(data: bytes) -> tuple[tuple[int, int], int]:
    """The size as a person sees it, and the EXIF orientation: 1 where the image is not turned. Decodes no pixels."""
    with Image.open(BytesIO(data), formats=FORMATS) as image:
        # A PNG may keep its EXIF after the pixels, so Pillow decodes them all to look for it.
        is_plain = image.format == "PNG" and not any(mark in data for mark in (b"eXIf", b"type exif", b"adobe.xmp"))
        found = 1 if is_plain else image.getexif().get(ExifTags.Base.Orientation, 1)
        orientation = int(found) if found in range(1, 9) else 1
        # Pillow gives a TIFF's size as it is once turned.
        is_sideways = orientation >= 5 and image.format != "TIFF"
        return (image.height, image.width) if is_sideways else image.size, orientation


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
