import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundflow.config.data import PredictionsSettings
from groundflow.data.examples import Example, Target
from groundflow.data.imported import import_predictions
from groundflow.data.jsonl import write_jsonl
from groundflow.errors import UserError
from groundflow.scoring.metrics import score
from tests.data.helpers import load, run_benchmark

BOX = Target("box", (10, 10, 30, 20))


def scored(folder, targets, clicks):
    examples = [Example(str(id), f"{id}.png", None, 100, 100, "open", target) for id, target in enumerate(targets)]
    write_jsonl(folder / "examples.jsonl", examples)
    (folder / "theirs.jsonl").write_text("\n".join(map(json.dumps, clicks)))
    import_predictions(PredictionsSettings(path=folder / "theirs.jsonl"), folder / "examples.jsonl", folder)
    score(folder / "examples.jsonl", folder / "predictions.jsonl", {}, folder)
    return load(folder / "metrics.json")


def test_published_clicks_score_as_published(shared_data, tmp_path):
    run_benchmark(tmp_path, shared_data / "screenspot-pro", "screenspot-pro", need_images=False)
    import_predictions(
        PredictionsSettings(path=shared_data / "screenspot-pro/mai-ui-8b.jsonl"), tmp_path / "examples.jsonl", tmp_path
    )
    score(tmp_path / "examples.jsonl", tmp_path / "predictions.jsonl", {}, tmp_path)
    metrics = load(tmp_path / "metrics.json")
    rows = {"all": metrics} | metrics["breakdowns"]["ui_type"] | metrics["breakdowns"]["group"]
    assert {name: (row["hits"], row["examples"]) for name, row in rows.items()} == {
        "all": (1046, 1581),
        "text": (779, 977),
        "icon": (267, 604),
        "Dev": (207, 299),
        "Creative": (200, 341),
        "CAD": (172, 261),
        "Scientific": (151, 254),
        "Office": (190, 230),
        "OS": (126, 196),
    }
    assert (len(metrics["breakdowns"]["group / ui_type"]), metrics["leaked"]) == (12, None)


@given(st.integers(-1, 5), st.integers(-1, 5), st.booleans())
def test_a_concave_polygon_holds_its_edges(x, y, reverse):
    corners = [(0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)][:: -1 if reverse else 1]
    target = Target("polygon", (0, 0, 4, 4), corners)
    assert target.hit(x, y) == (0 <= x <= 4 and 0 <= y <= 4 and (x <= 2 or y <= 2))
    assert target.area(10, 10) == 12


def test_edges_and_refusals():
    clicks = [(10, 10), (30, 20), (30.01, 20), (None, None), (-1, -1), (-1, 5)]
    assert [BOX.hit(*click) for click in clicks] == [True, True, False, False, False, False]
    assert [Target("refusal").hit(*click) for click in clicks] == [False, False, False, True, True, False]


def test_the_denominator_never_shrinks(tmp_path):
    clicks = [{"id": 0, "x": 15, "y": 15}, {"id": "1", "x": None, "y": None}, {"id": "4", "x": 1, "y": 1}]
    metrics = scored(tmp_path, [BOX, BOX, BOX, Target("refusal"), None], clicks)
    assert [metrics[key] for key in ("examples", "hits", "missing", "no_click", "unlabelled")] == [4, 1, 2, 1, 1]
    assert (metrics["hit_at_1"], metrics["chance"]) == (0.25, pytest.approx(0.015))
    assert [line["hit"] for line in load(tmp_path / "outcomes.jsonl")] == [True, False, False, False, None]


def test_a_benchmark_without_labels_has_no_rate(tmp_path):
    metrics = scored(tmp_path, [None], [{"id": 0, "x": 1, "y": 1, "confidence": 0.5}])
    assert (metrics["examples"], metrics["hit_at_1"], metrics["coverage"]) == (0, None, [])


def test_sizes_means_and_coverage(tmp_path):
    answers = [(15, 0.9), (15, 0.5), (90, 0.5), (90, 0.1)]
    clicks = [{"id": id, "x": x, "y": 15, "confidence": confidence} for id, (x, confidence) in enumerate(answers)]
    metrics = scored(tmp_path, [Target("box", (0, 0, 16, 50)), BOX, BOX, BOX], clicks)
    sizes = [(name, row["hits"], row["examples"]) for name, row in metrics["breakdowns"]["target size"].items()]
    assert sizes == [("under 16 px", 1, 3), ("16-32 px", 1, 1)]
    assert metrics["means"]["target size"] == pytest.approx(2 / 3)
    assert [tuple(point.values()) for point in metrics["coverage"]] == [
        (0.9, 0.25, 1),
        (0.5, 0.75, 2 / 3),
        (0.1, 1, 0.5),
    ]


@pytest.mark.parametrize(
    ("clicks", "message"),
    [
        ([{"id": "9", "x": 1, "y": 1}], "unknown id '9'"),
        ([{"id": "0", "x": 1, "y": 1}] * 2, "repeats the id '0'"),
        ([{"id": "0", "point": [1, 1]}], "fields: {id: id, point: point}"),
        ([{"id": "0", "x": float("nan"), "y": 1}], "null for no click"),
        ([{"id": "0", "x": None, "y": 1}], "only one"),
        ([{"id": id, "x": 0.2, "y": 0.15} for id in range(3)], "They fit `coordinates: fractions`"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, clicks, message):
    with pytest.raises(UserError, match=message):
        scored(tmp_path, [BOX] * 3, clicks)
