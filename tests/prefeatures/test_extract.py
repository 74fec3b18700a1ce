import json
import shutil

import pytest
import safetensors.torch
import torch

from groundflow.errors import UserError
from groundflow.prefeatures import extract
from groundflow.prefeatures.reader import Shard
from groundflow.training.reads import draws_read
from groundflow.training.schedule import Draw
from tests.runs import Run, colour_source, prepared_run, tiny_experiment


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


def test_the_first_job_settles_what_auto_computes_in(tiny_backbone, tmp_path, monkeypatch):
    def features(store, native, seeds, **settings):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
        run = prepared_run(tmp_path / "run", tiny_backbone("qwen2_vl"), seeds, tmp_path / store, **settings)
        return run.loader().record(Draw(0))

    features("mixed", True, [0], freeze="vision", precision="auto")
    later = features("mixed", False, [1], freeze="all", precision="auto")
    assert [file.read_text() for file in tmp_path.glob("mixed/features/*/precision")] == ["bf16", "bf16"]
    for precision in ("bf16", "fp32"):
        alone = features(precision, False, [1], freeze="all", precision=precision)
        assert later.screenshot.features.equal(alone.screenshot.features) == (precision == "bf16")
        assert later.language[0].equal(alone.language[0]) == (precision == "bf16")


def test_shards_are_read_only_and_as_readable_as_other_files(tiny_backbone, tmp_path):
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(1), freeze="vision")
    assert run.shards[0].stat().st_mode == run.source.samples.stat().st_mode & ~0o222


@pytest.mark.parametrize("settings", [{"freeze": "vision"}, {"freeze": 2, "augment": True}])
def test_a_short_run_extracts_only_what_it_reads_and_trains_the_same(settings, tiny_backbone, tmp_path):
    settings |= {"max_steps": 2, "batch_size": 2, "validation_share": 0.1}
    run = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(20), **settings)
    crops = sum(draw.view > 0 for draw in draws_read(run.experiment, run.loader().selection, run.folder("reads")))
    assert len(stored(run.store, "vision")) == 4 + 2 + crops
    short = (run.train() / "model.safetensors").read_bytes()
    prepared_run(tmp_path / "whole", run.backbone, range(20), **settings | {"max_steps": None})
    whole = Run(run.experiment, run.source, tmp_path / "whole", tmp_path / "whole" / "store")
    assert len(stored(whole.store, "vision")) >= 20
    trained = (safetensors.torch.load(each) for each in (short, (whole.train() / "model.safetensors").read_bytes()))
    torch.testing.assert_close(*trained, atol=1e-4, rtol=0)
