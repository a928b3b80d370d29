"""Errors that the user must correct, which are shown as one line and never as a traceback."""


class UsageError(Exception):
    """Wrong usage, or an input that cannot be opened."""


class DamagedRecordingError(UsageError):
    """A recording that cannot be read back whole."""


class UnsafeStateError(Exception):
    """The state directory is missing its protection against other users."""


class MalformedError(Exception):
    """A file of a known kind that cannot be read to its end. The message names the cause."""


class LimitError(Exception):
    """An input exceeds a limit. The message follows the input's name, and names the limit."""
