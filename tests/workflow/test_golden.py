"""Stored results are reused across releases, so a stage's output may change only together with its version."""

import json

import pytest

from tests.project import plan_of
from tests.workflow.golden import GOLDEN, build, differences, outputs_of, unversioned_changes


@pytest.mark.slow
def test_every_stage_gives_what_its_version_gave(tmp_path):
    golden, found = json.loads(GOLDEN.read_text()), outputs_of(build(tmp_path))
    assert not unversioned_changes(golden, found), "raise these stages' versions in plan/versions.py"
    outdated = [
        name
        for name in {**golden, **found}
        if name not in golden.keys() & found.keys()
        or golden[name]["versions"] != found[name]["versions"]
        or differences(golden[name], found[name])
    ]
    assert not outdated, "run `python -m tests.workflow.golden`"
    stages = plan_of(tmp_path / "my.yaml").rules.keys() - {
        "ask_endpoint",
        "fetch_model",
        "write_model_card",
        "write_report",
    }
    assert {name.partition("/")[0] for name in found} == stages


def test_a_changed_output_needs_a_new_version_unless_an_input_changed():
    def job(loss, version=1, after=()):
        return {"versions": [version], "after": after, "files": {"a": ["digest", loss]}}

    golden = {"first": job(1.0), "second": job(1.0, after=["first"])}
    assert not unversioned_changes(golden, golden | {"first": job(1.00001)})
    assert unversioned_changes(golden, golden | {"second": job(1.01, after=["first"])}) == {"second": ["a"]}
    assert unversioned_changes(golden, {"first": job(2.0), "second": job(2.0, after=["first"])}) == {"first": ["a"]}
    assert not unversioned_changes(golden, {"first": job(2.0, version=2), "second": job(2.0, after=["first"])})
