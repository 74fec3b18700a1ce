import pytest
import torch

from groundflow.training.model import TrainingModel
from groundflow.training.schedule import Pack
from tests.runs import prepared_run
from tests.tiny_models import FAMILIES

CPU = torch.device("cpu")


def loss_and_gradients(run, packs=((0, 1, 2, 3),)):
    loader = run.loader()
    model = TrainingModel(loader.recipe, CPU).train()
    model.fit_standardisers(map(loader.record, range(4)))
    model.tune_execution()
    # LoRA's B and the fusion's last layer start at zero, which would leave half of the gradients zero.
    generator = torch.Generator().manual_seed(0)
    for weight in model.trainable().values():
        weight.data += 0.02 * torch.randn(weight.shape, generator=generator)
    total = 0.0
    for records in packs:
        loss = model(loader(Pack(list(records), 1, True))) / 4
        loss.backward()
        total += loss.item()
    return total, {name: weight.grad for name, weight in model.trainable().items()}


def assert_same(first, second, tolerance):
    assert first[0] == pytest.approx(second[0], rel=tolerance / 4)
    assert first[1].keys() == second[1].keys()
    for part in {name.split(".")[0] for name in first[1]}:
        a, b = (torch.cat([g.flatten() for n, g in each[1].items() if n.startswith(part)]) for each in (first, second))
        assert (a - b).norm() < tolerance * b.norm()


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
    for module in ("seg2click.decoder", "training.head"):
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
    model = TrainingModel(run.loader().recipe, CPU)
    backbone = model.backbone

    def adapted(part):
        bare = [n for n, m in part.named_modules() if isinstance(m, torch.nn.Linear) and "lora" not in n]
        return {name.endswith("base_layer") for name in bare}

    assert [adapted(block) for block in backbone.text_model.layers] == [{n in blocks} for n in range(4)]
    assert all(adapted(part) == {vision} for part in backbone.vision_modules)
    assert all("lora_" in name or name.startswith("head.") for name in model.trainable())
    assert not any("lm_head" in name for name in model.trainable())
