import pickle
import subprocess
import sys
from functools import partial

from groundflow.training.expected import validate
from groundflow.training.selection import select
from tests.runs import prepared_run

CALL_ALL = """
import pickle, sys
from groundflow.cluster import run
run.without_torch.hide_torch()
for call in pickle.load(sys.stdin.buffer):
    call()
"""
CASES = {
    "qwen3_5": {"objective": "coordinates", "freeze": "vision"},
    "qwen3_vl": {"freeze": 2, "augment": {"views": 1}},
    "smolvlm": {"freeze": "all"},
}


def test_selection_and_validation_write_the_same_where_torch_cannot_be_imported(tiny_backbone, tmp_path):
    runs = [prepared_run(tmp_path / name, tiny_backbone(name), range(2), **each) for name, each in CASES.items()]
    calls = []
    for run in runs:
        out, given = run.folder("without"), (run.experiment, run.backbone)
        calls.append(partial(select, *given, [run.source], {}, out))
        calls.append(partial(validate, *given, out, run.folder("manifest"), run.store, out))
    done = subprocess.run([sys.executable, "-c", CALL_ALL], input=pickle.dumps(calls), capture_output=True)
    assert done.returncode == 0 and b"PyTorch" not in done.stderr, done.stderr.decode()
    for run in runs:
        usual = [*run.folder("selection").iterdir(), *run.folder("validation").iterdir()]
        without = {file.name: file.read_bytes() for file in run.folder("without").iterdir()}
        assert without == {file.name: file.read_bytes() for file in usual}
