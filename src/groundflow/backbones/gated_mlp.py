"""The MLP of every supported language model, with its pointwise work as one step that can be compiled."""

from typing import Any

from torch import Tensor, nn


class GatedMlp(nn.Module):
    """Takes over a stock MLP's layers, under their own names."""

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = stock.gate_proj, stock.up_proj, stock.down_proj
        self.act_fn = stock.act_fn

    def forward(self, states: Tensor) -> Tensor:
        return self.down_proj(self.activate(self.gate_proj(states), self.up_proj(states)))

    def activate(self, gate: Tensor, values: Tensor) -> Tensor:
        return self.act_fn(gate) * values
