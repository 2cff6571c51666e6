"""The failures that callers are expected to handle."""


class InputError(Exception):
    """The user's input cannot be used. The message is one line that names the input and the cause."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""
