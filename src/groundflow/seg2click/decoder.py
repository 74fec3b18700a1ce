"""The mask decoder. Its attributes' names are the keys of the released weight file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from groundflow.backbones.grid import Grid

# Queries times tokens that are decoded at once: about a gigabyte in training, at the paper's width.
CHUNK_CELLS = 32_768
# Above about this share of a head's attention, the decoder reads its logarithm, so faint and strong heads both count.
FAINT_ATTENTION = 1 / 64


class Context(NamedTuple):
    """What a backbone makes of one screenshot and its instructions."""

    grid: Grid
    vision: Tensor
    """z, [tokens, hidden size]"""
    states: Tensor
    """v, [tokens, hidden size]"""
    queries: Tensor
    """q, [targets, hidden size]"""
    attention: Tensor | None = None
    """[targets, tokens, heads], for a decoder that reads it."""


class Standardiser(nn.Module):
    """A frozen model's states differ little beside what they all share, so that part is taken out."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def fit(self, examples: Sequence[Tensor]) -> None:
        rows = torch.cat([example.float() for example in examples])
        self.mean.copy_(rows.mean(0))
        # The floor keeps a channel that hardly varies from blowing up BF16's rounding.
        self.std.copy_((rows.var(0, correction=0) + 1e-4 * rows.square().mean(0) + 1e-12).sqrt())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.std


class AttentionReader(nn.Module):
    """From attention maps to the decoder's channels."""

    def __init__(self, heads: int, channels: int) -> None:
        super().__init__()
        self.standardise = Standardiser(heads)
        self.proj = nn.Linear(heads, channels)

    def fit(self, examples: Sequence[Tensor]) -> None:
        self.standardise.fit([_compressed(maps).flatten(0, 1) for maps in examples])

    def forward(self, maps: Tensor) -> Tensor:
        return self.proj(self.standardise(_compressed(maps)))


def _compressed(maps: Tensor) -> Tensor:
    return (maps.float() / FAINT_ATTENTION).log1p()


def _block(channels: int) -> nn.Sequential:
    groups = max(count for count in range(1, 33) if channels % count == 0)
    return nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.GroupNorm(groups, channels))


class MaskDecoder(nn.Module):
    def __init__(
        self, hidden: int, channels: int, cell: int, *, standardised: bool = False, attention_heads: int = 0
    ) -> None:
        super().__init__()
        self.cell = cell
        self.standardise = nn.ModuleList(Standardiser(hidden) if standardised else nn.Identity() for _ in "zvq")
        self.vision_norm = nn.LayerNorm(hidden)
        self.vision_proj = nn.Linear(hidden, hidden)
        self.fusion_norm = nn.LayerNorm(2 * hidden)
        residual = nn.Linear(hidden, hidden)
        self.fusion_mlp = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.GELU(), residual)
        self.visual_norm = nn.LayerNorm(hidden)
        self.visual_proj = nn.Linear(hidden, channels)
        self.query_norm = nn.LayerNorm(hidden)
        self.query_scale = nn.Linear(hidden, channels)
        self.query_bias = nn.Linear(hidden, channels)
        self.block1 = _block(channels)
        self.block2 = _block(channels)
        self.output = nn.Conv2d(channels, cell**2, 1)
        self.attention = AttentionReader(attention_heads, channels) if attention_heads else None

        nn.init.zeros_(residual.weight)
        nn.init.zeros_(residual.bias)
        for linear in (self.visual_proj, self.query_scale, self.query_bias):
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)
        for convolution in self.modules():
            if isinstance(convolution, nn.Conv2d) and convolution.bias is not None:
                nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
                nn.init.zeros_(convolution.bias)

    def screen(self, vision: Tensor, states: Tensor) -> Tensor:
        """[tokens, channels]: the part that no query affects."""
        vision, states = self.standardise[0](vision.float()), self.standardise[1](states.float())
        projected = self.vision_proj(self.vision_norm(vision))
        residual = self.fusion_mlp(self.fusion_norm(torch.cat([states, projected], dim=-1)))
        return self.visual_proj(self.visual_norm(states + residual))

    def masks(self, screens: Tensor, queries: Tensor, attention: Tensor | None = None) -> Tensor:
        """Logits [queries, height, width], from screens [queries or 1, rows, columns, channels].

        Channels stay last in memory, where convolutions are fastest. The steps between the convolutions see a flat
        list of tokens, so that one compiled graph of each serves every grid.
        """
        shape = screens.shape[1:3]

        def convolve(convolution: nn.Module, tokens: Tensor) -> Tensor:
            return convolution(tokens.unflatten(1, shape).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

        tokens = self.modulate(screens.flatten(1, 2), queries)
        if self.attention:
            tokens = tokens + self.attention(attention)
        for convolution, norm in (self.block1, self.block2):
            tokens = self.activate(norm, convolve(convolution, tokens).flatten(1, 2))
        cells = convolve(self.output, tokens).unflatten(3, (self.cell, self.cell))
        return cells.transpose(2, 3).reshape(-1, shape[0] * self.cell, shape[1] * self.cell)

    def modulate(self, screens: Tensor, queries: Tensor) -> Tensor:
        queries = self.query_norm(self.standardise[2](queries.float()))[:, None]
        return screens * (1 + self.query_scale(queries).tanh()) + self.query_bias(queries)

    def activate(self, norm: nn.Module, tokens: Tensor) -> Tensor:
        channels_last = tokens[:, None].permute(0, 3, 1, 2)
        return nn.functional.gelu(norm(channels_last)).to(tokens.dtype)[:, :, 0].mT.contiguous()

    def logits(self, context: Context) -> Iterator[Tensor]:
        """Each query's logits, decoded a chunk at a time."""
        grid = context.grid
        screen = self.screen(context.vision, context.states).view(1, grid.rows, grid.cols, -1)
        per_query = [context.queries] if context.attention is None else [context.queries, context.attention]
        for chunk in zip(*(each.split(chunk_size(grid)) for each in per_query), strict=True):
            yield from self.masks(screen, *chunk)


def chunk_size(grid: Grid) -> int:
    return max(1, CHUNK_CELLS // grid.tokens)
