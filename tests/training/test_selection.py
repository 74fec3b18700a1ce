import json

import numpy as np
import pytest
from msgspec.structs import replace

from groundflow.data.jsonl import read_jsonl, write_jsonl
from groundflow.data.samples import Sample
from groundflow.errors import UserError
from groundflow.training.selected import Selection
from groundflow.training.selection import select
from tests.runs import colour_source, prepared_run, source_of, tiny_experiment


def test_selection_counts_what_it_leaves_out(tiny_backbone, tmp_path):
    backbone, source = tiny_backbone("qwen2_vl"), colour_source(tmp_path, range(4))
    select(tiny_experiment(backbone), backbone, [source], {}, tmp_path / "images")
    assert Selection(tmp_path / "images").targets.tolist() == [2, 3, 2, 3]

    scores = [{"record": 0, "turn": 1, "score": 0.1}, {"record": 0, "turn": 3, "score": 0.1}]
    scores += [{"record": 1, "turn": 1, "score": 0.2}, {"record": 2, "turn": 1, "score": 0.5}]
    write_jsonl(tmp_path / "labels.jsonl", scores)
    experiment = tiny_experiment(backbone, max_targets=2, min_label_score=0.5)
    select(experiment, backbone, [source], {source.name: tmp_path / "labels.jsonl"}, tmp_path / "images")
    assert Selection(tmp_path / "images").targets.tolist() == [1, 2, 2]
    summary = json.loads((tmp_path / "images" / "selection.json").read_text())
    assert summary["targets_left_out"] == {"max_targets": 2, "min_label_score": 3}


def test_the_validation_split_keeps_a_screenshot_on_one_side(tiny_backbone, tmp_path):
    samples = read_jsonl(colour_source(tmp_path, range(8)).samples, Sample)
    source = source_of([replace(each, record=n) for n, each in enumerate(samples * 3)], tmp_path, tmp_path / "images")
    backbone = tiny_backbone("qwen2_vl")
    select(tiny_experiment(backbone, validation_share=0.25), backbone, [source], {}, source.images)
    selection = Selection(source.images)
    training, held_out = ({n % 8 for n in part} for part in (selection.training, selection.validation))
    assert (len(training), len(held_out)) == (6, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"max_tokens": 60}, r"longer than max_tokens \(60\), such as colours record 0"), ({"freeze": 4}, "last block")],
)
def test_what_cannot_be_trained_is_found_first(tiny_backbone, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        prepared_run(tmp_path, tiny_backbone("qwen2_vl"), **settings)


@pytest.fixture
def selected(tiny_backbone, tmp_path_factory):
    """Of two sources, with 12 and 4 records."""
    backbone = tiny_backbone("qwen2_vl")
    sources = [colour_source(tmp_path_factory.mktemp("source"), seeds) for seeds in (range(12), range(12, 16))]

    def selected(*weights, **settings):
        out = tmp_path_factory.mktemp("selection")
        select(tiny_experiment(backbone, **settings), backbone, sources, {}, out)
        return Selection(out, weights)

    return selected


def test_weights_repeat_and_thin_exactly_and_leave_the_records_and_the_split_alone(selected):
    plain, before = selected(validation_share=0.25), 0
    assert selected(1, 1.0, validation_share=0.25).training.tolist() == plain.training.tolist()
    first = plain.training[plain.training < 12]
    for weight in (0.001, 0.3, 0.5, 1.5, 2, 2.7):
        selection = selected(weight, 1, validation_share=0.25)
        uses = np.bincount(selection.training, minlength=16)
        assert uses[:12].sum() == uses[first].sum() == max(1, round(weight * len(first)))
        assert np.ptp(uses[first]) <= 1 and (uses >= before).all()
        assert selection.training[selection.training >= 12].tolist() == plain.training[len(first) :].tolist()
        assert selection.validation.tolist() == plain.validation.tolist()
        assert selection.fingerprint() != plain.fingerprint()
        assert selection.summary["training"] == {"records": uses.sum(), "targets": uses @ selection.targets}
        before = uses


def test_only_its_own_seed_moves_the_validation_split(selected):
    usual, seeded, moved = (
        selected(validation_share=0.25, **each) for each in ({}, {"seed": 1}, {"validation_seed": 1})
    )
    assert usual.fingerprint() == seeded.fingerprint()
    assert usual.validation.tolist() != moved.validation.tolist()
