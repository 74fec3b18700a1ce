import pytest
import torch

from groundflow.backbones.devices import local_device
from groundflow.backbones.loading import load_backbone
from groundflow.errors import UserError
from tests.plain import noise, plain_model, plain_states
from tests.tiny_models import FAMILIES

TOLERANCE = {"atol": 2e-4, "rtol": 1e-4}
QUESTIONS = ["Click the save button", "x", "open settings in this window, then close the menu"]


@pytest.fixture(scope="module", params=FAMILIES)
def backbone(request, tiny_backbone):
    return load_backbone(tiny_backbone(request.param), precision="fp32", device="cpu")


def prepare(backbone, image):
    processor = backbone.processor
    pixels = processor.pixels(image)
    branches = [processor.encode([question, processor.end_of_turn]) for question in QUESTIONS]
    return pixels, processor.opening("Be brief.", pixels.grid), branches


@pytest.mark.parametrize("size", [(300, 170), (90, 120)])
def test_stages_equal_the_plain_forward_pass(backbone, size):
    image = noise(*size)
    pixels, opening, branches = prepare(backbone, image)
    prompt = opening.extend(branches[0])
    [vision] = backbone.vision([pixels])
    [states] = backbone.language([prompt], [vision])
    expected, features = plain_states(plain_model(backbone.processor.folder), backbone.processor, image, prompt.ids)
    torch.testing.assert_close(vision.features[prompt.image_slots.argsort()], features, **TOLERANCE)
    torch.testing.assert_close(states, expected, **TOLERANCE)
    assert len(vision.deepstack) == backbone.processor.deepstack_levels


def test_packed_and_forked_prompts_equal_each_alone(backbone):
    prepared = [prepare(backbone, noise(*size, seed=n)) for n, size in enumerate([(500, 370), (90, 120), (64, 200)])]
    visions = backbone.vision([pixels for pixels, _, _ in prepared])
    for forked in ([], [0, 2]):
        prompts = [
            opening.fork(branches) if number in forked else opening.extend(branches[0])
            for number, (_, opening, branches) in enumerate(prepared)
        ]
        packed = backbone.language(prompts, visions)
        for (pixels, opening, branches), prompt, states in zip(prepared, prompts, packed, strict=True):
            for start, branch in zip(prompt.branch_starts or [len(opening)], branches, strict=False):
                [alone] = backbone.language([opening.extend(branch)], backbone.vision([pixels]))
                together = torch.cat([states[: len(opening)], states[start : start + len(branch)]])
                torch.testing.assert_close(together, alone, **TOLERANCE)


def test_short_prompts_beside_a_long_one_keep_no_more_than_alone(backbone):
    opening = backbone.processor.text(["Be brief."])
    prompts = [opening.extend([7] * length) for length in (700, 60, 50, 50, 40, 30)]

    def kept(pack):
        sizes = []
        entering = [torch.ones(len(each), backbone.processor.hidden_size, requires_grad=True) for each in pack]
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: sizes.append(tensor.numel()), lambda _: None):
            backbone.language(pack, [None] * len(pack), resume=(0, entering))
        return sum(sizes)

    assert kept(prompts) < 1.2 * sum(kept([each]) for each in prompts)


@pytest.mark.parametrize("block", [0, 1, 3])
def test_resuming_at_a_block_changes_nothing(backbone, block):
    pixels, opening, branches = prepare(backbone, noise(200, 120))
    prompts, visions = [opening.fork(branches)], backbone.vision([pixels])
    entering = backbone.language(prompts, visions, stop=block)
    torch.testing.assert_close(
        backbone.language(prompts, visions, resume=(block, entering)), backbone.language(prompts, visions)
    )


def test_no_kernel_is_fetched_from_the_hub(backbone):
    assert not backbone.model.use_kernels


def test_a_job_that_cannot_use_its_gpu_does_not_fall_back_on_the_cpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert local_device().type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    with pytest.raises(UserError, match="torch can use 0"):
        local_device()


def test_a_prompt_without_an_image_and_cached_decoding_agree(backbone):
    processor = backbone.processor
    prompt = processor.text(["Is it open or closed?", processor.end_of_turn])
    ids = torch.tensor([prompt.ids])
    cache = backbone.text_model(input_ids=ids[:, :-1], use_cache=True).cache
    last = backbone.text_model(input_ids=ids[:, -1:], cache=cache).last_hidden_state[0, 0]
    torch.testing.assert_close(backbone.language([prompt], [None])[0][-1], last, **TOLERANCE)
