import json

import pytest
from PIL import Image

from groundflow.cli.main import main
from groundflow.probing.clips import cut_video
from groundflow.probing.prober import Prober
from tests.plain import noise
from tests.videos import write_video


def probe(capsys, *arguments):
    capsys.readouterr()  # Building a tiny model may have printed.
    assert main(["probe", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def files(tmp_path):
    frames = [noise(64, 64, seed) for seed in range(12)]
    frames[0].save(tmp_path / "still.png")
    frames[0].save(tmp_path / "moving.gif", save_all=True, append_images=frames[1:], duration=250)
    write_video(tmp_path / "moving.mkv", frames, range(0, 3000, 250))
    (tmp_path / "notes.txt").write_text("no picture")
    return tmp_path


@pytest.mark.parametrize("name", ["still.png", "moving.mkv", "moving.gif"])
def test_it_prints_the_probers_answer(tiny_backbone, files, capsys, name):
    model, still = tiny_backbone("qwen3_vl"), name == "still.png"
    printed = probe(capsys, model, files / name, "Is it open?", *([] if still else ["--start", 1, "--end", 2]))
    expected = Prober(model).ask([noise(64, 64) if still else cut_video(files / name, 1, 2)], ["Is it open?"])
    assert printed == {"yes": expected.yes[0], "no": expected.no[0], "share": expected.share[0]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["still.png", "Is it?", "--start", "1"], "for videos"),
        (["still.png", " "], "empty"),
        (["moving.mkv", "Is it?", "--start", "9"], "no clip from 9 s"),
        (["moving.mkv", "Is it?", "--start", "2", "--end", "1"], "start <= end"),
        (["notes.txt", "Is it?"], "notes.txt"),
        (["absent.png", "Is it?"], "absent.png"),
    ],
)
def test_a_mistake_is_one_message_before_the_model_loads(files, capsys, arguments, message):
    assert main(["probe", str(files), str(files / arguments[0]), *arguments[1:]]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_real_weights_see_what_a_span_of_a_recording_shows(tmp_path, capsys):
    frames = [Image.new("RGB", (320, 240), colour) for colour in ["red"] * 4 + ["blue"] * 4]
    video = write_video(tmp_path / "screen.mp4", frames, range(0, 4000, 500), "libx264")
    model, questions = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", ["Is the screen red?", "Is the screen blue?"]
    red = Prober(model).ask([cut_video(video, 0, 1.5)] * 2, questions)
    blue = [probe(capsys, model, video, question, "--start", 2) for question in questions]
    assert red.yes[0] > blue[0]["yes"] and red.yes[1] < blue[1]["yes"]
    assert min(*red.share, blue[0]["share"]) > 0.5
