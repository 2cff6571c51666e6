"""Text for people, kept in parts, so that it can be shown without names or with another interface's words."""

import string
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Private:
    """What may name a patient, such as a path. `stand_in` takes its place in text that is handed on."""

    text: str
    stand_in: str = "a file"


@dataclass(frozen=True)
class Message:
    """`code` is a fixed template, such as `"{file} needs {--age}"`, and never holds the user's text.

    A field is a number, public text, `Private` text or another message. `{--name}` stands for an option.
    `about` is the input that the message starts with.
    """

    code: str
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)
    about: Private | None = None

    @classmethod
    def of(cls, code: str, /, **fields: Any) -> "Message":
        return cls(code, fields)

    @classmethod
    def option(cls, name: str) -> "Message":
        return cls(f"{{--{name}}}")

    @classmethod
    def joined(cls, separator: str, parts: Iterable[Any]) -> "Message":
        fields = {f"part{number}": part for number, part in enumerate(parts)}
        return cls(separator.join(f"{{{name}}}" for name in fields), fields)

    def __str__(self) -> str:
        """With every name, for the user who gave the input."""
        return self.text()

    def text(
        self,
        option: Callable[[str], str] = "--{}".format,
        private: Callable[[Private], str] = lambda one: one.text,
    ) -> str:
        """`option` words an option by its name, and `private` a private field."""
        parts = [f"{about}: "] if self.about and (about := private(self.about)) else []
        for literal, name, form, _ in string.Formatter().parse(self.code):
            value = "" if name is None else option(name[2:]) if name.startswith("--") else self.fields[name]
            if isinstance(value, Message | Private):
                value = value.text(option, private) if isinstance(value, Message) else private(value)
            parts += [literal, format(value, form or "")]
        return "".join(parts)

    def with_private(self, change: Callable[[str], str]) -> "Message":
        """With each private text put through `change`."""

        def changed(value: Any) -> Any:
            if isinstance(value, Private):
                return replace(value, text=change(value.text))
            return value.with_private(change) if isinstance(value, Message) else value

        return Message(
            self.code, {name: changed(one) for name, one in self.fields.items()}, changed(self.about)
        )

    def public(
        self, known: Mapping[str, str] | None = None, option: Callable[[str], str] = "--{}".format
    ) -> str:
        """For a file or a page. A private text becomes its value in `known`, or else its stand-in."""
        return self.text(option, lambda one: (known or {}).get(one.text, one.stand_in))
