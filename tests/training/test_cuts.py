from types import SimpleNamespace

import pytest
import torch

from groundflow.training.execution import PACK_TOKENS
from groundflow.training.model import TrainingModel
from groundflow.training.schedule import Draw
from tests.runs import prepared_run
from tests.tiny_models import FAMILIES
from tests.training.gradients import CPU, assert_same, loss_and_gradients


@pytest.mark.parametrize("freeze", ["vision", 1, "all"])
@pytest.mark.parametrize("family", FAMILIES)
def test_prefeatures_give_the_loss_and_gradients_computed_on_the_fly(family, freeze, tiny_backbone, tmp_path):
    settings = {"freeze": freeze, "lora_dropout": 0}
    stored = prepared_run(tmp_path / "stored", tiny_backbone(family), range(4), **settings)
    live = prepared_run(tmp_path / "live", tiny_backbone(family), range(4), prefeatures=False, **settings)
    assert stored.shards and not live.shards
    assert_same(loss_and_gradients(stored), loss_and_gradients(live), tolerance=0.03)


@pytest.mark.parametrize("queries", ["conversation", "independent"])
@pytest.mark.parametrize("family", FAMILIES)
def test_accumulation_checkpointing_and_chunks_leave_the_step_alone(
    family, queries, tiny_backbone, tmp_path, monkeypatch
):
    settings = {"queries": queries, "lora_dropout": 0}
    whole = loss_and_gradients(prepared_run(tmp_path, tiny_backbone(family), range(4), **settings))
    settings |= {"checkpoint_vision": True, "checkpoint_language": True}
    for module in ("seg2click.decoder", "training.objectives.mask_head"):
        monkeypatch.setattr(f"groundflow.{module}.CHUNK_CELLS", 20)
    run = prepared_run(tmp_path, tiny_backbone(family), range(4), **settings)
    assert_same(loss_and_gradients(run, packs=[(2,), (3, 0), (1,)]), whole, tolerance=1e-3)
    assert all(gradient.any() for gradient in whole[1].values())


@pytest.mark.parametrize(
    ("freeze", "blocks", "vision"), [("none", {0, 1, 2, 3}, True), ("vision", {0, 1, 2, 3}, False), (2, {2, 3}, False)]
)
@pytest.mark.parametrize("family", ["qwen3_vl", "qwen3_5", "smolvlm"])
def test_lora_covers_every_linear_layer_above_the_cut(family, freeze, blocks, vision, tiny_backbone, tmp_path):
    run = prepared_run(tmp_path, tiny_backbone(family), range(1), freeze=freeze, prefeatures=False)
    model = TrainingModel(run.loader().objective, CPU)
    backbone = model.backbone

    def adapted(part):
        bare = [n for n, m in part.named_modules() if isinstance(m, torch.nn.Linear) and "lora" not in n]
        return {name.endswith("base_layer") for name in bare}

    assert [adapted(block) for block in backbone.text_model.layers] == [{n in blocks} for n in range(4)]
    assert all(adapted(part) == {vision} for part in backbone.vision_modules)
    assert all("lora_" in name or name.startswith("decoder.") for name in model.trainable())
    assert not any("lm_head" in name for name in model.trainable())


def test_the_lora_layer_is_pefts(tiny_backbone, tmp_path):
    ours, pefts = (
        loss_and_gradients(prepared_run(tmp_path, tiny_backbone("qwen3_5"), range(4), strategy=strategy))
        for strategy in ("ddp", "zero3")
    )
    assert_same(ours, pefts, tolerance=1e-3)


def test_automatic_checkpointing_covers_only_what_a_pack_needs(tiny_backbone, tmp_path):
    loader = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(4)).loader()
    execution = TrainingModel(loader.objective, CPU).execution
    dialogues = [loader.record(Draw(number)).dialogue for number in range(4)]
    execution.budget = sum(block.width for block in execution.language) * len(dialogues[0].prompt) * 2

    def recomputed(count):
        execution.plan(dialogues[:count])
        return sum(block.recompute for block in execution.vision + execution.language)

    assert 0 == recomputed(1) < recomputed(2) < recomputed(4) < 6
    assert recomputed(1) == 0


@pytest.mark.parametrize("freeze", ["none", "vision", 2])
def test_a_gpus_packs_are_as_large_as_fit_without_recomputing(freeze, tiny_backbone, tmp_path):
    loader = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(4), freeze=freeze, prefeatures=False).loader()
    execution, gpu = TrainingModel(loader.objective, CPU).execution, torch.device("cuda")
    on_cpu = execution.pack_tokens(CPU)

    def recomputes(tokens):
        execution.plan([SimpleNamespace(grid=SimpleNamespace(tokens=tokens), prompt=range(tokens))])
        return any(block.recompute for block in execution.vision + execution.language)

    for execution.budget in (1e6, 7e6):
        assert not recomputes(execution.pack_tokens(gpu))
        assert recomputes(execution.pack_tokens(gpu) + 1)
        assert execution.pack_tokens(CPU) == on_cpu
    execution.budget = 1e15
    assert execution.pack_tokens(gpu) == PACK_TOKENS["cuda"]


def test_lora_trains_with_attention_maps_in_bf16(tiny_backbone, tmp_path):
    settings = {"read_attention": True, "lora_dropout": 0}
    expected = loss_and_gradients(prepared_run(tmp_path, tiny_backbone("smolvlm"), range(4), **settings))
    rounded = prepared_run(tmp_path, tiny_backbone("smolvlm"), range(4), **settings, precision="bf16")
    assert_same(loss_and_gradients(rounded), expected, tolerance=0.2)
