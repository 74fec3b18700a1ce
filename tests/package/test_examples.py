"""Runs the Python examples of the manual and of the model card, with tiny models under the names that they use."""

import json
import re
import shutil
import textwrap

import pytest

from groundflow import Predictor
from groundflow.data.jsonl import write_index
from groundflow.serving.card import MASK_USE
from groundflow.serving.recent import RecentScreenshots
from tests.manual import BLOCK, blocks
from tests.plain import noise
from tests.project import record
from tests.runs import prepared_run
from tests.serving.test_server import serving
from tests.videos import write_video

EXAMPLES = [*blocks("python"), *(("model card", text) for _, text in BLOCK.findall(MASK_USE))]
# What the text around an example says that it prints.
PRINTS = {"Constraints(": r"\(\d{3}$", "requests.post(": "'confidence'", "IndexedJsonl(": "^8 7.png$"}


@pytest.fixture(scope="module")
def folder(tiny_backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    model = prepared_run(folder / "run", tiny_backbone("qwen2_vl"), seeds=range(2), max_steps=1).train()
    for name in ("results/models/demo", "MODEL"):
        shutil.copytree(model, folder / name)
    for name in ("SmolVLM-256M-Instruct", "SmolVLM2-256M-Video-Instruct"):
        shutil.copytree(tiny_backbone("smolvlm"), folder / "HuggingFaceTB" / name)
    noise(512, 256).save(folder / "screenshot.png")
    write_video(folder / "recording.mp4", [noise(64, 64, seed) for seed in range(7)], range(0, 7000, 1000), "mpeg4")
    (records := folder / "results/data/screens/records.jsonl").parent.mkdir(parents=True)
    records.write_text("".join(json.dumps(record(f"{number}.png")) + "\n" for number in range(8)))
    write_index(records)
    return folder


@pytest.fixture(scope="module")
def port(folder):
    with serving(RecentScreenshots(Predictor.from_pretrained(folder / "MODEL"), keep=1).clicks, key="") as port:
        yield port


@pytest.mark.parametrize(("page", "text"), EXAMPLES, ids=[page for page, _ in EXAMPLES])
def test_a_python_example_runs(page, text, folder, port, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    exec(compile(textwrap.dedent(text).replace(":8000", f":{port}"), page, "exec"), {})
    printed = capsys.readouterr().out
    assert all(re.search(pattern, printed, re.M) for call, pattern in PRINTS.items() if call in text), printed
