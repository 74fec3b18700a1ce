"""A Seg2Click checkpoint that clicks."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from groundflow.backbones.base import Backbone
from groundflow.backbones.folders import DECODER_MANIFEST, model_folder
from groundflow.backbones.grid import Grid
from groundflow.backbones.loading import load_backbone
from groundflow.backbones.packing.attention import Heads
from groundflow.backbones.prefix import Prefix, extend_prefix, read_prefix
from groundflow.config.base import MIN_ZOOM_SIZE, Precision
from groundflow.data.clicks import Click
from groundflow.data.limits import check_instruction, check_instructions
from groundflow.data.screenshots import Screenshot, as_image
from groundflow.errors import UserError
from groundflow.grounders.zoom import Zoom
from groundflow.seg2click.attention import attention_maps, read_dialogues
from groundflow.seg2click.checkpoint import load_decoder
from groundflow.seg2click.click import click_from_mask
from groundflow.seg2click.decoder import Context, MaskDecoder
from groundflow.seg2click.dialogue import DialogueBuilder
from groundflow.seg2click.manifest import read_manifest, system_prompt_for
from groundflow.seg2click.pointers import TOKENS

# Bounds the memory of one forward pass.
INSTRUCTIONS_A_PASS = 128


class EncodedScreenshot(NamedTuple):
    """All the work that no instruction affects."""

    size: tuple[int, int]
    grid: Grid
    prefix: Prefix
    screen: Tensor
    """The decoder's features, [1, rows, columns, channels]."""


class Predictor:
    """Safe to call from several threads, which then take turns on the model and overlap everything else."""

    def __init__(self, backbone: Backbone, decoder: MaskDecoder, dialogues: DialogueBuilder) -> None:
        self.backbone = backbone
        self.decoder = decoder.to(backbone.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.dialogues = dialogues
        self.threads = 6 if backbone.device.type == "cuda" else 1
        self._turn = Lock()

    @classmethod
    def from_pretrained(
        cls,
        path: str | Path,
        *,
        system_prompt: str | None = None,
        max_pixels: int | None = None,
        precision: Precision = "auto",
        device: str | torch.device | None = None,
    ) -> "Predictor":
        """Loads a folder or a Hub name. `system_prompt` is required where the checkpoint records none."""
        folder = model_folder(path)
        manifest = read_manifest(folder)
        if manifest is None:
            raise UserError(
                f"{path} is not a Seg2Click model: it has no {DECODER_MANIFEST}. "
                "A model that writes coordinates runs as a `generator` experiment, or in a server such as vLLM."
            )
        system_prompt = system_prompt_for(folder, manifest, system_prompt)
        decoder = load_decoder(folder, manifest)
        backbone = load_backbone(folder, max_pixels=max_pixels, precision=precision, device=device)
        processor = backbone.processor
        for name in TOKENS:
            processor.token(name)  # Refuses a tokenizer that lacks it.
        if manifest.hidden_size != processor.hidden_size:
            raise UserError(
                f"{path}: its decoder is {manifest.hidden_size} wide, but its backbone {processor.hidden_size}. "
                "Use the files of one model."
            )
        return cls(backbone, decoder, DialogueBuilder.of(manifest, processor, system_prompt))

    def predict(
        self, image: Screenshot, instruction: str, *, zoom: bool = False, zoom_size: int | None = None
    ) -> Click:
        """`zoom` takes a second look, around the first click. `zoom_size` is that crop's side, in pixels."""
        return self.predict_batch(image, [instruction], zoom=zoom, zoom_size=zoom_size)[0]

    def predict_batch(
        self, image: Screenshot, instructions: Sequence[str], *, zoom: bool = False, zoom_size: int | None = None
    ) -> list[Click]:
        """The screenshot is encoded once, and each instruction is answered as if it were alone."""
        if isinstance(instructions, str):
            raise UserError("predict_batch takes a list of instructions. For one, use predict.")
        check_instructions(instructions)
        if zoom_size is not None and zoom_size < MIN_ZOOM_SIZE:
            raise UserError(f"zoom_size must be at least {MIN_ZOOM_SIZE} pixels.")
        return (Zoom(self, zoom_size) if zoom else self).ground(as_image(image), instructions)

    @torch.inference_mode()
    def ground(self, image: Image.Image, instructions: Sequence[str]) -> list[Click]:
        for instruction in instructions:
            check_instruction(instruction)
        pixels = self.backbone.processor.pixels(image)
        clicks: list[Future[Click]] = []
        with ThreadPoolExecutor(self.threads) as labellers, self._turn:
            [vision] = self.backbone.vision([pixels])
            for start in range(0, len(instructions), INSTRUCTIONS_A_PASS):
                dialogue = self.dialogues.instructions(pixels.grid, instructions[start : start + INSTRUCTIONS_A_PASS])
                [read] = read_dialogues(self.backbone, [dialogue], [vision])
                for logits in self.decoder.logits(Context(pixels.grid, vision.features, *read)):
                    clicks.append(labellers.submit(_click, logits.sigmoid(), image.size))
        return [click.result() for click in clicks]

    @torch.inference_mode()
    def encode(self, image: Image.Image) -> EncodedScreenshot:
        """For `answer`, where a screenshot's instructions come one by one."""
        pixels = self.backbone.processor.pixels(image)
        grid, opening = pixels.grid, self.backbone.processor.opening(self.dialogues.system_prompt, pixels.grid)
        with self._turn:
            [vision] = self.backbone.vision([pixels])
            prefix = read_prefix(self.backbone, opening, vision)
            screen = self.decoder.screen(vision.features, prefix.states[opening.image_slots])
        return EncodedScreenshot(image.size, grid, prefix, screen.view(1, grid.rows, grid.cols, -1))

    @torch.inference_mode()
    def answer(self, screenshot: EncodedScreenshot, instruction: str) -> Click:
        """The click of `predict`, to within rounding."""
        check_instructions([instruction])
        dialogue, known = self.dialogues.instructions(screenshot.grid, [instruction]), len(screenshot.prefix.prompt)
        blocks: list[Heads] | None = [] if dialogue.instructions else None
        with self._turn:
            states = extend_prefix(self.backbone, screenshot.prefix, dialogue.prompt.ids[known:], blocks).states
            maps = attention_maps(blocks, [dialogue], first_queries=[-known], first_keys=[0]) if blocks else []
            [logits] = self.decoder.masks(screenshot.screen, states[dialogue.queries[0] - known][None], *maps)
        return _click(logits.sigmoid(), screenshot.size)


def _click(probabilities: Tensor, size: tuple[int, int]) -> Click:
    if probabilities.isnan().any():
        raise UserError("The mask is not a number, so the model's weights are damaged. Copy or download it again.")
    return click_from_mask(probabilities.cpu().numpy(), size)
