"""The decoder with its loss, over a pack of records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from groundflow.backbones.packing.forest import to_device
from groundflow.data.samples import Box
from groundflow.seg2click.click import click_from_mask
from groundflow.seg2click.decoder import CHUNK_CELLS, Context, MaskDecoder, Standardiser, chunk_size
from groundflow.seg2click.loss import mask_losses, pixel_bounds
from groundflow.training.objectives.base import Head, is_hit

Targets = Sequence[Sequence[Box]]


class MaskHead(Head):
    decoder: MaskDecoder

    def __init__(self, decoder: MaskDecoder, *, needs_statistics: bool, location_weight: float = 0.0) -> None:
        super().__init__()
        self.needs_statistics, self.location_weight = needs_statistics, location_weight
        # ZeRO-3 needs every rank to call the same modules, but ranks decode different numbers of chunks.
        # So it is shown one module, called once a pack, that holds the decoder's weights and hides its layers.
        self.__dict__["decoder"] = decoder
        for name, weight in decoder.named_parameters():
            self.register_parameter(name.replace(".", "_"), weight)
        self.mask_losses = mask_losses

    def forward(self, contexts: Sequence[Context], targets: Targets) -> Tensor:
        """In training, the sum of the records' losses. Otherwise the number of targets hit."""
        return self._loss(contexts, targets) if self.training else self._hits(contexts, targets)

    def tensors(self) -> dict[str, Tensor]:
        return self.decoder.state_dict(prefix="decoder.", keep_vars=True)

    def calibrate(self, contexts: Iterable[Context]) -> None:
        if not self.needs_statistics:
            return
        # A few maps of each record say enough, and all of them could fill the memory.
        sampled = [each._replace(attention=_first_maps(each)) for each in contexts]
        _, *features, maps = zip(*sampled, strict=True)
        for standardiser, examples in zip(self.decoder.standardise, features, strict=True):
            if isinstance(standardiser, Standardiser):
                standardiser.fit(examples)
        if self.decoder.attention:
            self.decoder.attention.fit(maps)

    def fusible_steps(self) -> list[tuple[nn.Module, str]]:
        # Not the convolutions, which would be compiled again for each grid.
        return [*((self.decoder, step) for step in ("screen", "modulate", "activate")), (self, "mask_losses")]

    def _loss(self, contexts: Sequence[Context], targets: Targets) -> Tensor:
        device, cell = contexts[0].queries.device, self.decoder.cell
        by_grid = defaultdict(list)
        for context, boxes in zip(contexts, targets, strict=True):
            by_grid[context.grid].append((context, boxes))
        # Past this, chunks are decoded again in the backward pass, and memory stops growing with the targets.
        recompute = sum(len(each.queries) * each.grid.tokens for each in contexts) > 2 * CHUNK_CELLS
        losses_of = partial(checkpoint, self._losses, use_reentrant=False) if recompute else self._losses
        total = torch.zeros((), device=device)
        for grid, group in by_grid.items():
            alike, counts = [context for context, _ in group], np.array([len(boxes) for _, boxes in group])
            screens = self.decoder.screen(
                torch.cat([each.vision for each in alike]), torch.cat([each.states for each in alike])
            )
            bounds = pixel_bounds([box for _, boxes in group for box in boxes], grid.cols * cell, grid.rows * cell)
            per_query = [
                to_device((1 / counts).repeat(counts), device, torch.float32),
                to_device(np.arange(len(group)).repeat(counts), device),
                to_device(bounds, device),
                torch.cat([each.queries for each in alike]),
            ]
            if maps := [each.attention for each in alike if each.attention is not None]:
                per_query.append(torch.cat(maps))
            screens = screens.view(len(group), grid.rows, grid.cols, -1)
            for weights, *chunk in zip(*(each.split(chunk_size(grid)) for each in per_query), strict=True):
                total = total + (losses_of(screens, *chunk) * weights).sum()
        return total

    def _losses(self, screens: Tensor, owners: Tensor, bounds: Tensor, *asked: Tensor) -> Tensor:
        screens = screens if len(screens) == 1 else screens.index_select(0, owners)
        return self.mask_losses(self.decoder.masks(screens, *asked), bounds, self.location_weight)

    def _hits(self, contexts: Sequence[Context], targets: Targets) -> Tensor:
        hits = 0
        device = contexts[0].queries.device
        with torch.autocast(device.type, enabled=False):
            for context, boxes in zip(contexts, targets, strict=True):
                for logits, box in zip(self.decoder.logits(context), boxes, strict=True):
                    hits += is_hit(click_from_mask(logits.sigmoid().cpu().numpy(), (1, 1)), box, (1, 1))
        return torch.tensor(float(hits), device=device)


def _first_maps(context: Context) -> Tensor | None:
    return None if context.attention is None else context.attention[:2].clone()
