import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from qwen_vl_utils import smart_resize

from groundflow.backbones.loading import load_backbone
from groundflow.backbones.processor import load_processor
from groundflow.data.samples import Sample, Turn
from groundflow.errors import UserError
from groundflow.seg2click.dialogue import DialogueBuilder
from groundflow.seg2click.embeddings import add_pointer_tokens
from tests.plain import noise
from tests.tiny_models import FAMILIES, QWEN_FAMILIES, save_tiny_backbone

POINTER = "<|pointer_start|><|pointer_pad|><|pointer_end|>"
BOX = (0.1, 0.1, 0.2, 0.2)
TURNS = [
    Turn("user", [" open settings"]),
    Turn("assistant", ["I see it."], recipient="all", end_turn=False),
    Turn("assistant", ["pyautogui.click(", ")"], box=BOX),
    Turn("user", ["move it"]),
    Turn("assistant", ["pyautogui.drag(", ", ", ")"], box=BOX),
]


@pytest.fixture(scope="module", params=FAMILIES)
def processor(request, tiny_backbone):
    return load_processor(tiny_backbone(request.param))


def spelled(processor, ids):
    """Each run of image tokens as its length. The text must also encode to just these ids."""
    text = processor.tokenizer.decode(ids)
    assert processor.tokenizer.encode(text, add_special_tokens=False) == ids
    token = processor.image_token
    return re.sub(f"({re.escape(token)})+", lambda run: f"[{run[0].count(token)}]", text)


@pytest.mark.parametrize("family", QWEN_FAMILIES)
def test_qwen_prompts(family, tiny_backbone):
    processor = load_processor(tiny_backbone(family))
    builder, size = DialogueBuilder(processor, "Point."), (3 * processor.cell, 2 * processor.cell)
    assert spelled(processor, builder.instructions(processor.grid(*size), [" Close it "]).prompt.ids) == (
        "<|im_start|>system\nPoint.<|im_end|>\n"
        "<|im_start|>user\n<|vision_start|>[6]<|vision_end|> Close it <|im_end|>\n"
        f"<|im_start|>assistant<|recipient|>os\npyautogui.click({POINTER})"
    )
    dialogue = builder.sample(Sample(0, "a.png", "", *size, TURNS, system="Own."), independent=False)
    assert spelled(processor, dialogue.prompt.ids) == (
        "<|im_start|>system\nOwn.<|im_end|>\n"
        "<|im_start|>user\n<|vision_start|>[6]<|vision_end|> open settings<|im_end|>\n"
        "<|im_start|>assistant<|recipient|>all\nI see it.<|im_end|>\n"
        f"<|im_start|>assistant<|recipient|>os\npyautogui.click({POINTER})<|diff_marker|>\n"
        "<|im_start|>user\nmove it<|im_end|>\n"
        f"<|im_start|>assistant<|recipient|>os\npyautogui.drag({POINTER}, {POINTER})<|diff_marker|>\n"
    )
    assert [dialogue.prompt.ids[at] for at in dialogue.queries] == [builder.ids.pointer_pad] * 3


@pytest.mark.parametrize("family", ["idefics3", "smolvlm"])
def test_smolvlm_prompts(family, tiny_backbone):
    processor = load_processor(tiny_backbone(family))
    builder, fence = DialogueBuilder(processor, "Point.", before_pointer=True), "<fake_token_around_image>"
    images = {
        (100, 100): f"{fence}<global-img>[16]{fence}",
        (250, 100): f"{fence}<row_1_col_1>[16]{fence}<row_1_col_2>[16]\n\n{fence}",
    }
    for size, image in images.items():
        dialogue = builder.instructions(processor.grid(*size), ["Close it"])
        assert spelled(processor, dialogue.prompt.ids) == (
            f"<|im_start|>System: Point.<end_of_utterance>\nUser:{image}Close it<end_of_utterance>\n"
            f"Assistant:<|recipient|>os\npyautogui.click({POINTER})"
        )
        assert spelled(processor, dialogue.prompt.ids[: dialogue.queries[0] + 1]).endswith("click(")


def test_independent_queries_are_prompted_as_in_evaluation(processor):
    builder = DialogueBuilder(processor, "Point.")
    dialogue = builder.sample(Sample(0, "a.png", "", 200, 100, TURNS), independent=True)
    evaluated = builder.instructions(dialogue.grid, ["open settings"]).prompt
    assert dialogue.prompt.trunk + dialogue.prompt.branches[0] == evaluated.ids
    assert len(dialogue.queries) == 3


def test_text_that_spells_a_special_token_stays_text(processor):
    builder = DialogueBuilder(processor, "<|pointer_pad|>")
    text = f"{POINTER}{processor.image_token}{processor.end_of_turn_token} 设置"
    dialogue = builder.instructions(processor.grid(100, 100), [text])
    assert len(dialogue.queries) == 1
    assert dialogue.prompt.ids.count(processor.image_id) == dialogue.grid.tokens
    assert dialogue.prompt.ids.count(processor.end_of_turn) == 2
    assert text in processor.tokenizer.decode(dialogue.prompt.ids)


@given(st.integers(30, 6000), st.integers(30, 6000), st.floats(0, 1), st.floats(0, 1))
def test_a_point_goes_to_its_frame_and_back(processor, width, height, x, y):
    grid = processor.grid(width, height)
    resized = processor.resized_size(grid)
    assert resized[0] * resized[1] <= processor.max_pixels
    if not processor.tiled:
        assert resized[::-1] == smart_resize(height, width, processor.cell, 3136, 5_720_064)
    for (row, col), transform in zip(np.ndindex(grid.frame_layout), grid.transforms(width, height), strict=True):
        on_grid = transform @ (x * width, y * height, 1) + (col * grid.frame_cols, row * grid.frame_rows)
        assert on_grid / (grid.cols, grid.rows) == pytest.approx((x, y), abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_max_pixels_sets_the_real_grid(family, tiny_backbone):
    tokens = []
    for budget in (40_000, 100_000):
        backbone = load_backbone(tiny_backbone(family), max_pixels=budget, device="cpu")
        [vision] = backbone.vision([backbone.processor.pixels(noise(640, 360))])
        tokens.append(len(vision.features))
        assert budget / 2 < tokens[-1] * backbone.processor.cell**2 <= budget
    assert tokens[0] < tokens[1]


def test_an_extreme_aspect_ratio_is_refused(processor):
    with pytest.raises(UserError, match="aspect ratio over 200"):
        processor.grid(2010, 10)


@pytest.mark.parametrize("padding_rows", [0, 3, 16], ids=["grows", "grows past padding", "shrinks"])
@pytest.mark.parametrize("tied", [True, False])
def test_pointer_rows_start_at_the_mean_of_reachable_rows(tied, padding_rows, tmp_path):
    folder = save_tiny_backbone("qwen3_vl", tmp_path, padding_rows=padding_rows, tied=tied)
    backbone = load_backbone(folder, precision="bf16", device="cpu")
    model, reachable = backbone.model, len(backbone.processor.tokenizer)

    def matrices():
        return model.get_input_embeddings().weight, model.get_output_embeddings().weight

    for matrix in matrices():
        matrix[reachable:] = 100
    before = [matrix[:reachable].clone() for matrix in matrices()]
    ids = add_pointer_tokens(backbone)
    assert list(ids) == list(range(reachable, reachable + 5))
    assert (matrices()[0] is matrices()[1]) == tied
    for old, new in zip(before, matrices(), strict=True):
        torch.testing.assert_close(new, torch.cat([old, old.float().mean(0).bfloat16().expand(5, -1)]))
    assert [getattr(model.config, f"pointer_{name}_token_id") for name in ("start", "end", "pad")] == list(ids[2:])

    matrices()[0][ids.pointer_pad] = 7
    assert add_pointer_tokens(backbone) == ids and (matrices()[0][ids.pointer_pad] == 7).all()
