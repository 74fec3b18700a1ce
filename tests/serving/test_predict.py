import io
import json
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from groundflow import Predictor
from groundflow.backbones.loading import load_backbone
from groundflow.cli.main import main
from groundflow.errors import UserError
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.dialogue import DialogueBuilder
from groundflow.seg2click.embeddings import add_pointer_tokens
from tests.plain import noise
from tests.tiny_models import FAMILIES


def test_a_screenshot_gives_one_click_in_every_form_and_is_turned_as_its_exif_says(predictor, tmp_path):
    upright, exif, path = noise(200, 100), Image.Exif(), tmp_path / "turned.png"
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(path, exif=exif)
    opened, expected = Image.open(path), predictor.predict(upright, "save")
    forms = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), opened, opened]
    for form in [*forms, np.asarray(upright), np.asarray(upright.convert("RGBA"))]:
        assert predictor.predict(form, "save") == expected
    assert opened.size == (100, 200)


@pytest.mark.parametrize("form", [np.zeros((3, 64, 64), np.uint8), np.zeros((64, 64, 3)), b"text", None])
def test_what_is_no_screenshot_is_refused(predictor, form):
    with pytest.raises(UserError, match="screenshot"):
        predictor.predict(form, "save")


def test_an_overlong_instruction_is_refused_before_the_screenshot_is_touched(predictor):
    for ask in (predictor.predict_batch, predictor.ground):
        with pytest.raises(UserError, match="the limit is"):
            ask(None, ["x" * 100_000])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("before_pointer", [False, True])
def test_an_encoded_screenshot_gives_the_same_masks(tiny_backbone, family, before_pointer):
    backbone = load_backbone(tiny_backbone(family), precision="fp32")
    add_pointer_tokens(backbone)
    dialogues = DialogueBuilder(backbone.processor, "Point.", before_pointer=before_pointer)
    predictor, image = Predictor(backbone, MaskDecoder(64, 8, 4), dialogues), noise(200, 100)
    encoded = predictor.encode(image)
    for instruction in ("save", "close this window"):
        masks = predictor.answer(encoded, instruction).mask, predictor.predict(image, instruction).mask
        np.testing.assert_allclose(*masks, atol=1e-3)


@pytest.fixture
def screens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.png", "b c.png"]):
        noise(200, 100, seed).save(name)


def printed(model, capsys, *arguments, status=0):
    assert main(["predict", str(model), "--precision", "fp32", *arguments]) == status
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_each_screenshot_is_asked_each_instruction_and_zoom_looks_again(model, predictor, screens, capsys):
    lines = printed(model, capsys, "a.png", "b c.png", "Open my.png", "Save", "--zoom", "--zoom-size", "64")
    pairs = [(image, text) for image in ("a.png", "b c.png") for text in ("Open my.png", "Save")]
    assert [(line["image"], line["instruction"]) for line in lines] == pairs
    click = predictor.predict("b c.png", "Save", zoom=True, zoom_size=64)
    assert (lines[3]["x"], lines[3]["y"]) == pytest.approx((click.x, click.y), abs=1e-3)
    assert lines[3]["method"].endswith("zoomed")


@pytest.mark.parametrize("source", ["rows.jsonl", "-"])
def test_jsonl_is_answered_line_by_line_past_any_fault(
    model, predictor, screens, tmp_path, capsys, monkeypatch, source
):
    rows = [
        '\ufeff{"id": 7, "image": "a.png", "instruction": "保存"}',
        "",
        '{"image": "gone.png", "instruction": "a"}',
        '{"image": "rows.jsonl", "instruction": "a"}',
        '{"image": "a.png", "instructions": "a"}',
        "[1]",
        '{"image": "b c.png", "instructions": ["a", "b"]}',
    ]
    (tmp_path / "rows.jsonl").write_bytes(content := "\r\n".join(rows).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    lines = printed(model, capsys, "--jsonl", source, status=1)
    assert [line["line"] for line in lines if "error" in line] == [3, 4, 5, 6] and lines[0]["id"] == 7
    for line in (lines[0], *lines[-2:]):
        click = predictor.predict(line["image"], line["instruction"])
        assert (line["x"], line["y"]) == pytest.approx((click.x, click.y), abs=1e-3)


def test_export_copies_through_links_and_overwrites_nothing(model, predictor, tmp_path, capsys):
    stored = shutil.copytree(model, tmp_path / "stored")
    (stored / "config.json").chmod(0o444)
    (tmp_path / "link").symlink_to("stored")
    out = tmp_path / "new/out"
    assert main(["export", str(tmp_path / "link"), str(out)]) == 0
    assert main(["export", str(tmp_path / "link"), str(out)]) == 1
    assert "not an empty folder" in capsys.readouterr().err
    shutil.rmtree(stored)
    assert (out / "config.json").stat().st_mode & 0o200
    copied = Predictor.from_pretrained(out, precision="fp32")
    assert copied.predict(noise(64, 64), "a") == predictor.predict(noise(64, 64), "a")
