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


def plain_inputs(native, template, image, question, system=None, before=None, answer=""):
    """What the model's own chat template and processor make of a question, and of the start of its answer."""
    content = [{"type": "text", "text": before}] * bool(before) + [{"type": "image"}] * bool(image)
    messages = [{"role": "system", "content": [{"type": "text", "text": system}]}] * bool(system)
    messages += [{"role": "user", "content": [*content, {"type": "text", "text": question}]}]
    text = native.apply_chat_template(messages, template, add_generation_prompt=True, enable_thinking=False)
    return native(text=[text + answer], images=image and [image], return_tensors="pt")


def plain_logits(model, inputs, more):
    """At each token of the inputs, and at each of `more` ids after them."""
    inputs = {name: value for name, value in inputs.items() if name != "attention_mask"}
    inputs["input_ids"] = torch.cat([inputs["input_ids"], torch.tensor([more], dtype=torch.long)], dim=1)
    if "mm_token_type_ids" in inputs:
        inputs["mm_token_type_ids"] = torch.nn.functional.pad(inputs["mm_token_type_ids"], (0, len(more)))
    with torch.no_grad():
        return model(**inputs, use_cache=False).logits[0]
