import json
import subprocess
import sys

import pytest
from PIL import Image

from groundflow import Predictor
from groundflow.cli.main import COMMANDS, main
from groundflow.report.overlay import CLICK_COLOUR
from tests.runs import prepared_run

HEAVY = {"torch", "transformers", "numpy", "pydantic", "snakemake", "PIL"}


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "groundflow", "--help"], capture_output=True, text=True
    )
    assert all(command in done.stdout for command in COMMANDS)
    assert not HEAVY & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: groundflow {command}" in capsys.readouterr().out


def test_init_again_changes_and_deletes_nothing(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    assert len((tmp_path / "Snakefile").read_text().splitlines()) < 15
    for name in ("Snakefile", "config/config.yaml", "mine.smk"):
        with (tmp_path / name).open("a") as file:
            file.write("# mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert main(["init", str(tmp_path)]) == 0
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.fixture
def screenshot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (224, 128), "white").save("shot.png")
    return "shot.png"


def test_predict_prints_the_apis_clicks_and_draws_them(tiny_backbone, tmp_path, screenshot, capsys):
    checkpoint = prepared_run(tmp_path, tiny_backbone("qwen2_5_vl"), seeds=range(2), max_steps=1).train()
    capsys.readouterr()
    assert main(["predict", str(checkpoint), screenshot, "save", "关闭", "--overlay", "out.png"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["instruction"] for line in lines] == ["save", "关闭"]
    click = Predictor.from_pretrained(checkpoint).predict(screenshot, "关闭")
    assert (lines[1]["x"], lines[1]["y"]) == pytest.approx((click.x, click.y), abs=1)
    assert Image.open("out.png").getpixel((int(click.x), int(click.y))) == CLICK_COLOUR


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.png", "save"], "Cannot read the image gone.png"),
        (["shot.png", " "], "is empty"),
        (["shot.png", "x" * 100_000], "the limit is 4,000"),
        (["shot.png", "gone.png", "save"], "Cannot read the image gone.png"),
        (["shot.png", "shot.png"], "and then the instructions"),
        (["shot.png", "save", "shot.png"], "and then the instructions"),
        (["shot.png", "shot.png", "save", "--overlay", "out.png"], "takes one screenshot"),
        (["shot.png", "save", "--jsonl", "-"], "come from the file"),
        (["--jsonl", "gone.jsonl"], "gone.jsonl"),
        ([], "and then the instructions"),
        (["shot.png", "\udcff"], "not valid text"),
        (["shot.png", "save", "--max-pixels", "5"], "at least 3136"),
        (["shot.png", "save", "--overlay", "shot.png"], "would overwrite the screenshot"),
        (["shot.png", "save", "--overlay", "out.txt"], "must end in one of .png"),
        (["shot.png", "save", "--overlay", "no/out.png"], "there is no folder no"),
        (["shot.png", "save"], "phase1_mask_decoder.json"),
    ],
)
def test_a_mistake_in_predict_ends_in_one_line(screenshot, capsys, arguments, message):
    assert main(["predict", ".", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
