"""One rank of a training job: `python -m groundflow.cluster.rank CALL LOG`."""

import os
import pickle
import sys
from pathlib import Path

from groundflow.cluster.causes import Causes
from groundflow.cluster.launch import as_rank

if __name__ == "__main__":
    pickled, log = map(Path, sys.argv[1:])
    # A failure has torchrun kill the other ranks, which after a SIGTERM may still be saving.
    with as_rank(), Causes(log).recorded(exit_when_stopped=0):
        call, out, finished = pickle.loads(pickled.read_bytes())
        call(out=out)
        if os.environ["RANK"] == "0":
            finished.touch()
