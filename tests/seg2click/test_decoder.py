import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from groundflow.backbones.grid import Grid
from groundflow.seg2click.checkpoint import load_decoder
from groundflow.seg2click.click import click_from_mask, top_regions
from groundflow.seg2click.decoder import Context, MaskDecoder
from groundflow.seg2click.loss import mask_losses, pixel_bounds
from groundflow.seg2click.manifest import read_manifest


def test_the_decoder_target_loss_and_click_reproduce_the_reference_vector(shared_data):
    folder = shared_data / "decoder-vector"
    case, decoder = load_file(folder / "case.safetensors"), load_decoder(folder, read_manifest(folder))
    grid = Grid(*case["grid"].tolist() * 2)
    with torch.no_grad():
        logits = torch.stack(list(decoder.logits(Context(grid, case["z"], case["v"], case["q"]))))
    torch.testing.assert_close(logits, case["logits"], atol=1e-4, rtol=0)

    bounds = pixel_bounds(case["boxes"].tolist(), logits.shape[2], logits.shape[1])
    masks = torch.zeros_like(case["masks"])
    for mask, (x0, y0, x1, y1) in zip(masks, bounds, strict=True):
        mask[y0:y1, x0:x1] = True
    assert masks.equal(case["masks"])
    assert mask_losses(logits, torch.from_numpy(bounds)).mean().item() == pytest.approx(case["loss"].item(), abs=1e-5)

    clicks = [click_from_mask(each.sigmoid().numpy(), (1, 1)) for each in logits]
    assert np.array([(click.x, click.y) for click in clicks]) == pytest.approx(case["clicks"].numpy(), abs=1e-6)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.integers(1, 40), st.integers(1, 40))
def test_a_target_is_the_pixels_that_its_box_overlaps(corners, width, height):
    (x0, x1), (y0, y1) = sorted(corners[:2]), sorted(corners[2:])
    [(left, top, right, bottom)] = pixel_bounds([(x0, y0, x1, y1)], width, height)
    for first, end, low, high, size in ((left, right, x0, x1, width), (top, bottom, y0, y1, height)):
        overlapped = [at for at in range(size) if at + 1 > low * size and at < high * size]
        assert 0 <= first < end <= size
        assert list(range(first, end)) == overlapped or not overlapped


def test_a_new_decoder_starts_as_the_method_says():
    decoder = MaskDecoder(24, 48, 4)
    assert decoder.block1[1].num_groups == 24
    assert not decoder.fusion_mlp[2].weight.any()
    assert not any(layer.bias.any() for layer in (decoder.query_scale, decoder.block2[0], decoder.output))
    assert decoder.block1[0].weight.std().item() == pytest.approx((2 / (48 * 9)) ** 0.5, rel=0.05)


@pytest.mark.parametrize(
    ("rows", "expected", "method"),
    [
        ([[0, 0, 0.5, 1], [1, 0, 0, 0]], (30, 5), "largest region"),
        ([[0, 0, 0, 1], [1, 0, 1, 0]], (35, 5), "largest region"),
        ([[0.1, 0, 0, 0], [0, 0, 0, 0.3]], (27.5, 12.5), "weighted centroid"),
        ([[0, 0, 0, 0], [0, 0, 0, 0]], (20, 10), "centre"),
    ],
    ids=["largest", "diagonals are apart, and the first of equals wins", "no region", "no mass"],
)
def test_the_click_rule(rows, expected, method):
    click = click_from_mask(np.array(rows, dtype=np.float32), (40, 20))
    assert ((click.x, click.y), click.method) == (pytest.approx(expected), method)


def test_a_rival_region_lowers_the_confidence_and_is_found_however_faint():
    mask = np.zeros((10, 20), dtype=np.float32)
    mask[1:3, 1:5], mask[3, 1:5], mask[6:8, 10:12] = 0.9, 0.4, 0.1
    first, second = top_regions(mask, (200, 100), 3)
    assert (first.x, first.y, second.x, second.y) == (30, 20, 110, 70)
    alone = click_from_mask(mask, (200, 100)).confidence
    mask[6:8, 10:12] = 0.9
    assert click_from_mask(mask, (200, 100)).confidence < alone == pytest.approx(0.9)
