"""transformers' own processor and forward pass, against which the staged backbones are held."""

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))


def plain_model(folder):
    return AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, use_kernels=False).eval()


def plain_states(model, processor, image, ids):
    """Final states of one unpacked sequence, and the vision features in the order of its image tokens."""
    grid = processor.grid(*image.size)
    resized = image.resize((grid.cols * processor.cell, grid.rows * processor.cell), Image.Resampling.BICUBIC)
    ids = torch.tensor([ids])
    images = processor.native.image_processor
    if hasattr(model.model, "visual"):
        inputs = dict(images(resized, do_resize=False, return_tensors="pt"))
        inputs["mm_token_type_ids"] = (ids == processor.image_id).int()
    else:
        side = processor.tile
        corners = [(col * side, row * side) for row, col in np.ndindex(grid.frame_layout)]
        tiles = [resized.crop((x, y, x + side, y + side)) for x, y in corners]
        inputs = dict(images([tiles], do_resize=False, do_image_splitting=False, return_tensors="pt"))
    with torch.no_grad():
        output = model.model(input_ids=ids, use_cache=False, **inputs)
    return output.last_hidden_state[0], torch.cat(list(output.image_outputs.pooler_output))
