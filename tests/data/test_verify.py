import math
import os
from pathlib import Path
from random import Random

import msgspec
import pytest

from groundflow.cache.digests import sha256_file
from groundflow.data import inspection
from groundflow.data.benchmarks.prepare import prepare_holdout
from groundflow.data.boxes import rescale
from groundflow.data.images import open_image
from groundflow.data.jsonl import IndexedJsonl
from groundflow.data.samples import Sample, Turn
from groundflow.data.sampling import Choice
from groundflow.errors import UserError
from tests.data.helpers import BOX, exchange, load, record, run_benchmark, run_source, save_noise, save_turned

BAD = [
    (record("absent.png"), "missing image: absent.png"),
    (record("x" * 300), "missing image"),
    (record("cut.png"), "truncated or corrupt image"),
    (record("cut.jpg"), "truncated or corrupt image"),
    (record("text.png"), "undecodable image"),
    (record("thin.png"), "aspect ratio over 200"),
    (record("../outside.png"), "path leads out"),
    (record("sub\\..\\..\\outside.png"), "path leads out"),
    (record("/elsewhere/a.png"), "path leads out"),
    (record(["a.png", "a.png"]), "not one image"),
    (record(box=[0.1, 0.2, 0.1, 0.6]), "empty box"),
    (record(box=[0.5, 0.2, 0.1, 0.6]), "inverted box"),
    (record(box=[0.1, math.nan, 0.5, 0.6]), "non-finite box"),
    (record(box=[0.1, 0.2, math.inf, 0.6]), "non-finite box"),
    (record(box=[0.1, 0.2, 0.5, 1.011]), "out-of-range box"),
    (record(box=[0.1, 0.2, 0.5]), "malformed box"),
    (record(box=None), "pointer without a box"),
    (record(instruction="<image> \n"), "empty instruction"),
    (record(instruction="x" * 4001), "long instruction"),
    (record(reply="click(x=0.9, y=0.9)"), "point outside its box"),
    (record("loop.png"), "missing image"),
    (record("a\0.png"), "malformed record"),
    ({"img_filename": "a.png", "bbox": BOX}, "malformed record"),
    ({"img_filename": "a.png", "instruction": "open", "bbox": None}, "empty box"),
    ({"img_filename": "a.png", "instruction": "open", "bbox": [0.1, math.nan, 0.5, 0.6]}, "non-finite box"),
    (record(reply="pyautogui.press('a')"), "no target"),
    (record(recipient="all"), "no target"),
    ({"image": "a.png", "conversations": exchange()[::-1]}, "malformed record"),
    ({"image": "a.png"}, "malformed record"),
    (7, "malformed record"),
]


@pytest.fixture
def root(tmp_path):
    save_noise(tmp_path / "images/a.png")
    return tmp_path


def samples(out):
    return list(IndexedJsonl(out / "samples.jsonl", Sample))


def test_each_bad_record_is_set_aside_with_its_reason(root):
    for name in ("cut.png", "cut.jpg"):
        os.truncate(save_noise(root / "images" / name), 3000)
    (root / "images/text.png").write_text("<html>")
    save_noise(root / "images/thin.png", (402, 2))
    save_noise(root / "outside.png")
    (root / "images/loop.png").symlink_to("loop.png")
    out = run_source(root, [record(), *(bad for bad, _ in BAD)], max_rejected=1)
    for number, (line, (_, reason)) in enumerate(zip(load(out / "rejected.jsonl"), BAD, strict=True), 1):
        assert (line["record"], line["reason"][: len(reason)]) == (number, reason)
    summary = load(out / "summary.json")
    assert [summary[key] for key in ("records", "kept", "rejected", "targets")] == [len(BAD) + 1, 1, len(BAD), 1]


def test_every_variation_of_a_conversation_is_read(root):
    turns = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "<image> drag <|pointer_pad|>"},
        {"role": "assistant", "content": "I see x=1, y=2", "recipient": "all", "end_turn": False},
        {"role": "assistant", "content": "drag(from_coord=[0.2, 0.3], to_coord=[.4, 5e-1])", "bbox_gt": BOX},
        *exchange() * 120,
    ]
    (sample,) = samples(run_source(root, [{"id": 4, "image": ["./a.png"], "conversations": turns}]))
    assert (sample.system, sample.image, sample.width, sample.height) == ("Be brief.", "a.png", 200, 100)
    assert sample.sha256 == sha256_file(root / "images/a.png")
    assert sample.turns[:3] == [
        Turn("user", [" drag <|pointer_pad|>"]),
        Turn("assistant", ["I see x=1, y=2"], "all", False),
        Turn("assistant", ["drag(", ", ", ")"], box=tuple(BOX)),
    ]
    assert sample.boxes == [tuple(BOX)] * 122


def test_names_as_people_write_them_resolve(root):
    path = save_noise(root / "images/截图 1/é.png")
    (root / "images/linked").symlink_to(path.parent)
    out = run_source(root, [record("截图 1\\é.png"), record(str(path)), record("linked/e\u0301.png")])
    assert [sample.image for sample in samples(out)] == ["截图 1/é.png", "截图 1/é.png", "linked/é.png"]


def test_an_overshoot_of_a_pixel_is_clipped_and_counted(root):
    out = run_source(root, [record(box=[-1, 10, 201, 50]), record(box=[0, 0, 200, 100])], boxes="xyxy-pixels")
    assert samples(out)[0].boxes == [(0, 0.1, 1, 0.5)]
    assert load(out / "summary.json")["clipped_boxes"] == 1


def test_the_run_stops_only_above_max_rejected(root):
    assert len(samples(run_source(root, [record()] * 99 + [record("b.png")]))) == 99
    with pytest.raises(UserError, match=r"(?s)1 bad records of 99.*record 98: missing image: b\.png.*max_rejected"):
        run_source(root, [record()] * 98 + [record("b.png")])


def test_a_wrong_images_folder_names_the_paths_tried(root):
    with pytest.raises(UserError, match=str(root / "images/shots/a.png")):
        run_source(root, [record("shots/a.png")], max_rejected=1)


def test_the_count_is_checked_before_rejection_and_sampling(root):
    records, settings = [record("b.png"), *[record()] * 3], {"max_rejected": 0.5, "sampling_strategy": "first:2"}
    out = run_source(root, records, expected_records=4, **settings)
    assert [sample.record for sample in samples(out)] == [1]
    assert [load(out / "summary.json")[key] for key in ("records", "kept", "sampled")] == [4, 3, 1]
    with pytest.raises(UserError, match="has 4 records, but `expected_records` is 3"):
        run_source(root, records, expected_records=3, **settings)


def chosen(strategy, records):
    choice = Choice(strategy, records)
    numbers = [number for number in range(records) for _ in range(choice.times(number))]
    assert len(numbers) == choice.count
    return numbers


def test_sampling():
    assert chosen("end:25%", 10) == [7, 8, 9]
    assert chosen("first:99", 3) == chosen("all", 3) == chosen("random:100%", 3) == [0, 1, 2]
    assert len(chosen("first:7%", 100)) == 7
    assert chosen("random:30", 100) == sorted(Random(0).sample(range(100), 30))
    assert chosen("first:250%", 2) == [0, 0, 0, 1, 1]


def test_more_than_all_records_repeats_them(root):
    out = run_source(root, [record(), record(instruction="close")], sampling_strategy="random:200%")
    assert [sample.record for sample in samples(out)] == [0, 0, 1, 1]
    assert load(out / "summary.json")["sampled"] == 4


def test_results_do_not_depend_on_shards_or_on_the_memo(root):
    records = [record(save_noise(root / f"images/{number}.png").name) for number in range(12)]

    def results(**settings):
        return {file.name: file.read_bytes() for file in run_source(root, records, **settings).glob("*.json*")}

    assert results() == results(shards=3)
    shares = [{line["image"] for line in load(root / f"out/shard-{shard}/images.jsonl")} for shard in range(3)]
    assert all(shares)
    assert sum(map(len, shares)) == 12


def test_a_rerun_reads_and_decodes_only_what_changed(root, monkeypatch):
    paths = [save_noise(root / f"images/{name}.bmp") for name in "abc"]
    records = [record(path.name) for path in paths] * 2
    read, decoded = [], []
    read_bytes, look = Path.read_bytes, inspection._look
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    monkeypatch.setattr(inspection, "_look", lambda name, *rest: decoded.append(name) or look(name, *rest))
    monkeypatch.setattr(inspection, "is_settled", lambda seen: True)

    def work():
        read.clear()
        decoded.clear()
        run_source(root, records)
        return sorted(path.stem for path in read if path in paths), sorted(name[0] for name in decoded)

    assert work() == (["a", "b", "c"], ["a", "b", "c"])
    with pytest.raises(UserError, match="was found"):
        run_source(root, records, images=root / "mistyped")
    assert work() == ([], [])
    os.utime(paths[0], (1, 1))
    before = paths[1].stat()
    paths[1].write_bytes(read_bytes(paths[2]))
    os.utime(paths[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work() == (["a", "b"], ["b"])
    assert samples(root / "out")[1].sha256 == sha256_file(paths[2])


def test_an_absolute_path_is_found_through_a_linked_folder(tmp_path):
    image = save_noise(tmp_path / "elsewhere" / "a.png")
    (tmp_path / "images").symlink_to(image.parent)
    assert [each["image"] for each in load(run_source(tmp_path, [record(str(image))]) / "samples.jsonl")] == ["a.png"]


@pytest.mark.parametrize("old", ["/gone/shots", "C:\\shots"])
def test_a_folder_that_has_moved_is_followed_but_a_namesake_is_not(root, old):
    for name in ("sub/a.png", "b.png", "c.png"):
        save_noise(root / "images" / name)
    other = save_noise(root / "other/b.png", (20, 10))
    names = [f"{old}/sub/a.png", f"{old}/a.png", f"{old}/b.png", f"{old}/lost/c.png", str(other)]
    out = run_source(root, [record(name) for name in names], max_rejected=1)
    assert [sample.image for sample in samples(out)] == ["sub/a.png", "a.png", "b.png"]
    assert load(out / "summary.json")["reasons"] == {"path leads out of the images folder": 2}


def test_a_memo_without_orientations_costs_no_decoding(root, monkeypatch):
    save_turned(root / "images/b.png", 3)
    records = [record(), record("b.png")]
    run_source(root, records, exif_frame="upright")
    for file in (root / "memo").iterdir():
        memo = msgspec.msgpack.decode(file.read_bytes())
        for entry in memo.values():
            del entry[4:]
            entry[3].pop("orientation", None)
        file.write_bytes(msgspec.msgpack.encode(memo))
    monkeypatch.setattr(inspection, "_look", None)
    with pytest.raises(UserError, match=r"EXIF rotates or mirrors the image b\.png"):
        run_source(root, records)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_box_on_stored_pixels_is_turned_with_them(root, orientation, suffix):
    path = save_turned(root / f"images/t.{suffix}", orientation)
    rows = [{"image": path.name, "instruction": "open", "bbox": [16, 8, 48, 24]}]
    with pytest.raises(UserError, match="exif_frame: stored"):
        run_source(root, rows, boxes="xyxy-pixels")
    (sample,) = samples(run_source(root, rows, boxes="xyxy-pixels", exif_frame="stored"))
    (example,) = run_benchmark(root / "bench", root / "raw.json", boxes="xyxy-pixels", exif_frame="stored")
    shown = open_image(path).convert("L").point(lambda level: 255 * (level > 128))
    assert example.target.box == shown.getbbox()
    assert (example.width, example.height) == shown.size
    assert rescale(sample.boxes[0], "xyxy-unit", shown.size, shown.size) == pytest.approx(shown.getbbox())


def test_a_holdout_is_whole_screenshots_that_stay_as_data_is_added(root):
    def split(screenshots, **settings):
        names = [save_noise(root / f"images/{number}.png", (20, 10)).name for number in screenshots]
        out = run_source(root, [record(name, text) for text in "ab" for name in names], holdout=0.3, **settings)
        prepare_holdout("mine", out / "holdout.jsonl", out / "holdout_fingerprints.jsonl", root)
        trained = {sample.image for sample in samples(out)}
        assert {line["image"] for line in load(out / "fingerprints.jsonl")} == trained
        return trained, {one["id"]: (one["image"], one["instruction"]) for one in load(root / "examples.jsonl")}

    trained, held = split(range(40))
    assert 6 <= len(held) / 2 == 40 - len(trained) <= 18
    assert not trained & {image for image, _ in held.values()}
    more_trained, more_held = split(range(60, -1, -1))
    assert trained < more_trained and held.items() < more_held.items()
    assert split(range(40), sampling_strategy="first:10")[1] == held
