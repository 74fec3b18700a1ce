from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode

from groundflow.backbones.loading import load_backbone
from groundflow.backbones.packing import attention, bundles
from groundflow.backbones.packing.forest import Forest
from groundflow.backbones.prompt import text_prompt

CPU = torch.device("cpu")
TREES = st.lists(st.tuples(st.integers(1, 30), st.lists(st.integers(1, 12), max_size=9)), min_size=1, max_size=4)


class OperationCount(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += not operation.is_view
        return operation(*args, **kwargs or {})


def prompts_of(trees):
    return [text_prompt([7] * trunk, 1).fork([[7] * length for length in branches]) for trunk, branches in trees]


def attend(trees, qkv):
    layer, forest = SimpleNamespace(num_key_value_groups=1), Forest(prompts_of(trees), CPU)
    return attention.forest_attention(layer, *qkv, None, scaling=0.5, forest=forest)[0]


@given(TREES)
def test_bundles_give_the_values_and_gradients_of_one_whole_mask(trees):
    owners = [
        (n, run) for n, tree in enumerate(trees) for run, size in enumerate([tree[0], *tree[1]]) for _ in range(size)
    ]
    tree, run = torch.tensor(owners).T
    mask = ((tree[:, None] == tree) & ((run == 0) | (run[:, None] == run))).tril()
    qkv = torch.randn(3, 1, 2, len(owners), 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    expected = scaled_dot_product_attention(*qkv, attn_mask=mask, scale=0.5).transpose(1, 2)
    with patch.object(bundles, "BUNDLE_TOKENS", 10):
        found = attend(trees, qkv)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), qkv) for each in (found, expected)))


def test_the_branches_of_many_records_share_a_few_calls():
    trees = [(300, [18 + (record + n) % 5 for n in range(24)]) for record in range(32)]
    qkv = torch.zeros(3, 1, 1, sum(map(len, prompts_of(trees))), 4)
    with patch.object(attention, "scaled_dot_product_attention", wraps=scaled_dot_product_attention) as counted:
        attend(trees, qkv)
    assert counted.call_count <= 5


@pytest.mark.parametrize("family", ["smolvlm", "qwen3_5"])
def test_more_records_and_branches_take_no_more_operations(family, tiny_backbone):
    backbone = load_backbone(tiny_backbone(family), precision="fp32", device="cpu")

    def operations(records, branches):
        prompts = [text_prompt([7] * 30, backbone.processor.axes).fork([[7] * 5] * branches)] * records
        entering = [torch.ones(len(each), backbone.processor.hidden_size, requires_grad=True) for each in prompts]
        with OperationCount() as counted:
            torch.cat(backbone.language(prompts, [None] * records, resume=(0, entering))).sum().backward()
        return counted.count

    assert operations(8, 24) < 1.05 * operations(2, 2)


@pytest.mark.parametrize("family", ["smolvlm", "qwen3_5"])
def test_memory_grows_no_faster_than_the_branches(family, tiny_backbone):
    backbone = load_backbone(tiny_backbone(family), precision="fp32", device="cpu")

    def kept(branches):
        prompt = text_prompt([7] * 100, backbone.processor.axes).fork([[7] * 20] * branches)
        entering, sizes = torch.ones(len(prompt), backbone.processor.hidden_size, requires_grad=True), []
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.numel()), lambda _: None):
            backbone.language([prompt], [None], resume=(0, [entering]), stop=2)
        return sum(sizes)

    assert kept(900) < 9.5 * kept(100)
