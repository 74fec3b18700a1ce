"""The same two targets, as each tool writes them, are the same training data and the same benchmark."""

import json
import math
import re

import pyarrow
import pyarrow.parquet
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from groundflow.data.readers import stream
from groundflow.errors import UserError
from tests.data.helpers import exchange, load, run_benchmark, run_source, save_noise

TARGETS = [("open, then “save”", [20, 50, 60, 70]), ("关闭", [150, 10, 190, 30])]
PIXELS, THOUSANDTHS = {"boxes": "xyxy-pixels"}, {"boxes": "xyxy-1000"}


def scaled(box, to):
    return [value * to / side for value, side in zip(box, (200, 100) * 2, strict=True)]


def xywh(box):
    return [*box[:2], box[2] - box[0], box[3] - box[1]]


def chat(text, reply, **others):
    turns = [{"role": "user", "content": f"<image>{text}"}, {"role": "assistant", "content": reply}]
    return {"messages": turns, "images": ["a.png"], **others}


def gta1(text, box):
    turns = [{"from": "human", "value": f"<image>{text}"}, {"from": "gpt", "value": "anything"}]
    return {"image": "a.png", "bbox": scaled(box, 1000), "conversations": turns}


def parts(text, box):
    asked = [{"type": "image", "image": "a.png"}, {"type": "text", "text": text}]
    reply = [{"type": "text", "text": f"It is at {box}."}]
    return {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]}


def region(box):
    return dict(zip(("x", "y", "width", "height"), xywh(scaled(box, 100)), strict=True), rotation=0)


def label_studio(image, with_text):
    results = []
    for text, box in TARGETS:
        value = region(box) | {"rectanglelabels": ["button" if with_text else text]}
        results.append({"id": text, "from_name": "label", "type": "rectanglelabels", "value": value})
        results += [{"id": text, "from_name": "task", "value": region(box) | {"text": [text]}}] * with_text
    return [{"id": 1, "data": {"image": image}, "annotations": [{"result": results}], "predictions": []}]


def each(row):
    return [row(text, box) for text, box in TARGETS]


TEXTS, BOXES = map(list, zip(*TARGETS, strict=True))
COCO = {
    "images": [{"id": 7, "file_name": "a.png", "width": 200, "height": 100}, {"id": 8, "file_name": "empty.png"}],
    "annotations": each(lambda text, box: {"image_id": 7, "category_id": len(text), "bbox": xywh(box)}),
    "categories": each(lambda text, box: {"id": len(text), "name": text}),
}
CASES = {
    "usual names": (each(lambda text, box: {"image": "a.png", "instruction": text, "bbox": scaled(box, 1)}), {}),
    "empty fields beside filled ones": (
        each(lambda text, box: {"image": "a.png", "instruction": text, "bbox": None, "box": box, "elements": []}),
        PIXELS,
    ),
    "nested": (
        each(lambda text, box: {"shot": {"file": "images/a.png"}, "ask": [{"text": text}], "at": {"rect": box}}),
        PIXELS | {"fields": {"image": "shot.file", "instruction": "ask.0.text", "box": "at.rect"}},
    ),
    "lists": (
        [{"image": "a.png", "items": each(lambda text, box: {"text": text, "at": region(box)})}],
        {"boxes": "xywh-percent", "fields": {"instruction": "items.text", "box": "items.at"}},
    ),
    "gta1": (each(gta1), THOUSANDTHS),
    "qwen2": (
        each(lambda text, box: chat(text, "<|box_start|>({},{}),({},{})<|box_end|>".format(*scaled(box, 1000)))),
        THOUSANDTHS,
    ),
    "qwen2.5": (each(lambda text, box: chat(text, f'```json\n[{{"bbox_2d": {box}, "label": "x"}}]\n```')), PIXELS),
    "parts": (each(parts), PIXELS),
    "swift": (each(lambda text, box: chat("<ref-object>", "<bbox>", objects={"ref": [text], "bbox": [box]})), {}),
    "swift captions": (
        [
            chat(
                "Describe it",
                "<ref-object><bbox> and <ref-object><bbox>",
                objects={"ref": TEXTS, "bbox": [scaled(box, 1) for box in BOXES], "bbox_type": "norm1"},
            )
        ],
        {},
    ),
    "coco": (COCO, {}),
    "label studio labels": (label_studio("/data/upload/3/8f2c01ab-a.png", False), {}),
    "label studio texts": (label_studio("/data/local-files/?d=images/a.png", True), {}),
    "label studio min": (
        [{"image": "a.png", "annotator": 1, "annotation_id": 2, "at": list(map(region, BOXES)), "task": TEXTS}],
        {},
    ),
}


@pytest.fixture
def root(tmp_path):
    save_noise(tmp_path / "images/a.png")
    return tmp_path


def assert_targets(root, path, **options):
    out = run_source(root, None, path=path, images=None, **options)
    turns = [turn for sample in load(out / "samples.jsonl") for turn in sample["turns"]]
    assert [turn["parts"][0].strip() for turn in turns[::2]] == TEXTS
    assert [turn["parts"] for turn in turns[1::2]] == [["pyautogui.click(", ")"]] * 2
    assert [turn["box"] for turn in turns[1::2]] == [pytest.approx(scaled(box, 1)) for box in BOXES]
    examples = run_benchmark(root / "bench", path, **options)
    assert [(one.instruction, one.target.box) for one in examples] == [(t, pytest.approx(box)) for t, box in TARGETS]


@pytest.mark.parametrize("case", CASES)
def test_each_layout_in_json_and_parquet(root, case):
    rows, options = CASES[case]
    (root / "a.json").write_text(json.dumps(rows))
    assert_targets(root, root / "a.json", **options)
    if case != "coco":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), root / "a.parquet")
        assert_targets(root, root / "a.parquet", **options)


def test_parquet_with_embedded_images_as_a_glob_a_folder_and_a_list(root):
    (root / "hub/data").mkdir(parents=True)
    image = {"bytes": (root / "images/a.png").read_bytes(), "path": None}
    files = [root / f"hub/data/train-{number}.parquet" for number in range(2)]
    for file, (text, box) in zip(files, TARGETS, strict=True):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([{"screenshot": image, "task": text, "bbox": box}]), file)
    for path in (root / "hub/*/*.parquet", root / "hub", files):
        assert_targets(root, path, fields={"image": "screenshot", "instruction": "task"}, **PIXELS)


@pytest.mark.parametrize(
    "text",
    [
        'image,instruction,bbox\na.png,"{0}","[20, 50, 60, 70]"\na.png,{1},150 10 190 30',
        "\ufeffMy labels;;\r\n\r\nImage;Instruction ;x0;y0;x1;y1\r\na.png;{0};20,000;50;60;70\r\n;;;;;\r\n"
        "a.png;{1};150;10;190;30;\r\n",
        "sep=\t\ninstruction\tbbox\timage\n{0}\t(20, 50, 60, 70)\ta.png\n{1}\t[[150, 10], [190, 30]]\ta.png\n\n",
    ],
    ids=range(3),
)
def test_csv_as_spreadsheets_save_it(root, text):
    (root / "a.csv").write_bytes(text.format(*TEXTS).encode())
    assert_targets(root, root / "a.csv", **PIXELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,instruction,bbox\na.png,é,1 2 3 4".encode("cp1252"), "save it as 'CSV UTF-8'"),
        (b"image,instruction,bbox\na.png,open,1,2,3,4", "line 2: it has more cells than the header"),
        (b'image,instruction,x0,y0,x1,y1\na.png,open,1,2,"1,300",4', "may mark decimals or thousands"),
        (b"image;instruction;x0;y0;x1;y1\na.png;open;1;2;1.300;4", "line 2: the point in '1.300' may mark"),
    ],
    ids=range(4),
)
def test_an_ambiguous_csv_is_refused(root, content, message):
    (root / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        run_source(root, None, path=root / "a.csv")


def test_a_coco_file_may_be_larger_than_a_record(root, monkeypatch):
    monkeypatch.setattr(stream, "WINDOW", 64)
    monkeypatch.setattr(stream, "MAX_RECORD_BYTES", 128)
    (root / "a.json").write_text(json.dumps(COCO))
    assert_targets(root, root / "a.json")


@pytest.mark.parametrize(
    "row",
    [
        lambda text, box: {"uid": "abc", "shot": "a.png", "what to do": text, "target": {"rect": box, "kind": "icon"}},
        lambda text, box: {"n": 1, "file": "a.png", "query": text} | dict(zip(["x_a", "y_a", "x_b", "y_b"], box)),  # noqa: B905
    ],
)
def test_the_suggested_fields_work(root, row):
    with pytest.raises(UserError, match="Its fields: ") as refusal:
        run_source(root, each(row))
    assert_targets(
        root, root / "raw.json", **yaml.safe_load(re.search("`(fields: .*?)`", str(refusal.value))[1]), **PIXELS
    )


@pytest.mark.parametrize(
    "row",
    [
        {"image": "a.png", "instruction": "open", "point": [5, 50]},
        {"image": "a.png", "instruction": "open", "x": 5, "y": 50},
        {"image": "a.png", "conversations": exchange(box=None, reply="pyautogui.click(x=5, y=50)")},
        chat("open", "(5, 50)"),
    ],
)
def test_a_point_needs_a_radius(root, row):
    with pytest.raises(UserError, match="point_radius"):
        run_source(root, [row], **PIXELS)
    (sample,) = load(run_source(root, [row], point_radius=10, **PIXELS) / "samples.jsonl")
    assert sample["turns"][1] == {"role": "assistant", "parts": ["pyautogui.click(", ")"], "box": [0, 0.4, 0.075, 0.6]}
    (one,) = run_benchmark(root / "bench", root / "raw.json", point_radius=10, **PIXELS)
    assert one.target.box == (0, 40, 15, 60)


@pytest.mark.parametrize("radius", [None, 10])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Image,Instruction,X,Y,Width,Height\na.png,open,20,50,40,20"),
        ("a.json", {"image": "a.png", "instruction": "open", "x": 20, "y": 50, "w": 40, "h": 20}),
        (
            "a.json",
            {"image": "a.png", "conversations": exchange(box=None, reply='{"x":20,"y":50,"width":40,"height":20}')},
        ),
    ],
    ids=range(3),
)
def test_x_and_y_beside_a_width_and_a_height_are_refused_until_fields_says_which(root, name, content, radius):
    (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    options = {"path": root / name, "boxes": "xywh-pixels", "point_radius": radius}
    with pytest.raises(UserError, match="box or point"):
        run_source(root, None, **options)
    with pytest.raises(UserError, match="box or point") as refusal:
        run_benchmark(root / "bench", **options)
    as_box, *as_point = map(yaml.safe_load, re.findall("`(fields: .*?)`", str(refusal.value)))
    assert run_benchmark(root / "bench", **options, **as_box)[0].target.box == (20, 50, 60, 70)
    for fields in as_point if radius else []:
        assert run_benchmark(root / "bench", **options, **fields)[0].target.box == (10, 40, 30, 60)


def test_a_coco_images_text_is_the_instruction_only_of_a_lone_annotation_or_where_named(root):
    def instructions(annotations, **options):
        images = [COCO["images"][0] | {"caption": "a page"}]
        (root / "a.json").write_text(json.dumps(COCO | {"images": images, "annotations": annotations}))
        return [one.instruction for one in run_benchmark(root / "bench", root / "a.json", **options)]

    assert instructions(COCO["annotations"]) == TEXTS
    assert instructions(COCO["annotations"][:1]) == ["a page"]
    assert instructions(COCO["annotations"], fields={"instruction": "caption"}) == ["a page"] * 2


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("click(0.3, 0.4)", ["click(", ")"]),
        ("click(x = 0.3, y = 0.4, button='left')", ["click(", ", button='left')"]),
        ("click(0.3,0.4, button='left')", ["click(", ", button='left')"]),
        ('{"action": "click", "coordinate": [60, 40]}', ["pyautogui.click(", ")"]),
        ("<point>300 400</point>", ["pyautogui.click(", ")"]),
        ("click(x=0.505, y=0.4)", ["click(", ")"]),
        ("drag(from_coord=[0.3, 0.4],to_coord=[0.4, 0.4])", ["drag(", ", ", ")"]),
        ("drag(from_coord=[0.3, 0.4], to_coord=[0.9, 0.9])", ["drag(", ", to_coord=[0.9, 0.9])"]),
        ("moveTo(x=0.9, y=0.9); dragTo(x=0.3, y=0.4)", ["moveTo(x=0.9, y=0.9); dragTo(", ")"]),
    ],
)
def test_only_a_point_in_the_box_is_a_pointer(root, reply, expected):
    (sample,) = load(run_source(root, [{"image": "a.png", "conversations": exchange(reply=reply)}]) / "samples.jsonl")
    assert sample["turns"][1]["parts"] == expected


REPLIES = [
    "click(x={x}, y={y})",
    "click({x}, {y})",
    "x = {x}, y = {y}",
    "click(x=0.99, y=0.99)",
    "done",
    "click(x=nan)",
]
# Replies that have no `bbox_gt`. Each spells one box or point, which may or may not be read.
SPELLED = [
    '{"bbox_2d": [0.1, 0.2, 0.3, 0.4]}',
    '{"point_2d":[0.5,0.6]}',
    "<box>0.1 0.2 0.3 0.4</box>",
    "click([0.1,0.2,0.3,0.4])",
    "Save(S) is at [0.1, 0.2, 0.3, 0.4]",
    '{"x1":0.1,"y1":0.2,"x2":0.3,"y2":0.4}',
    '{"x": 0.1, "y": 0.2, "width": 0.3, "height": 0.1}',
    '{"left": 0.1, "top": 0.2, "right": 0.3, "bottom": 0.4}',
    "moveTo(0.5, 0.6)",
    "<loc0100><loc0200><loc0300><loc0400>",
]


@st.composite
def rows_of_boxes(draw):
    """A row, and its number of boxes."""
    odd = st.sampled_from([[math.nan, 0.1, 0.2, 0.3], [0.1, 0.2, math.inf, 0.3], [0.5, 0.5, 0.1, 0.1], [0.1], "far"])
    good = st.integers(1, 8).map(lambda at: [at / 10, 0.1, at / 10 + 0.1, 0.2])
    boxes = draw(st.lists(good | good | odd, min_size=1, max_size=3))
    turns = []
    for box in boxes:
        reply = draw(st.sampled_from(REPLIES)).format(x=box[0], y=0.15)
        turns += exchange(box=box, reply=reply, recipient=draw(st.sampled_from(["os", "os", "all"])))
    objects = {"ref": ["open"], "bbox": boxes, "bbox_type": "norm1"}
    replies = [SPELLED[0], *(draw(st.sampled_from(SPELLED)) for _ in boxes[1:]), "done in 2.5 s"]
    elements = [{"instruction": "open", "bbox": box} for box in boxes]
    rows = [
        {"image": "a.png", "conversations": [turn for reply in replies for turn in exchange(box=None, reply=reply)]},
        {"image": "a.png", "instruction": "open", "bbox": None, "box": boxes[0], "elements": elements[1:]},
        {"image": "a.png", "conversations": turns},
        {"img_filename": "a.png", "elements": elements},
        chat("<ref-object>", "<bbox>" * draw(st.integers(0, 3)), objects=objects),
    ]
    if all(isinstance(box, list) and len(box) == 4 and math.isfinite(sum(box)) for box in boxes):
        rows.append(chat("open", " and ".join(map(str, boxes))))
    return draw(st.sampled_from(rows)), len(boxes)


EVERY_SPELLING = {"image": "a.png", "conversations": [t for one in SPELLED for t in exchange(box=None, reply=one)]}


@settings(max_examples=60)
@given(st.lists(rows_of_boxes(), min_size=1, max_size=6), st.sampled_from([None, 5]))
@example([(EVERY_SPELLING, len(SPELLED))], None)
@example([(EVERY_SPELLING, len(SPELLED))], 5)
def test_every_box_is_trained_on_scored_or_counted_with_a_reason(tmp_path_factory, drawn, radius):
    root = tmp_path_factory.getbasetemp() / "boxes"
    save_noise(root / "images/a.png")
    rows, counts = zip(({"image": "a.png", "conversations": exchange()}, 1), *drawn, strict=True)
    out = run_source(root, rows, max_rejected=1, insist=True, point_radius=radius)
    trained = {one["record"]: sum("box" in turn for turn in one["turns"]) for one in load(out / "samples.jsonl")}
    rejected, dropped = ([one["record"] for one in load(out / f"{name}.jsonl")] for name in ("rejected", "dropped"))
    for number, count in enumerate(counts):
        assert number in rejected or trained[number] + dropped.count(number) == count
    try:
        examples = run_benchmark(root / "bench", root / "raw.json", insist=True, point_radius=radius)
    except UserError as error:
        assert "cannot be scored" in str(error)
    else:
        assert len(examples) + sum(load(root / "bench/summary.json")["dropped"].values()) == sum(counts)
