import json
from functools import partial

import numpy as np
import pytest

from groundflow.config.probing import RefinedExperiment
from groundflow.data.clicks import Click
from groundflow.data.examples import Example, Question, Target
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.data.samples import Sample
from groundflow.grounders.refine import Refined
from groundflow.grounders.run import merge, predict
from groundflow.scoring.metrics import score
from tests.runs import colour_source


class Ruler:
    """Clicks at (the screenshot's width, the instruction's length)."""

    threads = 3

    def __init__(self):
        self.calls = []

    def ground(self, image, instructions):
        self.calls.append(list(instructions))
        return [Click(image.width, len(text), 1.0, "ruler") for text in instructions]


def test_shards_resume_after_a_kill_and_merge_in_order(tmp_path):
    source = colour_source(tmp_path, range(5))
    screens = read_jsonl(source.samples, Sample) * 2
    questions = tmp_path / "questions.jsonl"
    write_jsonl(questions, [Question(str(n), each.image, each.sha256, "x" * n) for n, each in enumerate(screens)])
    folders, ruler = [tmp_path / "0", tmp_path / "1"], Ruler()
    for shard, folder in enumerate(folders):
        folder.mkdir()
        predict(lambda: ruler, questions, source.images, shard, 2, folder)
    assert [len(call) for call in ruler.calls] == [2] * 5

    written = folders[0] / "predictions.jsonl"
    written.write_bytes(written.read_bytes()[:-9])
    predict(lambda: ruler, questions, source.images, 0, 2, folders[0])
    assert ruler.calls[5:] == [["x" * 4, "x" * 9]]
    examples = [Example(str(n), each.image, each.sha256, 1, 1, "", None) for n, each in enumerate(screens)]
    write_jsonl(tmp_path / "examples.jsonl", examples)
    merge(tmp_path / "examples.jsonl", folders, tmp_path)
    merged = read_jsonl(tmp_path / "predictions.jsonl", Prediction)
    assert [(each.id, each.x, each.y) for each in merged] == [(str(n), s.width, n) for n, s in enumerate(screens)]


class Guesser:
    """Its clicks and masks rest on the size of what it sees, and it is surer of longer instructions."""

    def __init__(self):
        self.seen = []

    def ground(self, image, instructions):
        self.seen.append(image.size)
        mask = np.random.default_rng(image.size).random((20, 30), dtype=np.float32)
        return [Click(image.width / 3, len(text) / 7, len(text) / 9, "guess", mask) for text in instructions]


@pytest.mark.parametrize(("settings", "looks"), [({}, []), ({"zoom": True, "zoom_size": 64}, [(64, 64)] * 3)])
def test_a_refinement_writes_the_same_from_its_parents_first_looks(tmp_path, settings, looks):
    source, questions = colour_source(tmp_path, range(3)), tmp_path / "questions.jsonl"
    screens = read_jsonl(source.samples, Sample) * 2
    write_jsonl(questions, [Question(str(n), each.image, each.sha256, "x" * n) for n, each in enumerate(screens)])

    def predicted(name, load, first_looks=None):
        (tmp_path / name).mkdir()
        predict(load, questions, source.images, 0, 1, tmp_path / name, first_looks)
        return tmp_path / name / "predictions.jsonl"

    experiment, loaded = RefinedExperiment(refine="plain", abstain_below=0.3, **settings), []
    refined = partial(Refined, lambda: loaded.append(Guesser()) or loaded[-1], experiment, None)
    parent = predicted("parent", Guesser)
    reused = predicted("reused", refined, parent)
    assert [each.seen for each in loaded] == [looks] * bool(looks)
    assert reused.read_bytes() == predicted("afresh", refined).read_bytes() != parent.read_bytes()


def test_an_unparsed_answer_misses_even_where_a_refusal_is_right(tmp_path):
    clicks = {"refused": Click(None, None, 1, "refused"), "garbled": Click(None, None, None, "unparsed", unparsed="")}
    write_jsonl(
        tmp_path / "examples.jsonl", [Example(id, "a.png", None, 9, 9, "a", Target("refusal")) for id in clicks]
    )
    write_jsonl(tmp_path / "clicks.jsonl", [Prediction.from_click(id, click) for id, click in clicks.items()])
    score(tmp_path / "examples.jsonl", tmp_path / "clicks.jsonl", {}, tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["examples"], metrics["hits"], metrics["unparsed"]) == (2, 1, 1)
