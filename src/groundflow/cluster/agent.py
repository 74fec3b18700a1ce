"""torchrun on one node, made to pass SIGTERM on patiently and to name a dead rank without a traceback."""

import logging
import signal
from contextlib import suppress
from typing import NamedTuple

import psutil
from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.run import main as torchrun

from groundflow.cluster.launch import die_with_parent, node_options
from groundflow.errors import Interrupted


class Failure(NamedTuple):
    rank: int
    status: int

    def describe(self) -> str:
        how = f"of {signal.Signals(-self.status).name}" if self.status < 0 else f"with status {self.status}"
        hint = " The system does that when memory runs out." if self.status == -signal.SIGKILL else ""
        return f"Rank {self.rank} died {how}.{hint}"


def supervise(arguments: list[str]) -> Failure | None:
    """Run this node's ranks to their end. Returns the first that failed."""
    die_with_parent()
    # torchrun's own handler gives the ranks 30 seconds to save, and none if a second SIGTERM comes.
    options = ["--signals-to-handle=SIGINT,SIGHUP,SIGQUIT", *node_options()]
    signal.signal(signal.SIGTERM, _pass_on)
    logging.disable(logging.ERROR)
    try:
        torchrun([*options, *arguments])
    except SignalException:
        raise Interrupted from None
    except ChildFailedError as error:
        failures = [Failure(rank, failure.exitcode) for rank, failure in error.failures.items()]
        # Once one has failed, torchrun ends the others with SIGTERM. A rank that a signal killed set off the rest.
        if failures := [failure for failure in failures if failure.status != -signal.SIGTERM]:
            return min(failures, key=lambda failure: failure.status)
        raise Interrupted from None
    return None


def _pass_on(*_: object) -> None:
    if not (ranks := psutil.Process().children()):
        raise SignalException("stopped before the ranks began", signal.SIGTERM)
    for rank in ranks:
        with suppress(psutil.NoSuchProcess):
            rank.terminate()
