"""One node's ranks of a training job: `python -m groundflow.cluster.node`, with torchrun's arguments."""

import sys
from pathlib import Path

from groundflow.cluster.causes import FAILED, Cause, Causes, Kind

if __name__ == "__main__":
    causes = Causes(Path(sys.argv[-1]))
    # A failure has srun kill the other nodes, which after a SIGTERM may still be saving.
    with causes.recorded(exit_when_stopped=0):
        from groundflow.cluster.agent import supervise

        if failure := supervise(sys.argv[1:]):
            if failure.status != FAILED:
                causes.add(Cause(Kind.KILLED, failure.describe()))
            sys.exit(FAILED)
