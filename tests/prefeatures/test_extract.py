import json
import shutil

import pytest
from msgspec.structs import replace

from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.prefeatures import extract
from groundflow.prefeatures.reader import Shard
from groundflow.prefeatures.selection import Selection, select
from tests.runs import Run, colour_source, prepared_run, source_of, tiny_experiment


def stored(store, block):
    """Every entry in the pool, as often as it was computed."""
    return [name for path in store.glob(f"features/{block}-*/*.safetensors") for name in Shard(path).header.entries]


def test_a_screenshot_is_encoded_once_whatever_names_it(tiny_backbone, tmp_path):
    backbone, store = tiny_backbone("qwen3_vl"), tmp_path / "store"
    source = colour_source(tmp_path / "source", [0, 1, 2, 1, 0])
    Run(tiny_experiment(backbone, freeze="vision"), source, tmp_path / "a", store).prepare(shards=3)
    assert len(stored(store, "vision")) == 3
    run = prepared_run(tmp_path / "b", backbone, range(4), store, freeze="all")
    assert (len(stored(store, "vision")), len(stored(store, "final"))) == (4, 4)
    manifest = json.loads((run.folder("manifest") / "manifest.json").read_text())
    assert (manifest["revision"], manifest["cut"], manifest["max_pixels"]) == ("revision", "all", 5_720_064)
    assert [store / shard["path"] for shard in manifest["shards"]] == run.shards


@pytest.mark.parametrize(
    ("change", "visions", "finals"),
    [
        ({"learning_rate": 1}, 2, 2),
        ({"system_prompt": "Other."}, 2, 4),
        ({"queries": "conversation"}, 2, 4),
        ({"max_targets": 2}, 2, 3),
        ({"max_pixels": 10_000}, 4, 4),
    ],
)
def test_states_are_shared_only_where_they_agree(tiny_backbone, tmp_path, change, visions, finals):
    for name, settings in (("a", {}), ("b", change)):
        prepared_run(tmp_path / name, tiny_backbone("qwen2_vl"), range(2), tmp_path, freeze="all", **settings)
    assert (len(stored(tmp_path, "vision")), len(stored(tmp_path, "final"))) == (visions, finals)


def test_extraction_goes_on_from_where_it_failed(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setitem(extract.PACK_TOKENS, "cpu", 1)
    source = colour_source(tmp_path / "source")
    run = Run(tiny_experiment(tiny_backbone("qwen2_vl"), freeze="vision"), source, tmp_path, tmp_path / "store")
    (source.images / "4.png").rename(tmp_path / "away.png")
    with pytest.raises(UserError, match=r"4\.png"):
        run.prepare()
    assert len(stored(run.store, "vision")) == 4
    (tmp_path / "away.png").rename(source.images / "4.png")
    assert len(stored(run.prepare().store, "vision")) == 6


def test_extraction_refuses_to_start_without_the_space(tiny_backbone, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(UserError, match=r"need .* GB more .*prefeatures: false"):
        prepared_run(tmp_path, tiny_backbone("qwen2_vl"), freeze="vision")
    assert not stored(tmp_path / "store", "vision")


def test_selection_counts_what_it_leaves_out(tiny_backbone, tmp_path):
    backbone, source = tiny_backbone("qwen2_vl"), colour_source(tmp_path, range(4))
    select(tiny_experiment(backbone), backbone, [source], {}, tmp_path / "images")
    assert Selection(tmp_path / "images").targets.tolist() == [2, 3, 2, 3]

    scores = [{"record": 0, "turn": 1, "score": 0.1}, {"record": 0, "turn": 3, "score": 0.1}]
    scores += [{"record": 1, "turn": 1, "score": 0.2}, {"record": 2, "turn": 1, "score": 0.5}]
    write_jsonl(tmp_path / "labels.jsonl", scores)
    experiment = tiny_experiment(backbone, max_targets=2, min_label_score=0.5)
    select(experiment, backbone, [source], {source.name: tmp_path / "labels.jsonl"}, tmp_path / "images")
    assert Selection(tmp_path / "images").targets.tolist() == [1, 2, 2]
    summary = json.loads((tmp_path / "images" / "selection.json").read_text())
    assert summary["targets_left_out"] == {"max_targets": 2, "min_label_score": 3}


def test_the_validation_split_keeps_a_screenshot_on_one_side(tiny_backbone, tmp_path):
    samples = read_jsonl(colour_source(tmp_path, range(8)).samples, Sample)
    source = source_of([replace(each, record=n) for n, each in enumerate(samples * 3)], tmp_path, tmp_path / "images")
    backbone = tiny_backbone("qwen2_vl")
    select(tiny_experiment(backbone, validation_share=0.25), backbone, [source], {}, source.images)
    selection = Selection(source.images)
    training, held_out = ({n % 8 for n in part} for part in (selection.training, selection.validation))
    assert (len(training), len(held_out)) == (6, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"max_tokens": 60}, r"longer than max_tokens \(60\), such as colours record 0"), ({"freeze": 4}, "last block")],
)
def test_what_cannot_be_trained_is_found_first(tiny_backbone, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        prepared_run(tmp_path, tiny_backbone("qwen2_vl"), **settings)
