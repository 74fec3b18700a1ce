"""Seg2Click as its reference implementation runs it, on plain transformers and peft.

It has the kernels that groundflow has. Qwen2.5-VL's windows go through FlashAttention-2 on a GPU, as in the reference.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from qwen_vl_utils import smart_resize
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor, nn
from transformers import AutoModelForImageTextToText, AutoProcessor

from groundflow.backbones.devices import resolve_dtype
from groundflow.backbones.packing.attention import FRAMES
from groundflow.config.base import Precision
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.dialogue import SYSTEM_PROMPT
from groundflow.seg2click.manifest import read_manifest

POINTER = "<|pointer_start|><|pointer_pad|><|pointer_end|>"
IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
MIN_PIXELS, MAX_PIXELS = 3136, 5_720_064
LORA = {"r": 16, "lora_alpha": 32, "lora_dropout": 0.05, "target_modules": "all-linear"}


def plain_model(folder: Path, device: torch.device, precision: Precision) -> Any:
    model = AutoModelForImageTextToText.from_pretrained(
        folder, dtype=resolve_dtype(precision, device), attn_implementation="sdpa", use_kernels=False
    )
    if model.config.model_type == "qwen2_5_vl" and device.type == "cuda":
        model.model.visual.config._attn_implementation = FRAMES
    return model.to(device)


def empty_thought(model: Any) -> str:
    return "<think>\n\n</think>\n\n" * (model.config.model_type == "qwen3_5")


def click_prompt(instructions: list[str], closing: str = "") -> str:
    turns = [
        f"<|im_start|>user\n{IMAGE * (number == 0)}{text}<|im_end|>\n"
        f"<|im_start|>assistant<|recipient|>os\npyautogui.click({POINTER}){closing}"
        for number, text in enumerate(instructions)
    ]
    return f"<|im_start|>system\n{SYSTEM_PROMPT}<|im_end|>\n" + "".join(turns)


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.processor = AutoProcessor.from_pretrained(folder)
        self.cell = 2 * self.processor.image_processor.patch_size

    def __call__(self, images: list[Image.Image], texts: list[str]) -> dict[str, Tensor]:
        sizes = [smart_resize(image.height, image.width, self.cell, MIN_PIXELS, MAX_PIXELS)[::-1] for image in images]
        resized = [image.resize(size, Image.Resampling.BICUBIC) for image, size in zip(images, sizes, strict=True)]
        return dict(self.processor(images=resized, text=texts, padding=True, do_resize=False, return_tensors="pt"))


class Reference(nn.Module):
    def __init__(self, folder: Path, device: torch.device, precision: Precision = "auto") -> None:
        super().__init__()
        self.device, self.dtype, self.inputs = device, resolve_dtype(precision, device), Inputs(folder)
        self.model = plain_model(folder, device, precision)
        self.windowed = self.model.config.model_type == "qwen2_5_vl"
        channels = read_manifest(folder).decoder_channels
        self.decoder = MaskDecoder(self.model.config.text_config.hidden_size, channels, self.inputs.cell)
        self.decoder.load_state_dict(load_file(folder / "phase1_mask_decoder.safetensors"))
        self.pointer = self.inputs.processor.tokenizer.convert_tokens_to_ids("<|pointer_pad|>")
        self.to(device).eval()

    def on_device(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: tensor.to(self.device, non_blocking=True) for name, tensor in inputs.items()}

    def forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        """Each record's logits. In training the vision tower runs twice; in evaluation, once for each instruction."""
        inputs, body = self.on_device(inputs), self.model.model
        # Causal attention needs no mask for padding on the right, and SDPA is faster without one.
        del inputs["attention_mask"]
        output = body(**inputs, output_hidden_states=True, use_cache=False)
        seen: Any = output.image_outputs
        if self.training:
            seen = body.get_image_features(inputs["pixel_values"], inputs["image_grid_thw"], return_dict=True)
        logits = []
        records = zip(inputs["input_ids"], output.hidden_states[-1], inputs["image_grid_thw"], strict=True)
        for (ids, states, grid), vision in zip(records, seen.pooler_output, strict=True):
            screen = self.decoder.screen(vision, states[ids == body.config.image_token_id])
            masks = self.decoder.masks(screen.view(1, *(grid[1:] // 2).tolist(), -1), states[ids == self.pointer])
            if not masks.isfinite().all():
                raise FloatingPointError
            logits.append(masks)
        return logits

    @torch.inference_mode()
    def click(self, path: Path, instruction: str) -> tuple[tuple[float, float], np.ndarray]:
        image = Image.open(path).convert("RGB")
        mask = self(self.inputs([image], [click_prompt([instruction])]))[0][0].sigmoid().cpu().numpy()
        labels, count = ndimage.label(mask >= 0.5)
        if count:
            rows, columns = np.nonzero(labels == np.bincount(labels.ravel())[1:].argmax() + 1)
            y, x = rows.mean(), columns.mean()
        else:
            y, x = ndimage.center_of_mass(mask)
        return ((x + 0.5) * image.width / mask.shape[1], (y + 0.5) * image.height / mask.shape[0]), mask
