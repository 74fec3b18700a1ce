import shutil

import numpy as np
from PIL import Image

from groundflow.data import blank
from tests.data.helpers import BOX, exchange, load, record, run_source, save_noise

OTHER = [0.25, 0.35, 0.35, 0.45]


def test_each_oddity_is_found_and_nothing_else(tmp_path):
    shutil.copy(save_noise(tmp_path / "images/a.png"), tmp_path / "images/copy.png")
    half_blank = Image.open(save_noise(tmp_path / "images/b.png"))
    half_blank.paste("teal", (0, 0, 100, 100))
    half_blank.save(tmp_path / "images/b.png")
    records = [
        record(),
        record("copy.png"),
        record(box=OTHER),
        record("b.png", "blank"),
        {"image": "b.png", "conversations": exchange("astray", [0.6, 0.2, 0.9, 0.6])},
        record(instruction="a drag may end elsewhere", reply="drag(from_coord=[0.3, 0.4], to_coord=[0.9, 0.9])"),
    ]
    findings = load(run_source(tmp_path, records, max_rejected=0.2) / "audit.json")["findings"]
    found = {
        kind: (finding["count"], [(case["record"], case["other_record"]) for case in finding["examples"]])
        for kind, finding in findings.items()
    }
    assert found == {
        "duplicate_records": (1, [(1, 0)]),
        "conflicting_boxes": (1, [(2, 0)]),
        "blank_boxes": (1, [(3, None)]),
        "clicks_outside": (1, [(4, None)]),
    }
    assert findings["conflicting_boxes"]["examples"][0]["boxes"] == [BOX, OTHER]
    astray = findings["clicks_outside"]["examples"][0]
    assert (astray["instruction"], astray["click"]) == ("astray", [0.3, 0.4])


def test_targets_are_counted_by_record_size_and_place(tmp_path):
    save_noise(tmp_path / "images/a.png")
    three = {"image": "a.png", "conversations": exchange("a") + exchange("b", OTHER) + exchange("c", OTHER)}
    audit = load(run_source(tmp_path, [record(), three]) / "audit.json")
    assert audit["targets_per_record"] == {"1": 1, "3": 1}
    assert {row["from"]: row["targets"] for row in audit["target_sizes"] if row["targets"]} == {8: 2, 32: 2}
    assert audit["under_cell"] == {"28": 2, "32": 2, "64": 4}
    assert audit["left_out"] == {"1": 2, "2": 1}


def test_many_boxes_are_judged_blank_as_few_are(monkeypatch):
    rng = np.random.default_rng(0)
    pixels = np.full((40, 60, 3), 100, np.uint8)
    pixels[:, 30:, 1] += np.arange(30, dtype=np.uint8)
    pixels[rng.integers(40, size=12), rng.integers(60, size=12), 0] = 0
    corners = rng.integers(0, (50, 30), (400, 2))
    numbers = np.hstack([corners, corners + rng.integers(1, 11, (400, 2))]).ravel().tolist()
    one_by_one = blank.blank_boxes(Image.fromarray(pixels), numbers, "xyxy-pixels")
    monkeypatch.setattr(blank, "MANY_BOXES", 1)
    assert blank.blank_boxes(Image.fromarray(pixels), numbers, "xyxy-pixels") == one_by_one
    assert 100 < len(one_by_one) < 350
