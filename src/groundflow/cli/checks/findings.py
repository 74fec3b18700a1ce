"""Prints each check's result as it comes, and counts the faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from groundflow.errors import UserError


@dataclass
class Findings:
    faults: int = 0
    subject: str = ""

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """A fault ends this subject's checks, but not the others'."""
        self.subject = subject
        try:
            yield
        except (UserError, OSError) as error:
            self.faults += 1
            self._say("FAULT", str(error))

    def ok(self, message: str) -> None:
        self._say("ok", message)

    def warn(self, message: str) -> None:
        self._say("note", message)

    def _say(self, level: str, message: str) -> None:
        print(f"{level:6} {self.subject}: " + message.replace("\n", "\n" + " " * 7), flush=True)
