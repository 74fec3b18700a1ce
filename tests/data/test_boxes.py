import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundflow.data.boxes import CONVENTIONS, rescale, unit_box
from groundflow.errors import UserError
from tests.data.helpers import load, record, run_source, save_noise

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
    }[convention]


@given(pixel_boxes(), st.sampled_from(CONVENTIONS), sizes)
def test_a_box_survives_its_convention_and_a_resize(placed, convention, resized):
    box, size = placed
    unit, clipped = unit_box(written(box, convention, size), convention, size)
    assert not clipped
    there = rescale(unit, "xyxy-unit", size, resized)
    assert rescale(there, "xyxy-pixels", resized, size) == pytest.approx(box, abs=1e-6)


@pytest.mark.parametrize("actual", CONVENTIONS)
@pytest.mark.parametrize("declared", CONVENTIONS)
def test_a_contradicted_convention_stops_and_names_the_one_that_fits(tmp_path, actual, declared):
    size = (1600, 80)
    save_noise(tmp_path / "images/a.png", size)
    boxes = [(900, 50, 1200, 70), (1300, 10, 1500, 20), (20, 60, 90, 75)]
    records = [record(box=written(box, actual, size)) for box in boxes]
    if declared == actual:
        first = load(run_source(tmp_path, records, boxes=declared) / "samples.jsonl")[0]
        assert first["turns"][1]["box"] == pytest.approx([900 / 1600, 50 / 80, 1200 / 1600, 70 / 80])
    else:
        with pytest.raises(UserError, match=f"contradict `boxes: {declared}`.*would fit: {actual}\\."):
            run_source(tmp_path, records, boxes=declared, max_rejected=1)


def test_a_large_source_is_stopped_by_its_first_bucket(tmp_path, monkeypatch):
    monkeypatch.setattr("groundflow.data.verify.EARLY_CHECK_IMAGES", 1)
    save_noise(tmp_path / "images/a.png")
    with pytest.raises(UserError, match="would fit"):
        run_source(tmp_path, [record(box=[10, 20, 30, 40])])
    assert load(tmp_path / "out/shard-0/images.jsonl") == []
