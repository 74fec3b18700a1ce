"""One rank of a pickled run: `python -m tests.training.rank RUN_FILE NAME`."""

import os
import pickle
import sys
from pathlib import Path

from groundflow.cluster.launch import as_rank
from groundflow.training.execution import PACK_TOKENS

if __name__ == "__main__":
    # As if the ranks had GPUs of different sizes.
    PACK_TOKENS["cpu"] = 200 + 2000 * int(os.environ["RANK"])
    with as_rank():
        pickle.loads(Path(sys.argv[1]).read_bytes()).train(sys.argv[2])
