from groundflow.data.clicks import Click
from groundflow.data.examples import Question
from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.predictions import Prediction
from groundflow.data.samples import Sample
from groundflow.grounders.run import merge, predict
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
    merge(questions, folders, tmp_path)
    merged = read_jsonl(tmp_path / "predictions.jsonl", Prediction)
    assert [(each.id, each.x, each.y) for each in merged] == [(str(n), s.width, n) for n, s in enumerate(screens)]
