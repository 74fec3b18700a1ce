import json
from functools import partial
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundflow.data.boxes import CONVENTIONS, rescale, unit_box
from groundflow.data.conventions import ODD_SHARE, contradiction
from groundflow.errors import UserError
from tests.data.helpers import load, record, run_benchmark, run_source, save_noise

sizes = st.tuples(st.integers(2, 8000), st.integers(2, 8000))


@st.composite
def pixel_boxes(draw):
    size = draw(sizes)
    (x0, x1), (y0, y1) = (sorted(draw(st.sets(st.integers(0, side), min_size=2, max_size=2))) for side in size)
    return (x0, y0, x1, y1), size


def written(box, convention, size):
    (x0, y0, x1, y1), (width, height) = box, size
    unit = [x0 / width, y0 / height, x1 / width, y1 / height]
    return {
        "xyxy-unit": unit,
        "xyxy-1000": [1000 * value for value in unit],
        "xyxy-pixels": [x0, y0, x1, y1],
        "xywh-pixels": [x0, y0, x1 - x0, y1 - y0],
        "xywh-unit": [*unit[:2], unit[2] - unit[0], unit[3] - unit[1]],
        "xywh-percent": [100 * value for value in (*unit[:2], unit[2] - unit[0], unit[3] - unit[1])],
    }[convention]


@given(pixel_boxes(), st.sampled_from(CONVENTIONS), sizes)
def test_a_box_survives_its_convention_and_a_resize(placed, convention, resized):
    box, size = placed
    unit, clipped = unit_box(written(box, convention, size), convention, size)
    assert not clipped or convention in ("xywh-unit", "xywh-percent")  # whose sums round
    there = rescale(unit, "xyxy-unit", size, resized)
    assert rescale(there, "xyxy-pixels", resized, size) == pytest.approx(box, abs=1e-6)


def scattered(count, size, seed=0):
    rng = Random(seed)
    corners = [(rng.randrange(size[0] - 90), rng.randrange(size[1] - 40)) for _ in range(count)]
    return [(x, y, x + rng.randint(10, 90), y + rng.randint(10, 40)) for x, y in corners]


@pytest.mark.parametrize("size", [(800, 600), (1024, 768), (1920, 1080), (1080, 2400), (3840, 2160)])
def test_every_wrong_convention_is_refused_for_the_right_one(size):
    for actual, declared, seed in product(CONVENTIONS, CONVENTIONS, range(3)):
        placed = [(written(box, actual, size), size) for box in scattered(100, size, seed)]
        found = contradiction(placed, declared, ODD_SHARE)
        assert (found and found.fitting[0]) == (None if actual == declared else actual), (actual, declared)


@pytest.mark.parametrize("size", [(800, 600), (1280, 720), (1920, 1080), (3840, 2160)])
@pytest.mark.parametrize(("count", "odd", "past"), [(40, 1, 3), (1000, 14, 3), (1000, 14, 200)])
def test_odd_boxes_hide_no_wrong_convention(size, count, odd, past):
    boxes = scattered(count - odd, size) + [(size[0] - 30, y, size[0] + past, y + 20) for y in range(odd)]
    for actual, declared in product(CONVENTIONS, CONVENTIONS):
        found = contradiction([(written(box, actual, size), size) for box in boxes], declared, ODD_SHARE)
        assert (found and found.fitting[0]) == (None if actual == declared else actual), (actual, declared)


def test_a_far_box_does_not_make_those_in_a_corner_fill_a_smaller_space():
    boxes = [*scattered(99, (400, 400)), (1500, 900, 1540, 920)]
    assert not contradiction([(box, (1920, 1080)) for box in boxes], "xyxy-pixels", ODD_SHARE)


def test_sources_and_benchmarks_are_checked_file_by_file_and_may_insist(tmp_path):
    size = (1920, 1080)
    (tmp_path / "images").mkdir()
    Image.new("RGB", size).save(tmp_path / "images/a.png")
    for name, convention, count in (("many", "xyxy-pixels", 500), ("few", "xyxy-1000", 20)):
        boxes = [written(box, convention, size) for box in scattered(count, size)]
        rows = [{"img_filename": "a.png", "instruction": "open", "bbox": box} for box in boxes]
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    settings = {"path": tmp_path / "*.json", "boxes": "xyxy-pixels"}
    for run in (partial(run_source, tmp_path, None), partial(run_benchmark, tmp_path / "bench")):
        with pytest.raises(UserError, match=r"few\.json.*fill 0-1000 and never pass it.*`boxes: xyxy-1000`.*insist"):
            run(**settings)
        assert run(**settings, insist=True)


def test_corners_are_not_taken_for_a_width_and_a_height_even_where_they_fit():
    placed = [(box, (1920, 1080)) for box in scattered(10, (600, 400))]
    assert contradiction(placed, "xywh-pixels", ODD_SHARE).fitting == ["xyxy-pixels"]
    assert not contradiction(placed, "xyxy-pixels", ODD_SHARE)


@pytest.mark.parametrize("size", [(800, 600), (2560, 1440)])
def test_a_few_odd_boxes_count_and_are_reported(tmp_path, size):
    boxes = [*scattered(38, size), (size[0] - 10, 5, size[0] + 30, 25), (9, 9, 9, 20)]
    rows = [{"img_filename": "a.png", "instruction": "open", "bbox": box, "img_size": size} for box in boxes]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    examples = run_benchmark(tmp_path / "out", tmp_path / "a.json", need_images=False)
    assert [one.target.box for one in examples] == boxes
    assert load(tmp_path / "out/summary.json")["odd_boxes"] == ["a_38", "a_39"]


def test_a_large_source_is_stopped_by_its_first_bucket(tmp_path, monkeypatch):
    monkeypatch.setattr("groundflow.data.verify.EARLY_CHECK_IMAGES", 1)
    save_noise(tmp_path / "images/a.png")
    with pytest.raises(UserError, match="would fit"):
        run_source(tmp_path, [record(box=[10, 20, 30, 40])])
    assert load(tmp_path / "out/shard-0/images.jsonl") == []
