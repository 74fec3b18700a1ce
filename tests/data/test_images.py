import numpy as np
import pytest
from PIL import Image

from groundflow.cache.digests import sha256_file
from groundflow.data.clicks import Click
from groundflow.data.images import open_image
from groundflow.data.predictions import Prediction
from groundflow.errors import UserError
from tests.data.helpers import save_noise


def palette():
    image = Image.new("P", (4, 4), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


@pytest.mark.parametrize(
    ("image", "options", "seen"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), {}, (255, 255, 255)),
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), {}, (255, 127, 127)),
        (Image.new("LA", (4, 4), (0, 0)), {}, (255, 255, 255)),
        (Image.new("L", (4, 4), 90), {}, (90, 90, 90)),
        (Image.new("1", (4, 4), 1), {}, (255, 255, 255)),
        (palette(), {}, (10, 20, 30)),
        (palette(), {"transparency": 1}, (255, 255, 255)),
        (Image.new("RGB", (4, 4), (1, 2, 3)), {"transparency": (1, 2, 3)}, (255, 255, 255)),
        (Image.fromarray(np.full((4, 4), 90 * 257, np.uint16)), {}, (90, 90, 90)),
    ],
)
def test_an_image_looks_as_it_does_to_a_person(tmp_path, image, options, seen):
    image.save(tmp_path / "a.png", **options)
    assert open_image(tmp_path / "a.png").getpixel((1, 1)) == seen


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg").size == (20, 40)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.ppm").write_bytes(b"P6 9000 9000 255 ")
    with pytest.raises(UserError, match=r"a\.ppm.*80,000,000 pixels"):
        open_image(tmp_path / "a.ppm")


def test_an_image_that_changed_since_verification_is_refused(tmp_path):
    digest = sha256_file(path := save_noise(tmp_path / "a.png"))
    assert open_image(path, digest).size == (200, 100)
    save_noise(path, (100, 100))
    with pytest.raises(UserError, match="changed"):
        open_image(path, digest)


def test_a_stored_mask_is_small_and_keeps_its_place():
    mask = np.zeros((512, 1024), np.float32)
    mask[128:256, 512:768] = 1
    stored = Prediction.from_click("a", Click(640, 192, 0.9, "region", mask)).mask_image()
    assert (stored.size, stored.getbbox()) == ((256, 128), (128, 32, 192, 64))
