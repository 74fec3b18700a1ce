import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundflow.config.data import Fields
from groundflow.data.convert import convert
from groundflow.data.readers import stream
from groundflow.errors import UserError
from tests.data.helpers import load, record

# Text that looks like the start of a record tempts the reader to cut in the wrong place.
texts = st.text(max_size=12) | st.sampled_from(['},{"image"', '"}]}, {"image": "', "设置😀", "\u2028"])
numbers = st.floats(0, 1) | st.integers(0, 4000)
usual = st.builds(record, st.sampled_from(["a.png", ["图.png"]]), texts, box=st.lists(numbers, min_size=4, max_size=4))
unusual = st.builds(lambda one, extra: one | {"extra": [extra, {"image": 1}]}, usual, texts)
corpora = st.lists(usual | unusual | st.none(), max_size=12).map(lambda records: [record(), *records])


def converted(folder, content, boxes="xyxy-unit"):
    (folder / "raw.json").write_bytes(content.encode() if isinstance(content, str) else content)
    convert([folder / "raw.json"], None, Fields(), boxes, folder)
    return (folder / "records.jsonl").read_bytes()


@given(corpora, st.sampled_from([64, 300, 1000]))
def test_however_a_file_is_saved_it_gives_the_same_bytes(tmp_path_factory, records, window):
    folder = tmp_path_factory.getbasetemp()
    clean = converted(folder, json.dumps(records))
    lines = [json.loads(line) for line in clean.split(b"\n")[:-1]]
    assert [line.get("row", line) for line in lines] == records
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "WINDOW", window)
        for saved in (
            json.dumps(records, separators=(",", ":"), ensure_ascii=False),
            "\ufeff\r\n" + json.dumps(records, indent="\t").replace("\n", "\r\n\r\n") + "\r\n" * 200,
            "\n".join(map(json.dumps, records)),
            "\ufeff" + "".join(json.dumps(one, ensure_ascii=False) + "\r\n\r\n" for one in records),
        ):
            assert converted(folder, saved) == clean


@given(corpora, st.data())
def test_an_array_that_is_cut_short_is_never_accepted(tmp_path_factory, records, data):
    whole = json.dumps(records, indent=1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match=r"raw\.json.*line \d+"):
        patch.setattr(stream, "WINDOW", 300)
        converted(tmp_path_factory.getbasetemp(), whole[: data.draw(st.integers(1, len(whole) - 1))])


def test_backslashes_become_slashes(tmp_path):
    records = [record("a\\b.png"), record(["a\\b.png"]), record("a\\b.png") | {"x": 1}, record("a\\b.png")]
    converted(tmp_path, json.dumps(records))
    assert [one["image"] for one in load(tmp_path / "records.jsonl")] == ["a/b.png", ["a/b.png"], "a/b.png", "a/b.png"]


def test_both_element_layouts_become_conversations(tmp_path):
    element = {"instruction": "open", "bbox": [10, 20, 30, 40]}
    records = [{"img_filename": "a.png", "elements": [element, element]}, {"img_filename": "a.png", **element}]
    converted(tmp_path, json.dumps(records), "xywh-pixels")
    several, one = (line["conversations"] for line in load(tmp_path / "records.jsonl"))
    reply = "pyautogui.click(x=25.0000, y=40.0000)"
    assert [turn["value"] for turn in several] == ["<image> open", reply, "open", reply]
    assert one == several[:2]
    assert one[1]["bbox_gt"] == [10, 20, 30, 40]


def test_half_an_emoji_is_replaced(tmp_path):
    converted(tmp_path, json.dumps([record(instruction="😀 cut \ud83d")] * 2))
    assert load(tmp_path / "records.jsonl")[0]["conversations"][0]["value"] == "😀 cut \ufffd"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"a": "é"},\n{"a": "é" 2}]', "line 3, column 11 .*record 1"),
        ('{"a": 1}\n{"a": }\n', "line 2, column 7"),
        ('[{"a": 1},]', "column 11"),
        ('[{"a": 1}] [{"a": 1}]', "more follows"),
        ("[] 1", "more follows"),
        ('[{"a": 1} {"a": 1}]', "Expecting ','"),
        ('[{"a": "é"}]'.encode("cp1252"), "column 9 .*UTF-8"),
        ('[{"a": 1}]'.encode("utf-16"), "UTF-8"),
        ("[" * 100_000, "nested deeper"),
        ('[{"a": ' + "[" * 70 + "]" * 70 + '}, {"a": 1}]', "nested deeper"),
        ("[" + "1" * 5000 + "]", "too many digits"),
    ],
    ids=range(11),
)
def test_a_fault_is_located(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"raw\.json.*{message}"):
        converted(tmp_path, content)


def test_a_record_may_be_large_but_not_endless(tmp_path):
    (path := tmp_path / "raw.json").write_text(json.dumps(["x" * 1_000_000, 2]))
    assert [value for batch in stream.read_batches(path) for value in batch] == ["x" * 1_000_000, 2]
    path.write_text(json.dumps(["x" * stream.MAX_RECORD_BYTES, 2]))
    with pytest.raises(UserError, match="limit of 16 MiB"):
        list(stream.read_batches(path))
