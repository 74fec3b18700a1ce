import json
from itertools import product
from random import Random

import pytest

from groundflow.config.data import PredictionsSettings
from groundflow.data.examples import Example, Target
from groundflow.data.imported import import_predictions
from groundflow.data.jsonl import write_jsonl
from groundflow.errors import UserError
from tests.data.helpers import load, run_benchmark

SCALES = {"pixels": None, "fractions": 1, "thousandths": 1000, "percent": 100}


def imported(folder, content, name="log.json", **settings):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    import_predictions(PredictionsSettings(path=folder / name, **settings), folder / "examples.jsonl", folder)
    return [(one["id"], one["x"], one["y"]) for one in load(folder / "predictions.jsonl")]


def write_examples(folder, centres, size):
    boxes = [Target("box", (x - 9, y - 9, x + 9, y + 9)) for x, y in centres]
    examples = [Example(str(id), f"app/{id}.png", None, *size, "open", box) for id, box in enumerate(boxes)]
    write_jsonl(folder / "examples.jsonl", examples)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ([{"id": 0, "pred": [20, 30]}, {"id": 1, "pred": None}], {}),
        ({"metrics": {}, "details": [{"id": "1", "pred": None}, {"id": "0", "pred": [20, 30]}]}, {}),
        (
            {
                "details": [
                    {"img_path": f"/data/images/app/{id}.png", "prompt_to_evaluate": "open", "pred": click}
                    for id, click in ((1, None), (0, [20, 30]))
                ]
            },
            {},
        ),
        ([{"n": 0, "out": {"at": "(20, 30)"}}, {"n": 1, "out": None}], {"fields": {"id": "n", "point": "out.at"}}),
        ([{"id": 0, "x": 5, "y": 5, "pred": [20, 30]}, {"id": 1, "x": 50, "y": 50, "pred": None}], {}),
        ("id,x,y,pred_x,pred_y\n0,5,5,20,30\n1,50,50,,\n", {"name": "log.csv"}),
        ("id;x;y\n0;0,1;0,3\n1;;\n", {"name": "log.csv", "coordinates": "fractions"}),
    ],
    ids=range(7),
)
def test_logs_as_evaluators_write_them(tmp_path, content, settings):
    write_examples(tmp_path, [(20, 30), (50, 50)], (200, 100))
    assert imported(tmp_path, content, **settings) == [("0", 20, 30), ("1", None, None)]


@pytest.mark.parametrize("content", ["", "\n", "[]", '{"details": []}'])
def test_an_empty_file_is_refused(tmp_path, content):
    write_examples(tmp_path, [(20, 30)], (200, 100))
    with pytest.raises(UserError, match="holds no predictions"):
        imported(tmp_path, content)


@pytest.mark.parametrize("size", [(800, 600), (1024, 768), (1920, 1080), (3840, 2160)])
def test_clicks_in_other_coordinates_are_refused_for_the_right_ones(tmp_path, size):
    rng = Random(0)
    centres = [(rng.uniform(9, size[0] - 9), rng.uniform(9, size[1] - 9)) for _ in range(12)]
    write_examples(tmp_path, centres, size)
    for actual, declared in product(SCALES, SCALES):
        factors = [SCALES[actual] / side if SCALES[actual] else 1 for side in size]
        rows = [{"id": id, "x": x * factors[0], "y": y * factors[1]} for id, (x, y) in enumerate(centres)]
        if actual == declared:
            assert [one[1:] for one in imported(tmp_path, rows, coordinates=actual)] == list(
                map(pytest.approx, centres)
            )
        else:
            with pytest.raises(UserError, match=f"They fit `coordinates: {actual}`"):
                imported(tmp_path, rows, coordinates=declared)
            assert imported(tmp_path, rows, coordinates=declared, insist=True)


def test_a_model_that_only_misses_is_scored_unless_it_leaves_the_screen(tmp_path):
    rng, size = Random(0), (1920, 1080)
    write_examples(tmp_path, [(10, 10)] * 50, size)
    rows = [{"id": id, "x": rng.uniform(0, 1920), "y": rng.uniform(30, 1080)} for id in range(50)]
    assert len(imported(tmp_path, rows)) == len(imported(tmp_path, [row | {"x": -1, "y": -1} for row in rows])) == 50
    with pytest.raises(UserError, match="No other coordinates fit"):
        imported(tmp_path, [row | {"x": 2 * row["x"]} for row in rows])


def test_a_click_past_1000_hides_no_thousandths(tmp_path):
    rng = Random(0)
    write_examples(tmp_path, [(10, 10)] * 200, (1920, 1080))
    rows = [{"id": id, "pred": [rng.randrange(1000) if id else 1003, rng.randrange(50, 1000)]} for id in range(200)]
    with pytest.raises(UserError, match="They fit `coordinates: thousandths`"):
        imported(tmp_path, rows)


def test_an_annotations_point_never_stands_in_for_a_missing_click(tmp_path):
    write_examples(tmp_path, [(20, 30), (50, 50)], (200, 100))
    with pytest.raises(UserError, match=r"prediction 0 .* needs `id`, with `pred`"):
        imported(tmp_path, [{"id": 0, "x": 20, "y": 30}, {"id": 1, "x": 50, "y": 50, "pred": [9, 9]}])


def test_a_merged_log_adds_the_clicks_that_the_others_lack(tmp_path):
    write_examples(tmp_path, [(20, 30), (50, 50)], (200, 100))
    rows = [{"id": 0, "pred": [20, 30]}, {"id": 1, "pred": [50, 50]}]
    (tmp_path / "logs").mkdir()
    for name, some in (("all", rows), ("word", rows[:1])):
        (tmp_path / f"logs/{name}.json").write_text(json.dumps(some))
    import_predictions(PredictionsSettings(path=tmp_path / "logs"), tmp_path / "examples.jsonl", tmp_path)
    assert [one["x"] for one in load(tmp_path / "predictions.jsonl")] == [20, 50]


def test_published_clicks_in_thousandths(shared_data, tmp_path):
    examples = {one.id: one for one in run_benchmark(tmp_path, shared_data / "screenspot-pro", need_images=False)}
    clicks = [one for one in load(shared_data / "screenspot-pro/mai-ui-8b.jsonl") if one["x"] is not None]
    rows = [
        {"id": one["id"], "pred": [1000 * one["x"] / example.width, 1000 * one["y"] / example.height]}
        for one in clicks
        if (example := examples[one["id"]])
    ]
    with pytest.raises(UserError, match="coordinates: thousandths"):
        imported(tmp_path, rows)
    assert (
        sum(examples[id].target.hit(x, y) for id, x, y in imported(tmp_path, rows, coordinates="thousandths")) == 1046
    )
