"""Recognising a screenshot by its pixels, whatever its name and file format."""

import zlib

import msgspec
from PIL import Image, ImageChops

# Even at quality 30, JPEG keeps the mean of each 8 x 8 block to within 10 grey levels. A legible letter moves it more.
BLOCK = 8
BLOCK_TOLERANCE = 12
THUMBNAIL_TOLERANCE = 3


class Fingerprint(msgspec.Struct, frozen=True, gc=False):
    image: str
    sha256: str
    width: int
    height: int
    thumbnail: bytes
    """8 x 8 grey levels. A copy's are close."""
    checksum: int
    """The CRC of the block means. A lossless copy has the same."""


def fingerprint(name: str, sha256: str, image: Image.Image) -> Fingerprint:
    blocks = _block_means(image)
    thumbnail = blocks.resize((8, 8), Image.Resampling.BOX).tobytes()
    return Fingerprint(name, sha256, image.width, image.height, thumbnail, zlib.crc32(blocks.tobytes()))


def look_alike(one: Image.Image, other: Image.Image) -> bool:
    """Whether two images of one size differ by no more than lossy compression would explain."""
    return max(ImageChops.difference(_block_means(one), _block_means(other)).tobytes()) <= BLOCK_TOLERANCE


def _block_means(image: Image.Image) -> Image.Image:
    # A block that the edge cuts short would average too few pixels to cancel the noise.
    width, height = (side - side % BLOCK or side for side in image.size)
    return image.reduce(BLOCK, (0, 0, width, height)).convert("L")
