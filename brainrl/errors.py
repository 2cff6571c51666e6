"""The failures that callers are expected to handle."""

from dataclasses import replace

from brainrl.messages import Message, Private


class InputError(Exception):
    """The user's input cannot be used. Its text is one line that names the input, `about`, and the cause.

    A cause in plain text must name no file or patient: a `Message` can, in a `Private` field.
    """

    def __init__(self, cause: str | Message, about: object = None) -> None:
        message = cause if isinstance(cause, Message) else Message.of("{cause}", cause=cause)
        self.message = message if about is None else replace(message, about=Private(str(about)))
        super().__init__(str(self.message))

    @property
    def cause(self) -> str:
        """Without the input, and without any name."""
        return replace(self.message, about=None).public()


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""
