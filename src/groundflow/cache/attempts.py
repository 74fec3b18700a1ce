"""What a job's attempts leave beside its `.partial` folder, until it goes into the run record."""

import json
import os
import resource
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from groundflow.cache.files import write_atomically
from groundflow.cache.record import NOTES_VARIABLE, PROCESS_NOTES, note

HEARTBEAT_SECONDS = 20


class Attempts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.finished = self.folder / "finished"
        """Exists once the stage has returned, so that a kill after that costs no work."""
        self._notes = self.folder / "notes.jsonl"

    @contextmanager
    def timed(self, processes: int) -> Iterator[None]:
        """Time one attempt, as it goes, because a killed one gets no chance to say how long it took."""
        path, start, ended = self.folder / f"{time.time_ns()}.time", time.monotonic(), threading.Event()

        def write() -> None:
            with suppress(OSError):  # A full disk is for the stage to report.
                write_atomically(path, json.dumps([time.monotonic() - start, processes]).encode())

        def beat() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                write()

        write()
        os.environ[NOTES_VARIABLE] = str(self._notes.absolute())
        for name, value in PROCESS_NOTES.items():
            if value:
                note(name, value)
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            write()
        largest = max(resource.getrusage(whose).ru_maxrss for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        note("peak_memory_mb", largest // (2**20 if sys.platform == "darwin" else 2**10))

    def summary(self) -> dict[str, Any]:
        times = [json.loads(path.read_bytes()) for path in sorted(self.folder.glob("*.time"))]
        notes: dict[str, Any] = {}
        for line in self._notes.read_text().splitlines() if self._notes.exists() else []:
            with suppress(ValueError):  # Two nodes that append at once can garble a line.
                notes.update([json.loads(line)])
        # Asking for a GPU is not using one: the demo asks, and runs on a CPU too.
        gpus_each = int("gpu" in notes)
        return {
            "seconds": round(sum(seconds for seconds, _ in times), 2),
            "gpus": gpus_each * max((processes for _, processes in times), default=0),
            "gpu_seconds": round(gpus_each * sum(seconds * processes for seconds, processes in times), 2),
            "attempts": len(times),
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "notes": notes,
        }

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
