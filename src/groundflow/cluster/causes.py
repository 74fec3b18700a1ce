"""How the cause of a failure gets from any of a job's processes, on any node, to the user's terminal."""

import errno
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from groundflow.errors import Interrupted, UserError

FAILED = 70
"""The exit status of a process that has given its cause."""


class Kind(IntEnum):
    """One failure sets off others, in the other ranks. The lowest is the likeliest to have come first."""

    USER = 0
    KILLED = 1
    CRASH = 2
    INTERRUPTED = 3


class Cause(NamedTuple):
    kind: Kind
    message: str


DISK_FULL = Cause(Kind.USER, "The disk is full. Free some space (see `groundflow gc`) and run the workflow again.")
STOPPED = Cause(Kind.INTERRUPTED, "It was told to stop. Run the workflow again to resume it.")


class Causes:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.path = log.with_suffix(".causes")

    def clear(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.path.unlink(missing_ok=True)

    def add(self, cause: Cause, details: str = "") -> None:
        try:
            with self.log.open("a") as log, self.path.open("a") as causes:
                causes.write(json.dumps(cause) + "\n")
                log.write(f"\n{details}{cause.message}\n")
        except OSError:  # A full disk.
            print(cause.message, file=sys.stderr)

    def first(self) -> Cause | None:
        with suppress(FileNotFoundError, ValueError):
            causes = [Cause(*json.loads(line)) for line in self.path.read_text().splitlines()]
            # A crash has the other ranks stopped, and a stopped rank has the others crash: there, order decides.
            return min(causes, key=lambda cause: min(cause.kind, Kind.CRASH))
        return None

    @contextmanager
    def recorded(
        self, *, exit_when_stopped: int = FAILED, when_stopped: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """Whatever ends this process leaves a cause, and a traceback goes only to the log."""
        process = os.getpid()

        def stop(number: int, _: object) -> None:
            # Not by an exception, which a stage might take for a bad image.
            if os.getpid() == process:
                self.add(STOPPED)
                when_stopped()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        signal.signal(signal.SIGTERM, stop)
        try:
            yield
        except (Interrupted, KeyboardInterrupt):
            self.add(STOPPED)
            when_stopped()
            sys.exit(exit_when_stopped)
        except UserError as error:
            self.add(Cause(Kind.USER, str(error)))
            sys.exit(FAILED)
        except Exception as error:
            self.add(_explain(error), traceback.format_exc())
            sys.exit(FAILED)


def _explain(error: Exception) -> Cause:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DISK_FULL
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return Cause(Kind.USER, "It ran out of memory. Lower `max_pixels`, or ask for more under `resources`.")
    return Cause(Kind.CRASH, f"{type(error).__name__}: {error}")
