"""What stands in for transformers' own operations gives what they give."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from transformers.models.qwen3_5.modeling_qwen3_5 import torch_chunk_gated_delta_rule

from groundflow.backbones.families.delta_rule import delta_rule
from groundflow.backbones.loading import load_backbone
from groundflow.backbones.packing import attention
from groundflow.training.adapters import add_lora
from groundflow.training.execution import fuse
from tests.plain import noise
from tests.runs import tiny_experiment


def test_the_delta_rule_has_the_values_and_gradients_of_transformers_own():
    torch.manual_seed(0)
    shapes = [(2, 48, 2, 8), (2, 48, 2, 8), (2, 48, 4, 16)]
    inputs = [*map(torch.randn, shapes), -torch.rand(2, 48, 4) / 10, torch.rand(2, 48, 4), torch.randn(2, 4, 8, 16)]
    *sequences, state = (each.requires_grad_() for each in inputs)
    ours = delta_rule(*sequences, state=state, chunk=16, keep_state=True)
    theirs = torch_chunk_gated_delta_rule(
        *sequences, initial_state=state, chunk_size=16, output_final_state=True, use_qk_l2norm_in_kernel=True
    )
    torch.testing.assert_close(ours, theirs)
    weights = [torch.randn(each.shape) for each in ours]
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, weights) for each in (ours, theirs)))


def test_the_gpus_attention_gets_boundaries_of_the_type_that_it_needs(tiny_backbone, monkeypatch):
    backbone, given = load_backbone(tiny_backbone("qwen2_5_vl"), precision="fp32", device="cpu"), set()

    def varlen_attn(query, key, value, *boundaries, window_size, **_):
        given.update((each.dtype, window_size) for each in boundaries[:2])
        return value

    monkeypatch.setattr(attention, "_has_varlen", lambda _: True)
    monkeypatch.setattr(attention, "varlen_attn", varlen_attn)
    pixels = backbone.processor.pixels(noise(320, 224))
    backbone.language([backbone.processor.opening("Be brief.", pixels.grid)], backbone.vision([pixels]))
    assert given == {(torch.int32, (-1, 0)), (torch.int32, (-1, -1))}


@pytest.mark.slow
def test_fused_steps_keep_the_gradients_and_are_not_compiled_again_for_a_new_size(tiny_backbone):
    backbone = load_backbone(tiny_backbone("qwen3_5"), precision="fp32", device="cpu")
    add_lora(backbone, tiny_experiment("unused", lora_dropout=0))
    weights = [weight for name, weight in backbone.named_parameters() if "lora_B" in name]

    def gradients(size):
        pixels = backbone.processor.pixels(noise(*size))
        [states] = backbone.language([backbone.processor.opening("Be brief.", pixels.grid)], backbone.vision([pixels]))
        return torch.cat([each.flatten() for each in torch.autograd.grad(states.sin().sum(), weights)])

    expected, compiler = gradients((320, 224)), CompileCounterWithBackend("aot_eager")
    torch.compiler.reset()
    fuse(backbone.fusible_steps(), compiler)
    assert (gradients((320, 224)) - expected).norm() < 1e-4 * expected.norm()
    graphs = compiler.frame_count
    gradients((416, 288))
    assert compiler.frame_count == graphs > 0
