"""Locks that need nothing of the file system: some clusters' have no flock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

# A holder renews its lock several times in this span. A lock that is not renewed belongs to a process that died.
LEASE_SECONDS = 45


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold `<path>.lease`. Without `wait`, may raise filelock's Timeout."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lease = SoftFileLease(_lease_file(path), lease_duration=LEASE_SECONDS, heartbeat_interval=5)
    with lease.acquire(blocking=wait, poll_interval=0.5):
        yield


def is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError):
        if time.time() - _lease_file(path).stat().st_mtime < LEASE_SECONDS:
            with suppress(Timeout), locked(path, wait=False):
                return False
            return True
    return False


def _lease_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.lease")
