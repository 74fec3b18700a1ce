import json

import pyarrow
import pyarrow.parquet
import pytest

from groundflow.data.examples import Target
from groundflow.data.images import open_image
from groundflow.errors import UserError
from tests.data.helpers import BOX, exchange, load, record, run_benchmark, run_source, save_noise

PIXELS = (20, 20, 100, 60)
SCREENSPOT = {"img_filename": "pc_1.png", "instruction": "open", "bbox": [20, 20, 80, 40], "data_type": "icon"}
PRO = {"img_filename": "pc_1.png", "instruction": "open", "bbox": PIXELS, "img_size": [200, 100], "ui_type": "icon"}
OSWORLD = {"id": "a", "image_path": "pc_1.png", "image_size": [200, 100], "instruction": "open", "box_type": "bbox"}


@pytest.fixture
def read(tmp_path):
    save_noise(tmp_path / "set/images/pc_1.png")

    def read(layout, files, **settings):
        for name, records in files.items():
            (tmp_path / "set" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "set" / name).write_text(json.dumps(records))
        return run_benchmark(tmp_path / "out", tmp_path / "set", layout, **settings)

    return read


def test_screenspot_json(read):
    (example,) = read("screenspot", {"screenspot_desktop_v2.json": [SCREENSPOT]})
    assert (example.id, example.target) == ("screenspot_desktop_v2_0", Target("box", PIXELS))
    assert example.groups == {
        "platform / data_type": ["desktop / icon"],
        "platform": ["desktop"],
        "data_type": ["icon"],
    }


def test_screenspot_parquet(read, tmp_path):
    fields = {"instruction": "open", "bbox": BOX, "data_type": "text", "data_source": "ios"}
    contents = [save_noise(tmp_path / name).read_bytes() for name in ("a.png", "a.png", "b.png")]
    rows = [{"image": {"bytes": content, "path": None}, "file_name": "web_1.png", **fields} for content in contents]
    (tmp_path / "set/data").mkdir()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "set/data/test-0.parquet")
    first, second, third = read("screenspot", {})
    assert (third.id, third.groups["platform"], third.target.box) == ("test-0_2", ["web"], pytest.approx(PIXELS))
    assert first.screenshot == second.screenshot != third.screenshot
    assert open_image(tmp_path / "out/images" / third.image, third.sha256).size == (200, 100)


def test_pro_keeps_boxes_as_released_and_skips_all_json(read):
    records = [PRO | {"id": 7, "bbox": [-5, 20, 300, 60]}, PRO | {"bbox": None, "img_size": [200.0, 100.0]}]
    examples = read("screenspot-pro", {"annotations/word.json": records, "annotations/all.json": records})
    assert [(one.id, one.target) for one in examples] == [("7", Target("box", (-5, 20, 300, 60))), ("word_1", None)]


def test_osworld_g(read):
    records = [
        OSWORLD | {"box_coordinates": [20, 20, 80, 40], "GUI_types": ["Label", "Button"]},
        OSWORLD | {"id": "b", "box_type": "polygon", "box_coordinates": [0, 0, 10, 0, 0, 20]},
        OSWORLD | {"id": "c", "box_type": "refusal", "box_coordinates": [0, 0, 0, 0]},
    ]
    examples = read("osworld-g", {"OSWorld-G.json": records})
    triangle = Target("polygon", (0, 0, 10, 20), [(0, 0), (10, 0), (0, 20)])
    assert [one.target for one in examples] == [Target("box", PIXELS), triangle, Target("refusal")]
    assert examples[0].groups == {"box_type": ["bbox"], "GUI_types": ["Button", "Label"]}


def test_each_target_of_a_conversation_is_an_example(read):
    two = {"id": "r", "image": "pc_1.png", "conversations": exchange("<image> one") + exchange("two")}
    examples = read("conversations", {"held.json": [two, record("pc_1.png")]})
    assert [(one.id, one.instruction) for one in examples] == [("r_0", "one"), ("r_1", "two"), ("held_2", "open")]
    assert (examples[0].target.box, examples[0].groups) == (pytest.approx(PIXELS), {"source": ["held"]})


@pytest.mark.parametrize(
    ("layout", "records", "message"),
    [
        ("screenspot", [PRO], "They fit `layout: screenspot-pro`"),
        ("screenspot-pro", [SCREENSPOT], "They fit `layout: screenspot`"),
        ("conversations", [OSWORLD], "They fit `layout: osworld-g`"),
        ("osworld-g", [record()], "They fit `layout: conversations`"),
        ("osworld-g", [3], "not an object with fields"),
        ("osworld-g", [OSWORLD | {"box_coordinates": [1, 2]}], "do not make a bbox"),
        ("screenspot-pro", [], "no examples"),
        ("screenspot-pro", [PRO | {"instruction": "x" * 100_000}], "100,000 characters, and the limit is 4,000"),
        ("screenspot-pro", [{"image": "pc_1.png", "instruction": "open", "bbox": BOX}], "They fit `layout: rows`"),
        (None, [{"image": "pc_1.png", "instruction": "open", "point": [0.5, 0.5]}], "Set `point_radius`"),
        ("screenspot-pro", [PRO | {"id": "a"}] * 2, "repeats the id 'a'"),
        ("screenspot-pro", [PRO, PRO | {"bbox": [1, 2, float("nan"), 4]}], "Record 1 .*bbox"),
        ("screenspot-pro", [PRO, PRO | {"img_filename": "gone.png"}], r"gone\.png: missing image"),
        ("screenspot-pro", [PRO | {"img_filename": "../a.png"}], "leads out"),
        ("screenspot-pro", [PRO | {"img_size": [400, 200]}], r"annotated on \(400, 200\)"),
        ("conversations", [record("pc_1.png", box=None)], "pointer without a box"),
        ("conversations", [record("pc_1.png", box=PIXELS)], "would fit: .*xyxy-pixels"),
    ],
)
def test_a_bad_benchmark_stops_the_run(read, layout, records, message):
    with pytest.raises(UserError, match=message):
        read(layout, {"screenspot_web.json": records})


def test_images_may_be_absent_only_where_sizes_are_given(read, tmp_path):
    absent = {"images": tmp_path / "absent", "need_images": False}
    (example,) = read("screenspot-pro", {"a.json": [PRO]}, **absent)
    assert (example.sha256, example.width, example.height) == (None, 200, 100)
    with pytest.raises(UserError, match="do not give their sizes"):
        read("screenspot", {"a.json": [SCREENSPOT]}, **absent)


def test_a_mended_label_changes_no_question(read, tmp_path):
    read("screenspot-pro", {"a.json": [PRO]})
    (question,) = load(tmp_path / "out/questions.jsonl")
    read("screenspot-pro", {"a.json": [PRO | {"bbox": [1, 2, 3, 4]}]})
    assert load(tmp_path / "out/questions.jsonl") == [question]


def test_boxes_overrides_a_layouts_convention(read):
    (example,) = read("screenspot-pro", {"a.json": [PRO | {"bbox": [20, 20, 80, 10]}]}, boxes="xywh-pixels")
    assert example.target.box == (20, 20, 100, 30)
    (example,) = read("osworld-g", {"a.json": [OSWORLD | {"box_coordinates": BOX}]}, boxes="xyxy-unit")
    assert example.target.box == pytest.approx(PIXELS)


def test_files_beside_each_other_are_all_read_and_others_are_not(read, tmp_path):
    (tmp_path / "set/a.jsonl").write_text(json.dumps(PRO))
    (tmp_path / "set/b.csv").write_text('img_filename,instruction,bbox,ui_type\npc_1.png,open,"[1, 2, 30, 40]",text')
    examples = read(None, {"a.json": [PRO], "info.json": {"version": 2}, "clicks.json": [{"id": 0, "x": 1, "y": 2}]})
    assert [one.id for one in examples] == ["a_0", "set/a.jsonl_0", "b_0"]
    with pytest.raises(UserError, match=r"other\.json.*fields: {image: shot, instruction: task, box: rect}"):
        read(None, {"other.json": [{"shot": "pc_1.png", "task": "open", "rect": PIXELS}]})


@pytest.mark.parametrize(("merged", "part"), [("all.json", "word.json"), ("extra.json", "screenspot_web.json")])
def test_only_true_repeats_are_left_out_and_the_log_names_them(read, tmp_path, capsys, merged, part):
    rows = [PRO | {"note": "a copy"}, PRO | {"instruction": "close"}, PRO | {"bbox": [1, 2, 30, 40]}]
    examples = read(None, {merged: rows, part: [PRO], "data/old.json": [PRO]})
    assert [one.instruction for one in examples] == ["close", "open", "open"]
    out = run_source(tmp_path, None, path=tmp_path / "set", images=None, boxes="xyxy-pixels")
    assert load(out / "summary.json")["records"] == 3
    log = capsys.readouterr().err
    assert log.count(f"{merged} has rows that repeat") == log.count("old.json is not read") == 2


def test_a_prediction_log_is_no_more_examples_unless_it_is_all_there_is(read, capsys):
    log = {"details": [PRO | {"pred": [30, 30]}]}
    assert len(read(None, {"log.json": log, "other.json": log})) == 2
    assert [one.id for one in read(None, {"test.json": [PRO]})] == ["test_0"]
    assert "log.json holds predictions, and is not read" in capsys.readouterr().err


def test_another_instruction_and_breakdowns_by_any_field(read):
    rows = [
        PRO | {"instruction_cn": "打开", "platform": "linux", "meta": {"kinds": ["b", "a"]}},
        PRO | {"instruction_cn": "关闭", "platform": "web"},
    ]
    settings = {"fields": {"instruction": "instruction_cn"}, "breakdowns": ["platform", "meta.kinds", "file"]}
    one, other = read(None, {"a.json": rows}, **settings)
    assert (one.instruction, one.target.box, one.groups["ui_type"]) == ("打开", PIXELS, ["icon"])
    assert one.groups["platform / meta.kinds"] == ["linux / a", "linux / b"]
    assert (other.groups["meta.kinds"], other.groups["file"]) == (["(none)"], ["a"])
    with pytest.raises(UserError, match=r"`platfrom`, which no example has.*platform"):
        read(None, {"a.json": rows}, breakdowns=["platfrom"])
