import json
from hashlib import sha256

import pytest

from groundflow.config.probing import ProberSettings
from groundflow.data.jsonl import read_jsonl, write_index, write_jsonl
from groundflow.data.samples import LabelScore, Sample, Turn
from groundflow.data.sources import SourceFiles
from groundflow.errors import UserError
from groundflow.probing.doubts import rank_labels
from groundflow.probing.labels import screen_labels
from tests.plain import noise

SETTINGS = ProberSettings(model="unused", view=(56, 56))
BOX = (0.1, 0.1, 0.4, 0.4)
RECORDS = 20


@pytest.fixture
def source(tmp_path):
    samples = []
    for record in range(RECORDS):
        noise(80, 60, record).save(path := tmp_path / f"{record}.png")
        turns = [
            Turn("user", [" open"]),
            Turn("assistant", ["Yes"], recipient="all"),
            Turn("assistant", ["(", ")"], box=BOX),
        ]
        turns += [Turn("user", ["close"]), Turn("assistant", ["(", ")"], box=(0.5, 0.5, 1, 1))]
        samples.append(Sample(3 * record, path.name, sha256(path.read_bytes()).hexdigest(), 80, 60, turns))
    write_jsonl(tmp_path / "samples.jsonl", samples)
    write_index(tmp_path / "samples.jsonl")
    return SourceFiles("mine", tmp_path / "samples.jsonl", tmp_path)


def screened(model, source, out, shards):
    folders = [out / str(shard) for shard in range(shards)]
    for shard, folder in enumerate(folders):
        folder.mkdir(parents=True, exist_ok=True)
        screen_labels(SETTINGS, model, source, shard, shards, folder)
    rank_labels(source.samples, folders, out)
    return (out / "labels.jsonl").read_bytes()


def test_every_label_is_ranked_whatever_the_shards(tiny_backbone, source, tmp_path):
    model = tiny_backbone("qwen2_vl")
    assert screened(model, source, tmp_path / "one", 1) == screened(model, source, tmp_path / "three", 3)
    labels = read_jsonl(tmp_path / "one/labels.jsonl", LabelScore)
    assert sorted((each.record, each.turn) for each in labels) == [(3 * n, t) for n in range(RECORDS) for t in (2, 4)]
    assert [each.score for each in labels] == sorted(each.score for each in labels)
    doubted = json.loads((tmp_path / "one/doubted.json").read_text())
    assert doubted["labels"] == 2 * RECORDS
    for shown, label in zip(doubted["most_doubted"], labels[:24], strict=True):
        assert (shown["image"], shown["instruction"]) == (
            f"{label.record // 3}.png",
            {2: "open", 4: "close"}[label.turn],
        )


def test_screening_resumes_where_it_stopped(tiny_backbone, source, tmp_path):
    model, last = tiny_backbone("qwen2_vl"), tmp_path / f"{RECORDS - 1}.png"
    whole = screened(model, source, tmp_path / "whole", 1)
    last.rename(tmp_path / "away")
    with pytest.raises(UserError, match=last.name):
        screened(model, source, tmp_path / "broken", 1)
    (tmp_path / "away").rename(last)
    (tmp_path / "0.png").unlink()  # so that starting over would fail
    with (tmp_path / "broken/0/labels.jsonl").open("a") as file:
        file.write('{"record": 4')
    assert screened(model, source, tmp_path / "broken", 1) == whole
