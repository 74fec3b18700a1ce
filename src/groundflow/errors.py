"""The failures that end a job with a message in place of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A fault that the user can mend. The message names its cause."""


class Interrupted(Exception):
    """The job was told to stop, has saved its work, and goes on when it is run again."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f"This needs the package {error.name}. Run `pip install 'groundflow[{extra}]'`.") from None


class Refused(UserError):
    """A result that would mean nothing. The refusal is stored in its place, and the rest of the run goes on."""
