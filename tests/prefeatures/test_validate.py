import shutil
from dataclasses import replace

import pytest
import torch
from msgspec.structs import replace as changed

from groundflow.errors import UserError
from groundflow.prefeatures import validate
from groundflow.prefeatures.manifest import write_manifest
from groundflow.prefeatures.pool import write_shard_list
from groundflow.prefeatures.reader import Shard
from groundflow.prefeatures.writer import write_shard
from tests.runs import prepared_run


@pytest.fixture(scope="module")
def sound(tiny_backbone, tmp_path_factory):
    """One screenshot of two tiles, of 16 tokens each."""
    return prepared_run(tmp_path_factory.mktemp("sound"), tiny_backbone("idefics3"), range(1), freeze="all")


@pytest.fixture
def run(sound, tmp_path):
    root = shutil.copytree(sound.root, tmp_path / "run")
    return replace(sound, root=root, store=root / "store")


def rewrite(run, block, edit=lambda fields: None, entry=None, **header):
    """Replaces a shard with an edited one under its own true digest, so that only the schema is at fault."""
    [path] = [each for each in run.shards if each.parent.name.startswith(block)]
    shard = Shard(path)
    [(name, described)] = shard.header.entries.items()
    fields = shard.fields(name)
    edit(fields)
    tensors = {f"{name}/{field}": tensor.contiguous() for field, tensor in fields.items()}
    header = changed(shard.header, **{"entries": {name: changed(described, **entry or {})}} | header)
    edited = write_shard(path.with_name("draft"), header, tensors)
    write_shard_list(run.store, {*run.shards, edited} - {path}, run.folder("vision0"))
    write_manifest(run.experiment, "revision", [run.folder("vision0")], run.folder("manifest"))
    return edited


def setting(field, value):
    return lambda fields: fields.update({field: value(fields.get(field))})


def spoiled(value):
    return lambda tensor: tensor.flatten().index_fill(0, torch.tensor([5]), value).view_as(tensor)


FAULTS = {
    "features: the tensor is missing": lambda fields: fields.pop("features"),
    "transforms: the tensor is missing": lambda fields: fields.pop("transforms"),
    "deepstack.0: this tensor was not asked for": setting("deepstack.0", lambda _: torch.ones(1)),
    "features: it is float32, not BF16": setting("features", lambda old: old.float()),
    "features: it has values that are not finite": setting("features", spoiled(torch.nan)),
    "features: it has values that are not": setting("features", spoiled(-torch.inf)),
    "features: its shape is [32, 63], not [32, 64]": setting("features", lambda old: old[:, 1:]),
    "features: its shape is [1, 32, 64]": setting("features", lambda old: old[None]),
    "features: 31 tokens are not whole frames of 16": setting("features", lambda old: old[1:]),
    "features: it has 16 tokens, but the grid has 32": setting("features", lambda old: old[16:]),
    "features: it stores padding: 16 rows": setting("features", lambda old: torch.cat([old, 0 * old[16:]])),
    "frame_indices: they are int32 [2], not int64": setting("frame_indices", lambda old: old.int()),
    "frame_indices: some are negative": setting("frame_indices", lambda old: old - 1),
    "frame_indices: they are not strictly increasing": setting("frame_indices", lambda old: old * 0),
    "frames: 2 are recorded, 1 are stored": setting("frame_indices", lambda old: old[:1]),
    "transforms: they are float32 [1, 2, 3], not float32 [2, 2, 3]": setting("transforms", lambda old: old[:1]),
    "transforms: they are bfloat16": setting("transforms", lambda old: old.bfloat16()),
    "transforms: they have values that are not finite": setting("transforms", spoiled(torch.inf)),
    "positions: they start at [1, 1], not at zero": setting("positions", lambda old: old + 1),
    "positions: they do not run through the grid": setting("positions", lambda old: old.flip(1)),
}


def overwrite(shard, content):
    shard.unlink()
    shard.write_bytes(content)


def refusal(run):
    with pytest.raises(UserError) as raised:
        run.validate()
    return str(raised.value)


@pytest.mark.parametrize("block", ["vision", "final"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_tensor_is_refused_by_shard_screenshot_and_field(run, fault, block):
    shard = rewrite(run, block, FAULTS[fault])
    message = refusal(run)
    assert f"Shard {shard}, screenshot 0.png" in message and f"field {fault}" in message


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"version": 2}, "field version: schema 2 is unknown"),
        ({"entry": {"frames": 3}}, "field frames: 3 are recorded"),
        ({"entry": {"grid": (8, 4, 4, 4)}}, "field grid"),
        ({"edit": setting("queries", lambda old: old[1:])}, "field queries: it has 1 tokens, but the prompt has 2"),
    ],
)
def test_a_faulty_description_is_refused(run, changes, fault):
    shard = rewrite(run, "final", **changes)
    message = refusal(run)
    assert shard.name in message and fault in message


def test_a_block_that_was_not_asked_for_is_refused(run):
    run.experiment = run.experiment.model_copy(update={"freeze": 2})
    assert "field block: final was not asked for" in refusal(run)


def test_a_screenshot_that_no_shard_holds_is_refused(run):
    rewrite(run, "vision", entries={})
    assert "Screenshot 0.png, field features: no shard of block vision" in refusal(run)


def test_a_flipped_bit_and_a_truncated_shard_are_refused(run):
    shard = run.shards[0]
    content = shard.read_bytes()
    overwrite(shard, content[:-2] + bytes([content[-2] ^ 1]) + content[-1:])
    assert f"Shard {shard}, field sha256" in refusal(run)
    overwrite(shard, content[:-10])
    assert f"Shard {shard}, field header" in refusal(run)


def test_validation_goes_on_after_the_shards_that_passed(run, monkeypatch):
    expected, read = (run.folder("validation") / "validation.json").read_bytes(), []
    content = run.shards[1].read_bytes()
    overwrite(run.shards[1], content[:-10])
    refusal(run)
    overwrite(run.shards[1], content)
    monkeypatch.setattr(validate, "sha256_file", lambda path: read.append(path) or path.stem)
    run.validate()
    assert read == run.shards[1:]
    assert [file.read_bytes() for file in run.folder("validation").iterdir()] == [expected]
