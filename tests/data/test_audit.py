import shutil

from PIL import Image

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
        record("b.png", "astray", box=[0.6, 0.2, 0.9, 0.6]),
        record(instruction="a drag may end elsewhere", reply="drag(from_coord=[0.3, 0.4], to_coord=[0.9, 0.9])"),
    ]
    findings = load(run_source(tmp_path, records) / "audit.json")["findings"]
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
