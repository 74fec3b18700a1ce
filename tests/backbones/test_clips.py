import pytest
import torch
from transformers.video_utils import VideoMetadata

from groundflow.backbones.chat import Chat
from groundflow.backbones.clips import Clip, joined
from groundflow.backbones.loading import load_backbone
from groundflow.errors import UserError
from tests.plain import plain_model
from tests.tiny_models import QWEN_FAMILIES

QWEN_CHAT = "<|im_start|>user\n<|vision_start|><|video_pad|><|vision_end|>Is it?"
SMOL_CHAT = "<|im_start|>User: <video>Is it?"


def frames(count, width, height):
    return torch.randint(256, (count, 3, height, width), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("family", [*QWEN_FAMILIES, "smolvlm"])
def test_a_clip_is_read_as_transformers_reads_it(tiny_backbone, family):
    backbone = load_backbone(tiny_backbone(family), precision="fp32")
    processor = backbone.processor
    size = (128, 128) if family == "smolvlm" else (3 * processor.cell, 2 * processor.cell)
    clip = Clip(frames(6, *size), fps=0.8)
    opening, parts = backbone.clip_inputs(Chat(processor).frame(None, "").before, clip)
    prompt = opening.extend(processor.encode(["Is it?"]))
    [states] = backbone.language([prompt], [joined(backbone.vision(parts))])

    inputs = processor.native(
        text=[SMOL_CHAT if family == "smolvlm" else QWEN_CHAT],
        videos=[clip.frames],
        video_metadata=[VideoMetadata(total_num_frames=6, fps=0.8, duration=7.5, frames_indices=list(range(6)))],
        do_sample_frames=False,
        do_resize=False,
        return_tensors="pt",
    )
    inputs.pop("video_metadata", None)
    with torch.no_grad():
        expected = plain_model(tiny_backbone(family)).model(**inputs, use_cache=False).last_hidden_state[0]
    assert prompt.ids == inputs["input_ids"][0].tolist()
    torch.testing.assert_close(states, expected, atol=2e-4, rtol=1e-3)


def test_a_clips_frames_share_the_pixel_budget(tiny_backbone):
    backbone = load_backbone(tiny_backbone("qwen2_vl"), max_pixels=64 * 28 * 28)
    prompt, _ = backbone.clip_inputs([], Clip(frames(8, 448, 448), fps=2))
    assert len(prompt.image_slots) == 64
    assert backbone.processor.grid(448, 448).tokens == 64


@pytest.mark.parametrize(
    ("tensor", "fps"),
    [
        (frames(3, 8, 8), 2),
        (frames(4, 8, 8).float(), 2),
        (frames(4, 8, 8).permute(0, 2, 3, 1), 2),
        (frames(4, 8, 8), 0),
    ],
)
def test_a_malformed_clip_is_refused(tensor, fps):
    with pytest.raises(UserError, match="clip"):
        Clip(tensor, fps)
