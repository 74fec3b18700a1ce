import pytest
import torch

from groundflow import Predictor
from groundflow.backbones.loading import load_backbone
from groundflow.backbones.prefix import read_prefix
from groundflow.errors import UserError
from groundflow.seg2click.attention import read_dialogues
from groundflow.seg2click.dialogue import DialogueBuilder
from groundflow.seg2click.embeddings import add_pointer_tokens
from groundflow.seg2click.loss import mask_losses
from groundflow.training.execution import Block
from tests.runs import colour_screen, prepared_run, tiny_experiment
from tests.tiny_models import FAMILIES
from tests.training.gradients import assert_same, loss_and_gradients

SETTINGS = {"read_attention": True, "location_loss": 1, "lora_dropout": 0}


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_the_maps_are_transformers_own_attention_weights(family, tiny_backbone):
    backbone = load_backbone(tiny_backbone(family), precision="fp32", device="cpu")
    add_pointer_tokens(backbone)
    processor, asked = backbone.processor, [["save the file", "open"], ["close it"]]
    visions = backbone.vision(pixels := [processor.pixels(colour_screen(seed)[0]) for seed in range(2)])
    builder = DialogueBuilder(processor, "Point.", attention=True)
    packed = read_dialogues(
        backbone, [builder.instructions(p.grid, a) for p, a in zip(pixels, asked, strict=True)], visions
    )

    backbone.text_model.config._attn_implementation = "eager"
    for vision, shot, instructions, (_, _, maps) in zip(visions, pixels, asked, packed, strict=True):
        assert maps.shape == (len(instructions), shot.grid.tokens, processor.attention_heads)
        opening = processor.opening("Point.", shot.grid)
        for instruction, found in zip(instructions, maps, strict=True):
            weights = eager_weights(backbone, opening.extend(processor.encode([instruction])), vision)
            seen = weights[:, len(opening) :, : opening.image_slots.max() + 1]
            expected = (seen / seen.sum(2, keepdim=True)).mean(1)[:, opening.image_slots].T
            torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-3)


def test_each_block_is_called_alike_and_a_recomputed_one_adds_no_heads(tiny_backbone):
    backbone = load_backbone(tiny_backbone("smolvlm"), precision="fp32", device="cpu").requires_grad_()
    blocks, lengths, heads = backbone.text_model.layers, [], []
    for block in blocks:
        Block(block, True, compiled=False)
        block.self_attn.register_forward_pre_hook(
            lambda _, __, options: lengths.append(len(options["heads"])), with_kwargs=True
        )
    [states] = backbone.language([backbone.processor.text(["save the file"])], [None], heads=heads)
    states.sum().backward()
    assert lengths == [0] * 2 * len(blocks) and len(heads) == len(blocks)


def eager_weights(backbone, prompt, vision):
    """[heads of all blocks, tokens, tokens]"""
    weights = []
    blocks = [block.self_attn for block in backbone.text_model.layers if hasattr(block, "self_attn")]
    hooks = [block.register_forward_hook(lambda _, __, output: weights.append(output[1][0])) for block in blocks]
    read_prefix(backbone, prompt, vision)
    for hook in hooks:
        hook.remove()
    return torch.cat(weights)


@pytest.mark.parametrize("freeze", ["vision", "all"])
def test_stored_maps_give_the_step_computed_on_the_fly(freeze, tiny_backbone, tmp_path):
    common, settings = (tiny_backbone("smolvlm"), range(4)), SETTINGS | {"freeze": freeze}
    # What an experiment without maps has stored must not pass for this one's entries.
    prepared_run(tmp_path / "plain", *common, store=tmp_path / "store", freeze=freeze)
    stored = loss_and_gradients(prepared_run(tmp_path / "stored", *common, store=tmp_path / "store", **settings))
    live = prepared_run(tmp_path / "live", *common, prefeatures=False, checkpoint_language=True, **settings)
    assert_same(stored, loss_and_gradients(live, packs=[(2,), (3, 0, 1)]), tolerance=0.03)
    assert stored[1]["decoder.attention.proj.weight"].any()


@pytest.mark.parametrize("family", ["qwen3_5", "smolvlm"])
def test_a_trained_model_clicks_alike_in_a_batch_and_on_a_kept_screenshot(family, tiny_backbone, tmp_path):
    model = prepared_run(tmp_path, tiny_backbone(family), range(4), **SETTINGS).train()
    predictor, (image, boxes) = Predictor.from_pretrained(model, precision="fp32"), colour_screen(1)
    assert predictor.decoder.attention.standardise.mean.all()
    kept = predictor.encode(image)
    for instruction, click in zip(boxes, predictor.predict_batch(image, list(boxes)), strict=True):
        assert predictor.answer(kept, instruction).mask == pytest.approx(click.mask, abs=1e-3)
    with pytest.raises(UserError, match="read_attention: true"):
        prepared_run(tmp_path / "on", model, range(1))


@pytest.mark.parametrize("setting", [{"freeze": 1}, {"queries": "conversation"}, {"objective": "coordinates"}])
def test_settings_that_cannot_give_maps_are_refused(setting):
    with pytest.raises(ValueError, match="read_attention"):
        tiny_experiment("model", read_attention=True, **setting)


def test_the_location_loss_pulls_an_empty_mask_towards_a_small_target():
    bounds, logits = (
        torch.tensor([[3, 2, 5, 4]]),
        torch.randn(1, 64, 64, generator=torch.Generator().manual_seed(0)) - 15,
    )
    target = torch.zeros(64, 64)
    target[2:4, 3:5] = 1 / 4
    divergence = torch.nn.functional.kl_div(logits.flatten().log_softmax(0), target.flatten(), reduction="sum")
    added = mask_losses(logits, bounds, 2) - mask_losses(logits, bounds)
    assert added.item() == pytest.approx(2 * divergence.item(), rel=1e-4)

    def pull(weight):
        return -torch.func.grad(lambda each: mask_losses(each, bounds, weight).sum())(logits)[0, 2:4, 3:5].sum()

    assert pull(0) < 0.001 and pull(1) > 0.9
