"""The failures that end a job with a message in place of a traceback."""


class UserError(Exception):
    """A fault that the user can mend. The message names its cause."""


class Interrupted(Exception):
    """The job was told to stop, has saved its work, and goes on when it is run again."""
