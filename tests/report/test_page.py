import json
import re
from dataclasses import replace

import pytest

from groundflow.config.data import BenchmarkSettings
from groundflow.data.jsonl import write_json, write_jsonl
from groundflow.probing.results import ProbeMetrics, Verdict, VerdictSummary
from groundflow.report import gallery, page
from groundflow.report.inputs import Results
from tests.evaluated import evaluate, write_benchmark
from tests.report.written import Page

EXPERIMENTS = {"weak": lambda n: n % 2 == 0, "strong": lambda n: n % 10 != 0, "close": lambda n: n % 10 != 0 and n != 1}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("benchmark"), examples=40, screenshots=40, size=(192, 120))


@pytest.fixture(scope="module")
def results(benchmark, tmp_path_factory):
    return evaluate(tmp_path_factory.mktemp("results"), benchmark, EXPERIMENTS)


def only(results, *names):
    return replace(results, evaluations=[each for each in results.evaluations if each.experiment in names])


@pytest.mark.parametrize(
    ("names", "headline"),
    [
        (["weak"], "weak hits 50.0% of the 40 examples in bench."),
        (["weak", "strong"], "strong is best on bench with 90.0%, 40.0 points ahead of weak. The difference is real."),
        (EXPERIMENTS, "strong leads on bench with 90.0%, 2.5 points ahead of close. The difference could be chance."),
    ],
)
def test_the_headline_says_who_is_best_by_how_much_and_whether_it_is_real(results, tmp_path, names, headline):
    assert Page(only(results, *names), tmp_path).headline == headline


def test_the_headline_names_all_that_tie_and_does_not_praise_chance(benchmark, tmp_path):
    shown = Page(evaluate(tmp_path, benchmark, dict.fromkeys("abc", lambda n: n == 0)), tmp_path)
    assert shown.headline == "a, b and c tie on bench, at 2.5%."
    assert shown.warnings == ["a, b and c are no better than chance on bench: a random click could do as well."]


def test_the_summary_has_a_row_for_each_experiment_and_the_same_results_give_the_same_bytes(results, tmp_path):
    first = Page(results, tmp_path)
    assert [(row["experiment"], row["hits"], row["hit_at_1"], row["behind_best"]) for row in first.rows] == [
        ("strong", "36", "0.9", ""),
        ("close", "35", "0.875", "0.025"),
        ("weak", "20", "0.5", "0.4"),
    ]
    assert (tmp_path / "summary.csv").read_bytes().startswith(b"experiment,benchmark,")
    assert "published" not in first.text
    assert Page(results, tmp_path).source == first.source


def test_names_stay_text_in_a_spreadsheet(benchmark, tmp_path):
    names = ["=1+1", "+a", "-b", " @c", '"d", e', "设置"]
    rows = Page(evaluate(tmp_path, benchmark, dict.fromkeys(names, bool)), tmp_path).rows
    assert [row["experiment"] for row in rows] == ["'=1+1", "'+a", "'-b", "' @c", '"d", e', "设置"]
    assert (tmp_path / "summary.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_refinement_is_compared_with_what_it_refines_even_when_it_loses(results, tmp_path):
    config = {"experiments": results.config["experiments"] | {"weak": {"refine": "close"}}}
    assert re.search(
        r"What refinement adds .*? weak close −37\.5 ", Page(replace(results, config=config), tmp_path).text
    )


def test_screenspot_pro_has_its_official_table_beside_the_published_figures(shared_data, tmp_path):
    settings = BenchmarkSettings(path=shared_data / "screenspot-pro", layout="screenspot-pro")
    shown = Page(evaluate(tmp_path, settings, {"all": lambda n: True}, need_images=False), tmp_path)
    assert "Dev Creative CAD Scientific Office OS All" in shown.text
    assert "Seg2Click-Qwen3.5-0.8B 44.3 published for ScreenSpot-Pro; not measured here" in shown.text
    assert len(shown.galleries[0]["scenes"]) == 1581


def test_where_not_all_fit_each_kind_of_example_still_has_a_picture(results, tmp_path, monkeypatch):
    whole = Page(results, tmp_path)
    assert all("layers" in scene for scene in whole.galleries[0]["scenes"])
    monkeypatch.setattr(page, "PICTURE_BYTES", 20_000)
    monkeypatch.setattr(gallery, "LIST_BYTES", 8000)
    scenes = Page(results, tmp_path).galleries[0]["scenes"]
    pictured = [scene for scene in scenes if "layers" in scene]
    assert 0 < len(pictured) < len(scenes) < 40
    assert pictured == scenes[: len(pictured)]
    assert {scene["answers"][0]["hit"] for scene in pictured} == {True, False}


def probed(results, folder, metrics, verdicts=()):
    write_json(folder / "metrics.json", metrics)
    write_jsonl(folder / "verdicts.jsonl", verdicts)
    config = results.config | {"prober": {"model": "judge", "audit_on": None}}
    return replace(results, config=config, evaluations=[replace(results.evaluations[0], probe=folder)])


def test_an_untrusted_prober_gets_its_reason_in_place_of_verdicts(results, tmp_path):
    audit = {"auroc": 0.52, "auroc_interval": (0.4, 0.64), "reason": "It is no better than chance."}
    metrics = ProbeMetrics(probe="yes-no", trusted=False, verdicts=None, **audit)
    text = Page(probed(results, tmp_path, metrics), tmp_path).text
    assert "AUROC of 0.52 (0.40–0.64)" in text
    assert "There are no verdicts, and re-ranking is refused. It is no better than chance." in text
    assert "clicks probed" not in text


def test_a_trusted_probers_disagreements_are_pictured_in_its_order(results, tmp_path):
    audit = {"auroc": 0.9, "auroc_interval": (0.8, 1.0), "threshold": 0.5, "accuracy": 0.9}
    summary = VerdictSummary(3, 2, 2 / 3, 3, 1 / 3, 1, 1, 0, None)
    verdicts = [
        Verdict("e7", 0.9, True, False, 0.1, "likely label error"),
        Verdict("e2", 0.1, False, True, None, "rejected hit"),
        Verdict("e4", 0.9, True, True, None, None),
    ]
    metrics = ProbeMetrics(probe="read-back", trusted=True, verdicts=summary, **audit)
    shown = Page(probed(results, tmp_path, metrics, verdicts), tmp_path)
    assert "weak 3 66.7% 33.3% 1 1" in shown.text
    (data,) = shown.galleries
    assert [
        (data["scenes"][place]["text"], data["scenes"][place]["answers"][0]["note"])
        for place in data["findings"]["weak"]
    ] == [
        ("open item 7", "prober: likely label error (0.90)"),
        ("open item 2", "prober: rejected hit (0.10)"),
    ]


def test_a_benchmark_without_labels_has_a_gallery_and_no_score(tmp_path):
    settings = write_benchmark(tmp_path / "data", examples=3, screenshots=1)
    path = settings.path / "annotations/examples.json"
    path.write_text(json.dumps([entry | {"bbox": None} for entry in json.loads(path.read_text())]))
    shown = Page(evaluate(tmp_path, settings, {"one": bool, "other": bool}), tmp_path)
    assert shown.headline == "bench has no labels, so it has no Hit@1."
    assert all("layers" in scene for scene in shown.galleries[0]["scenes"])


def test_a_config_without_experiments_has_a_page_that_says_so(tmp_path):
    shown = Page(Results({"experiments": {}}), tmp_path)
    assert (shown.headline, shown.rows) == ("Nothing was evaluated.", [])
