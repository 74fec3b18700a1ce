"""Checkpoints as the reference leaves them, written here with transformers and peft alone."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoProcessor

from groundflow import Predictor
from groundflow.errors import UserError
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.pointers import TOKENS
from tests.plain import noise, plain_model


@pytest.fixture(scope="module")
def released(tiny_backbone, tmp_path_factory):
    base, folder = tiny_backbone("qwen3_5"), tmp_path_factory.mktemp("released")
    processor, model = AutoProcessor.from_pretrained(base), plain_model(base)
    processor.tokenizer.add_tokens(TOKENS, special_tokens=True)
    model.config.pointer_pad_token_id = processor.tokenizer.convert_tokens_to_ids("<|pointer_pad|>")
    adapted = get_peft_model(model, LoraConfig(target_modules=["up_proj"], init_lora_weights=False))
    adapted.save_pretrained(folder)
    adapted.merge_and_unload().save_pretrained(folder, max_shard_size="300KB")
    processor.save_pretrained(folder)
    save_file(MaskDecoder(64, 8, 32).state_dict(), folder / "phase1_mask_decoder.safetensors")
    manifest = {"weights": "phase1_mask_decoder.safetensors", "hidden_size": 64, "decoder_channels": 8}
    manifest |= {"pixel_shuffle_factor": 32, "decoder_architecture": "vision_concat_mlp_dynamic_pixel_shuffle"}
    (folder / "phase1_mask_decoder.json").write_text(json.dumps(manifest | {"model_family": "not to be trusted"}))
    return folder


@pytest.fixture
def copy(released, tmp_path):
    return shutil.copytree(released, tmp_path / "copy")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def load(folder, **options):
    return Predictor.from_pretrained(folder, **{"system_prompt": "Point.", "precision": "fp32"} | options)


def test_the_leftover_adapter_is_not_applied_again(released, copy, tmp_path):
    assert (released / "adapter_config.json").exists() and (released / "model.safetensors.index.json").exists()
    for file in copy.glob("adapter_*"):
        file.unlink()
    noise(200, 100).convert("RGBA").save(screenshot := tmp_path / "screen.png")
    with_adapter, without = load(released).predict(screenshot, "save"), load(copy).predict(noise(200, 100), "save")
    assert with_adapter == without and (with_adapter.mask == without.mask).all()
    assert with_adapter.mask.shape == (96, 192)


def test_a_hub_name_is_read_from_the_hub_cache(released, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--Seg2Click-tiny", "a" * 40
    shutil.copytree(released, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert load("someone/Seg2Click-tiny").predict(noise(64, 64), "x") == load(released).predict(noise(64, 64), "x")
    with pytest.raises(UserError, match="not a folder, and could not be fetched"):
        load("someone/else")


def test_a_checkpoint_without_a_system_prompt_needs_one(released):
    with pytest.raises(UserError, match="Set `system_prompt`"):
        load(released, system_prompt=None)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"pointer_pad_token_id": 7}, "but config.json says 7"),
        ("config.json", {"image_token_id": 7}, "but config.json says 7"),
        ("config.json", {"model_type": "llava"}, "not supported. Use one of: qwen2_vl, qwen2_5_vl, qwen3_vl, qwen3_5"),
        ("phase1_mask_decoder.json", {"decoder_architecture": "other"}, "'other' is not known"),
        ("phase1_mask_decoder.json", {"decoder_channels": 16}, "does not hold the decoder"),
    ],
)
def test_an_inconsistent_checkpoint_is_refused(copy, file, changes, message):
    edit_json(copy / file, **changes)
    with pytest.raises(UserError, match=message):
        load(copy)


def test_incomplete_weights_are_refused(copy):
    shard = sorted(copy.glob("model-*.safetensors"))[-1]
    save_file(dict(list(load_file(shard).items())[1:]), shard)
    with pytest.raises(UserError, match="1 weights are missing"):
        load(copy)


def test_pickled_weights_are_not_loaded(copy):
    weights = {name: each for shard in copy.glob("model-*.safetensors") for name, each in load_file(shard).items()}
    torch.save(weights, copy / "pytorch_model.bin")
    for file in copy.glob("model*.safetensors*"):
        file.unlink()
    with pytest.raises(UserError, match="safetensors weights cannot be read"):
        load(copy)


def test_a_plain_backbone_is_not_a_checkpoint(tiny_backbone):
    with pytest.raises(UserError, match="not a Seg2Click model"):
        load(tiny_backbone("qwen3_5"))
