from itertools import combinations
from random import Random

from groundflow.config.screens import ScreensSettings
from groundflow.data.screens import app
from groundflow.data.screens.generate import generate_screens
from tests.data.helpers import load, run_benchmark, run_source


def draw(folder, **settings):
    folder.mkdir()
    generate_screens(ScreensSettings(**settings), folder)
    return folder


def test_targets_are_distinct_apart_and_on_the_screen():
    for seed in range(40):
        instructions, boxes = zip(*app.draw(Random(seed)).targets, strict=True)
        assert len(set(instructions)) == len(instructions) >= 8
        assert all(0 <= value <= app.SIDE for box in boxes for value in box)
        assert all(a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1] for a, b in combinations(boxes, 2))


def test_the_seed_decides_the_screens(tmp_path):
    def images(name, **settings):
        return {file.read_bytes() for file in (draw(tmp_path / name, **settings) / "images").iterdir()}

    few = images("few", count=2, seed=1)
    assert few < images("more", count=3, seed=1)
    assert not few & images("other", count=3, seed=2)


def test_screens_are_a_clean_source_and_a_benchmark(tmp_path):
    folder = draw(tmp_path / "screens", count=4, seed=1)
    audit = load(run_source(folder, None, path=folder / "screens.json") / "audit.json")
    assert not any(finding["count"] for finding in audit["findings"].values())
    assert len(run_benchmark(tmp_path / "out", folder / "screens.json", "conversations")) == audit["targets"] >= 32


def test_exactly_the_listed_labels_are_swapped(tmp_path):
    clean = load(draw(tmp_path / "clean", count=10, seed=1) / "screens.json")
    noisy = load(draw(tmp_path / "noisy", count=10, seed=1, swapped_labels=0.1) / "screens.json")
    changed = [
        {"record": number, "turn": place + 1}
        for number, (one, other) in enumerate(zip(clean, noisy, strict=True))
        for place, turn in enumerate(one["conversations"])
        if turn != other["conversations"][place]
    ]
    assert changed == load(tmp_path / "noisy/swapped.jsonl")
    assert abs(len(changed) - sum(len(one["conversations"]) for one in clean) / 20) <= 1
