"""Ending a process that has imported torch."""

import atexit
import os
import sys
from contextlib import suppress
from typing import NoReturn


def leave(status: int, *, clean_up: bool = True) -> NoReturn:
    """Without Python's shutdown, which takes a second, and in which Triton prints a page about leaks."""
    if clean_up:
        atexit._run_exitfuncs()
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
