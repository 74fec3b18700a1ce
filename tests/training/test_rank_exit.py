import atexit
import os
import pickle
import subprocess
import sys
from functools import partial

import pytest

from groundflow.cluster.causes import FAILED
from groundflow.errors import Interrupted, UserError
from tests.project import REPOSITORY


def abort_at_shutdown(error, out):
    """As a thread of gloo does, now and then."""
    atexit.register(os.abort)
    print("the last words", end="")
    if error:
        raise error


@pytest.mark.parametrize(("error", "status"), [(None, 0), (Interrupted(), 0), (UserError("no"), FAILED)])
def test_a_rank_ends_with_the_status_of_its_work(error, status, tmp_path):
    order, finished = tmp_path / "order", tmp_path / "finished"
    order.write_bytes(pickle.dumps((partial(abort_at_shutdown, error), tmp_path, finished)))
    command = [sys.executable, "-m", "groundflow.cluster.rank", order, tmp_path / "log"]
    environment = os.environ | {"RANK": "0", "PYTHONPATH": f"{REPOSITORY}:{REPOSITORY / 'src'}"}
    rank = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (rank.returncode, rank.stdout, finished.exists()) == (status, "the last words", error is None)
