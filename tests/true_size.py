"""Published Qwen shapes, as Seg2Click checkpoints with random weights."""

import torch
import transformers as hf
from safetensors.torch import save_file

from groundflow.backbones.folders import DECODER_MANIFEST
from groundflow.data.jsonl import write_json
from groundflow.seg2click.decoder import MaskDecoder
from groundflow.seg2click.dialogue import SYSTEM_PROMPT
from groundflow.seg2click.manifest import RELEASED_ARCHITECTURE
from groundflow.seg2click.pointers import TOKENS
from tests.tiny_models import qwen_processor, qwen_token_ids

TEXT = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
VISION = "depth", "hidden_size", "intermediate_size", "num_heads"
SHAPES = {
    "Qwen2-VL-2B": ("qwen2_vl", (151_936, 1536, 8960, 28, 12, 2), (32, 1280, 5120, 16)),
    "Qwen2.5-VL-3B": ("qwen2_5_vl", (151_936, 2048, 11_008, 36, 16, 2), (32, 1280, 3420, 16)),
    "Qwen3-VL-2B": ("qwen3_vl", (151_936, 2048, 6144, 28, 16, 8), (24, 1024, 4096, 16)),
    "Qwen3.5-0.8B": ("qwen3_5", (248_320, 1024, 3584, 24, 8, 2), (12, 768, 3072, 12)),
}


def true_config(name, **token_ids):
    family, text, vision = SHAPES[name]
    text, vision = dict(zip(TEXT, text, strict=True)), dict(zip(VISION, vision, strict=True))
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    if family == "qwen2_vl":
        vision = {"depth": 32, "embed_dim": 1280, "num_heads": 16, "hidden_size": text["hidden_size"]}
    else:
        vision["out_hidden_size"] = text["hidden_size"]
    if family == "qwen3_vl":
        text["head_dim"], vision["deepstack_visual_indexes"] = 128, [5, 11, 17]
        rope |= {"mrope_section": [24, 20, 20], "mrope_interleaved": True}
    if family == "qwen3_5":
        text |= {"head_dim": 256, "linear_num_key_heads": 16, "linear_num_value_heads": 16}
        rope |= {"mrope_section": [11, 11, 10], "mrope_interleaved": True, "partial_rotary_factor": 0.25}
    text |= {"rope_parameters": rope, "tie_word_embeddings": True, "rms_norm_eps": 1e-6}
    return hf.AutoConfig.for_model(
        family, text_config=text, vision_config=vision, tie_word_embeddings=True, **token_ids
    )


def save_true_size(name, folder, decoder_channels=1024):
    family, (_, hidden, *_), _ = SHAPES[name]
    processor = qwen_processor(family)
    processor.tokenizer.add_tokens(TOKENS, special_tokens=True)
    config = true_config(name, **qwen_token_ids(processor.tokenizer))
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    processor.save_pretrained(folder)

    cell = 2 * config.vision_config.patch_size
    decoder = MaskDecoder(hidden, decoder_channels, cell)
    # As after training, the mask is a few blobs on a background. Noise would take much longer to label.
    decoder.output.weight.data[:] = 2 * decoder.output.weight.data[:1]
    decoder.output.bias.data -= 4
    save_file(decoder.state_dict(), folder / "phase1_mask_decoder.safetensors")
    manifest = {"weights": "phase1_mask_decoder.safetensors", "decoder_architecture": RELEASED_ARCHITECTURE}
    manifest |= {"hidden_size": hidden, "decoder_channels": decoder_channels, "pixel_shuffle_factor": cell}
    write_json(folder / DECODER_MANIFEST, manifest | {"system_prompt": SYSTEM_PROMPT})
    return folder
