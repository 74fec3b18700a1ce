"""Sweeps in the report: seeds are repeats, and a lead is real only after allowing for the number of pairs."""

import html
import json
import re
from base64 import b64decode
from dataclasses import replace

import pytest

from groundflow.config.load import load_config
from groundflow.report import figures, rankings
from groundflow.report.experiments import Experiments
from groundflow.report.latex import escape
from tests.evaluated import configure, evaluate, write_benchmark
from tests.report.written import Page

SWEEP = {"backbone": "m", "sweep": {"seed": [1, 2, 3], "freeze": ["all", "none"]}}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("benchmark"), examples=100, screenshots=100, size=(192, 120))


@pytest.fixture
def results_of(benchmark, tmp_path):
    def results_of(config, hits):
        """Each run hits its number of examples, the first ones."""
        runs = {name: lambda n, most=most: n < most for name, most in zip(config["experiments"], hits, strict=True)}
        results = evaluate(tmp_path, benchmark, runs, config=config)
        return replace(results, benchmarks={"bench": replace(results.benchmarks["bench"], images=None)})

    return results_of


def test_seeds_share_a_row_with_their_mean_and_spread_in_every_file(results_of, tmp_path):
    config = configure(abl=SWEEP, z={"refine": "abl", "zoom": True})
    shown = Page(results_of(config, [48, 50, 52, 89, 90, 91, 49, 50, 51, 39, 40, 41]), tmp_path)
    assert shown.headline == (
        "abl.freeze-none is best on bench with 90.0% ± 1.0 over 3 seeds, 40.0 points ahead of abl.freeze-all. "
        "The difference is real."
    )
    assert [[row[key] for key in ("group", "freeze", "runs", "hit_at_1", "hit_at_1_std")] for row in shown.groups] == [
        ["abl.freeze-none", "none", "3", "0.9", "0.01"],
        ["abl.freeze-all", "all", "3", "0.5", "0.02"],
        ["z.freeze-all", "all", "3", "0.5", "0.01"],
        ["z.freeze-none", "none", "3", "0.4", "0.01"],
    ]
    assert "seed" not in shown.groups[0]
    assert [shown.rows[-1][key] for key in ("experiment", "seed", "freeze")] == ["z.freeze-none.seed-1", "1", "none"]
    assert r"bench & abl & none & 3 & \textbf{90.0} $\pm$ 1.0 & " in shown.latex
    assert re.search(r"abl.freeze-all +50.0% +± 2.0 over 3 seeds .* worse than the highest", shown.terminal)
    assert re.search(r"What refinement adds .*? z.freeze-none abl.freeze-none −50.0 ", shown.text)


def test_a_lead_that_the_seeds_could_explain_is_not_called_real(results_of, tmp_path):
    shown = Page(results_of(configure(abl=SWEEP), [30, 50, 70, 50, 70, 90]), tmp_path)
    assert shown.headline.endswith("20.0 points ahead of abl.freeze-all. The difference could be chance.")
    assert [row["verdict"] for row in shown.groups] == ["highest", "could equal the highest"]
    assert "textbf" not in shown.latex


def test_the_same_lead_is_real_between_two_experiments_and_not_among_several_or_on_several_benchmarks(
    results_of, tmp_path
):
    results = results_of(configure(**{name: {"checkpoint": name} for name in "abc"}), [56, 50, 20])
    two = replace(results, evaluations=results.evaluations[:2])
    again = [replace(each, benchmark="again") for each in two.evaluations]
    twice = replace(two, benchmarks=dict.fromkeys(["bench", "again"], two.benchmarks["bench"]))
    twice = replace(twice, evaluations=two.evaluations + again)
    rows = [Page(each, tmp_path).groups[1] for each in (two, twice, results)]
    assert [(row["p_value"], row["p_adjusted"], row["verdict"].split()[0]) for row in rows] == [
        ("0.03125", "0.03125", "worse"),
        ("0.03125", "0.0625", "could"),
        ("0.03125", "0.09375", "could"),
    ]


def test_a_lead_between_single_trainings_says_that_it_is_of_one_seed(results_of, tmp_path):
    shown = Page(results_of(configure(a={"backbone": "m"}, b={"backbone": "n"}), [90, 50]), tmp_path)
    assert shown.headline.endswith("The difference is real for these two runs; other seeds were not tried.")


def test_many_experiments_are_each_compared_once(results_of, tmp_path, monkeypatch):
    compared, compare = [], rankings.compare_groups
    monkeypatch.setattr(rankings, "compare_groups", lambda *a, **k: compared.append(1) or compare(*a, **k))
    config = configure(e={"checkpoint": "m", "sweep": {"shards": list(range(1, 21))}})
    shown = Page(results_of(config, range(40, 60)), tmp_path)
    assert len(compared) == 19
    assert "by the 190 pairs" in shown.text and "and 8 more, in groups.csv" in shown.terminal


def test_experiments_written_out_one_by_one_are_repeats_too_unless_they_have_the_same_seed():
    runs = {"a": {"seed": 1}, "b": {"seed": 2}, "copy": {"seed": 1}, "longer": {"seed": 3, "epochs": 2}}
    zoomed = {f"z{name}": {"refine": name, "zoom": True} for name in "ab"}
    groups = Experiments(configure(**{name: {"backbone": "m"} | run for name, run in runs.items()}, **zoomed)).group
    assert list(groups.values()) == ["a, b", "a, b", "copy", "longer", "za, zb", "za, zb"]


def test_swept_text_stays_text_and_the_reproduce_config_gives_the_same_runs(results_of, tmp_path):
    sweep = {"system_prompt": ["=cmd() & 50% \\input{x}"], "guidance.scale": [-1.5], "sampling": [{"top_p": 0.5}]}
    config = configure(e={"generator": "m", "sweep": sweep | {"sampling.seed": [1, 2]}})
    shown = Page(results_of(config, [50, 60]), tmp_path)
    for row in (shown.rows[0], *shown.groups):
        assert (row["system_prompt"], row["guidance.scale"]) == ("'=cmd() & 50% \\input{x}", "-1.5")
    assert json.loads(shown.rows[0]["sampling"])["top_p"] == 0.5
    assert "seed" not in shown.groups[0]["sampling"]
    assert r"=cmd() \& 50\% \textbackslash{}input\{x\}" in shown.latex
    settings = html.unescape(re.search('id="settings">(.*?)</pre>', shown.source, re.S)[1])
    (tmp_path / "my.yaml").write_text(settings, encoding="utf-8")
    assert load_config(tmp_path / "my.yaml").model_dump(mode="json", exclude={"resources"}) == config


def test_a_swept_section_is_shown_as_it_was_written():
    experiments = Experiments(configure(e={"backbone": "m", "sweep": {"augment": [True, False, None, {"views": 2}]}}))
    shown = [experiments.run_cells(name)["augment"] for name in experiments.settings]
    assert shown == ["true", "false", "null", '{"views": 2}']


def test_latex_neither_joins_characters_nor_takes_them_for_arguments():
    assert (
        escape("[a--b]\n\n*~^^5c $#_") == r"{[}a-{}-b] {*}\textasciitilde{}" + 2 * r"\textasciicircum{}" + r"5c \$\#\_"
    )


def test_snapshots_are_drawn_against_their_steps(results_of, tmp_path):
    results = results_of(configure(e={"backbone": "m"}), [50])
    assert "snapshots on bench" not in Page(results, tmp_path).text
    snapshots = [{"step": 700, "hit_at_1": 0.4}, {"step": 1400, "hit_at_1": 0.5}]
    (path := tmp_path / "snapshots.json").write_text(json.dumps({"version": 1, "snapshots": snapshots}))
    shown = Page(replace(results, evaluations=[replace(results.evaluations[0], snapshots=path)]), tmp_path)
    assert {"40%", "50%", "1250"} <= labels(re.search('src="([^"]*)" alt="Hit@1 of the snapshots', shown.source)[1])


def labels(address):
    return set(re.findall(">([^<>]+)</text>", b64decode(address.partition(",")[2]).decode()))


def test_losses_are_drawn_on_a_scale_on_which_they_differ():
    def scale(*losses):
        return labels(figures.loss([("red", [list(enumerate(losses, 1))])]))

    assert {"loss, on a log scale", "0.02", "2"} <= scale(3, 0.1, 0.01, 0, None)
    assert "0.50" in scale(0.52, 0.51, 0.49) or "0.500" in scale(0.52, 0.51, 0.49)
