"""Every family from transformers' own classes, tokenizers and processors, with random weights."""

import json

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

QWEN_FAMILIES = ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_5"]
FAMILIES = [*QWEN_FAMILIES, "idefics3", "smolvlm"]
QWEN_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
QWEN_TOKENS += [f"<|{name}|>" for name in ["vision_start", "vision_end", "image_pad", "video_pad"]]
SMOL_TOKENS = ["<|im_start|>", "<|im_end|>", "<global-img>", "<fake_token_around_image>", "<image>"]
SMOL_TOKENS += ["<end_of_utterance>", *(f"<row_{r}_col_{c}>" for r in range(1, 7) for c in range(1, 7))]
CORPUS = """system user assistant System: User: Assistant: os
You operate a screen. Point at what the user asks for. pyautogui.click( ), (x, y)
Click the open close save settings search button menu icon in this window? Is it? Answer Yes or No.
yes
no
Yes
No
 yes no Yes No"""
PADDING_ROWS = 16


def _vocabulary():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator([CORPUS], trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(pair) for pair in model["merges"]]}


def qwen_processor(family):
    tokenizer = hf.Qwen2Tokenizer(**_vocabulary(), eos_token="<|im_end|>")
    tokenizer.add_tokens(QWEN_TOKENS, special_tokens=True)
    tokenizer.add_tokens(["<think>", "</think>"])
    if family in ("qwen2_vl", "qwen2_5_vl"):
        kind = hf.Qwen2VLProcessor if family == "qwen2_vl" else hf.Qwen2_5_VLProcessor
        return kind(hf.Qwen2VLImageProcessor(), tokenizer, hf.Qwen2VLVideoProcessor())
    images = hf.Qwen2VLImageProcessor(patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3)
    return hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor())


def qwen_token_ids(tokenizer):
    names = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    return {f"{key}_token_id": tokenizer.convert_tokens_to_ids(f"<|{name}|>") for key, name in names.items()}


def _text(tokenizer, padding_rows):
    return {
        "vocab_size": len(tokenizer) + padding_rows,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.1,
        "bos_token_id": None,
        "pad_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
    }


def _qwen(family, padding_rows, tied):
    processor = qwen_processor(family)
    text = _text(processor.tokenizer, padding_rows) | {"tie_word_embeddings": tied}
    rope = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 2, "num_heads": 2, "hidden_size": 32, "intermediate_size": 64, "out_hidden_size": 64}
    if family == "qwen2_vl":
        vision = {"depth": 2, "num_heads": 2, "embed_dim": 32, "hidden_size": 64}
    elif family == "qwen2_5_vl":
        vision |= {"fullatt_block_indexes": [1], "window_size": 56}
    else:
        vision |= {"patch_size": 16, "num_position_embeddings": 64}
        text |= {"head_dim": 16}
        rope |= {"mrope_section": [4, 2, 2], "mrope_interleaved": True}
    if family == "qwen3_vl":
        vision |= {"deepstack_visual_indexes": [0, 1]}
    if family == "qwen3_5":
        text |= {"layer_types": ["linear_attention", "full_attention"] * 2, "linear_num_key_heads": 2}
        text |= {"linear_num_value_heads": 4, "linear_key_head_dim": 16, "linear_value_head_dim": 16}
        rope |= {"mrope_section": [2, 1, 1], "partial_rotary_factor": 0.5}
    config = hf.AutoConfig.for_model(
        family,
        text_config=text | {"rope_parameters": rope},
        vision_config=vision | {"initializer_range": 0.1},
        tie_word_embeddings=tied,
        **qwen_token_ids(processor.tokenizer),
    )
    return config, processor


def _smolvlm(family, padding_rows, tied):
    tokenizer = hf.GPT2Tokenizer(**_vocabulary(), eos_token="<end_of_utterance>", pad_token="<|im_end|>")
    tokenizer.add_tokens(SMOL_TOKENS, special_tokens=True)
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 128}}
    if family == "idefics3":
        processor = hf.Idefics3Processor(hf.Idefics3ImageProcessor(**sizes), tokenizer, image_seq_len=16)
    else:
        videos = hf.SmolVLMVideoProcessor(**sizes)
        processor = hf.SmolVLMProcessor(hf.SmolVLMImageProcessor(**sizes), tokenizer, videos, image_seq_len=16)
    vision = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = hf.AutoConfig.for_model(
        family,
        text_config=_text(tokenizer, padding_rows) | {"model_type": "llama", "tie_word_embeddings": tied},
        vision_config=vision | {"image_size": 128, "patch_size": 16, "initializer_range": 0.1},
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        tie_word_embeddings=tied,
    )
    return config, processor


def save_tiny_backbone(family, folder, *, padding_rows=PADDING_ROWS, tied=None, seed=0):
    qwen = family in QWEN_FAMILIES
    config, processor = (_qwen if qwen else _smolvlm)(family, padding_rows, qwen if tied is None else tied)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = hf.AutoModelForImageTextToText.from_config(config)
        # The stock decay forgets within a token or two, which would hide a state that leaks or is lost.
        for name, weight in model.named_parameters():
            if name.endswith("A_log"):
                weight.data.uniform_(-5, -2)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
