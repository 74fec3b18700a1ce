"""Prints each check's result as it comes, and counts the faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from groundflow.errors import UserError


@dataclass
class Findings:
    faults: int = 0
    subject: str = ""
    yet_to_be_made: set[str] = field(default_factory=set)
    """Paths that are missing only because a user's rule has not run."""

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
        if pending := [path for path in self.yet_to_be_made if path in message]:
            return self.warn(f"not checked, as a rule of yours has yet to make {pending[0]}")
        self.faults += 1
        self._say("FAULT", message)

    def _say(self, level: str, message: str) -> None:
        print(f"{level:6} {self.subject}: " + message.replace("\n", "\n" + " " * 7), flush=True)
