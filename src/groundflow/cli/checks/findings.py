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
            self._fault(str(error))
        except Exception as error:  # A damaged file can fail in any way within the library that reads it.
            self._fault(f"{type(error).__name__}: {error}")

    def ok(self, message: str) -> None:
        self._say("ok", message)

    def warn(self, message: str) -> None:
        self._say("note", message)

    def _fault(self, message: str) -> None:
        self.faults += 1
        self._say("FAULT", message)

    def _say(self, level: str, message: str) -> None:
        print(f"{level:6} {self.subject}: " + message.replace("\n", "\n" + " " * 7), flush=True)
