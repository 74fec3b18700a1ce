import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor

from groundflow.config.training import Augmentation
from groundflow.data.samples import Sample, Turn
from groundflow.errors import Interrupted
from groundflow.training.loop import TrainingLoop
from groundflow.training.schedule import Draw, Schedule
from groundflow.training.views import view_of
from tests.runs import COLOURS, prepared_run, tiny_experiment

EDGES = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)
BOXES = st.lists(st.tuples(EDGES, EDGES).map(lambda xy: (xy[0][0], xy[1][0], xy[0][1], xy[1][1])), min_size=1)


@given(BOXES, st.integers(20, 4000), st.integers(20, 4000), st.integers(1, 99))
def test_a_crop_keeps_exactly_the_targets_that_lie_whole_in_it(boxes, width, height, number):
    turns = [
        each for n, box in enumerate(boxes) for each in (Turn("user", [str(n)]), Turn("assistant", ["", ""], box=box))
    ]
    sample = Sample(0, "a.png", "ab", width, height, turns)
    view = view_of(sample, number, Augmentation())
    assert view == view_of(sample, number, Augmentation())
    corner, far = np.tile(view.window[:2], 2), np.tile(view.window[2:], 2)
    assert (corner >= 0).all() and (far <= [width, height] * 2).all()
    pixels = np.array(boxes) * ([width, height] * 2)
    inside = np.flatnonzero(((pixels >= corner) & (pixels <= far)).all(axis=1))
    assert len(inside) and [int(turn.parts[0]) for turn in view.sample.turns[::2]] == inside.tolist()
    assert np.array(view.sample.boxes) * (far - corner) + corner == pytest.approx(pixels[inside], abs=1e-6)


def test_a_moved_box_is_on_its_element(tiny_backbone, tmp_path):
    loader = prepared_run(tmp_path, tiny_backbone("qwen2_vl"), range(4), augment=True).loader()
    for draw in (Draw(record, view) for record in range(4) for view in range(8)):
        image, sample = loader.image(draw), loader.view(draw).sample
        assert image.size == (sample.width, sample.height)
        for asked, box in zip(sample.turns[::2], sample.boxes, strict=True):
            coloured = (np.abs(np.array(image, int) - ImageColor.getrgb(COLOURS[asked.parts[0]])) < 60).all(axis=2)
            ys, xs = np.nonzero(coloured)
            assert [xs.min(), ys.min(), xs.max(), ys.max()] == pytest.approx(np.array(box) * (image.size * 2), abs=2.5)


@pytest.mark.parametrize(("freeze", "views"), [("vision", range(4, 5)), ("none", range(80, 121))])
def test_stored_views_are_few_and_others_are_always_new(freeze, views):
    schedule = Schedule(tiny_experiment("any", augment=True, freeze=freeze, epochs=10), np.arange(20))
    assert len({draw.view for batch in schedule.batches() for draw in batch}) in views
    plain = Schedule(tiny_experiment("any", augment=False, epochs=10), np.arange(20))
    assert [[Draw(draw.record) for draw in batch] for batch in schedule.batches()] == list(plain.batches())


@pytest.mark.parametrize("freeze", ["none", "all"])
def test_an_augmented_run_resumes_to_the_same_bytes(freeze, tiny_backbone, tmp_path):
    run = prepared_run(tmp_path, tiny_backbone("smolvlm"), freeze=freeze, augment=True, epochs=2, validation_share=0.1)
    loop = TrainingLoop(run.loader(), run.folder("stopped"))
    loop.stop_requested.set()
    with pytest.raises(Interrupted):
        loop.run()
    resumed, unbroken = run.train("stopped"), run.train()
    for name in ("model.safetensors", "phase1_mask_decoder.safetensors", "training.json"):
        assert (resumed / name).read_bytes() == (unbroken / name).read_bytes()


def test_stored_crops_are_those_made_on_the_fly(tiny_backbone, tmp_path):
    settings = {"freeze": 1, "augment": {"views": 2, "share": 1}, "lora_dropout": 0, "epochs": 2}
    losses = []
    for prefeatures in (True, False):
        run = prepared_run(tmp_path / str(prefeatures), tiny_backbone("qwen3_vl"), prefeatures=prefeatures, **settings)
        loop = TrainingLoop(run.loader(), run.folder("model"))
        loop.run()
        losses.append(loop.progress.losses)
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
