"""BF16 gradients, ours and the reference's, against the reference's in FP32 on the CPU, from the same weights."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchmarks.agreement import compare, gradient_errors, our_gradients
from benchmarks.measure import forget_peak
from benchmarks.reference_training import ReferenceTraining
from benchmarks.timed_training import as_in_training, prepared
from benchmarks.workload import Workload

SIZE = {"cuda": (1344, 672), "cpu": (224, 224)}
SCREENS = 2
INSTRUCTIONS = 2
aten = torch.ops.aten


class Bf16Products(TorchDispatchMode):
    """What BF16 hardware computes, summing in FP32 and rounding once. Without it, torch's own loops take far longer."""

    PRODUCTS = (aten.mm, aten.bmm, aten.addmm, aten.addmm_, aten.convolution, aten.convolution_backward)

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket not in self.PRODUCTS or args[0].dtype != torch.bfloat16:
            return operation(*args, **kwargs or {})
        exact = operation(*tree_map_only(Tensor, Tensor.float, args), **kwargs or {})
        if operation.overloadpacket is aten.addmm_:
            return args[0].copy_(exact)
        return tree_map_only(Tensor, Tensor.bfloat16, exact)


def run(work: Workload) -> Iterator[dict[str, Any]]:
    """`closeness` is the reference's error over ours, in the part of the model where that is least."""
    screens, emulated = work.other_screens("gradients", [SIZE[work.device.type]], SCREENS), work.precision != "bf16"
    initial: dict[str, Tensor] = {}
    with as_in_training(work):
        training = prepared(work, screens, INSTRUCTIONS, freeze="none", precision="bf16")
        reference = ReferenceTraining(work, "bf16")
        with Bf16Products() if emulated else nullcontext():
            ours = our_gradients(training, work.device, initial)
            theirs = reference.gradients(screens, INSTRUCTIONS, initial)
    del reference
    forget_peak()
    with as_in_training(on_cpu := replace(work, device=torch.device("cpu"))):
        exact = ReferenceTraining(on_cpu, "fp32").gradients(screens, INSTRUCTIONS, initial)
    compare(ours, exact)
    our_errors, their_errors = dict(gradient_errors(ours, exact)), dict(gradient_errors(theirs, exact))
    yield {
        "case": "gradients",
        "precision": "bf16",
        "emulated": emulated,
        "screenshots": len(screens),
        "closeness": min(their_errors[part] / our_errors[part] for part in our_errors),
        "groundflow_errors": our_errors,
        "baseline_errors": their_errors,
    }
