"""A site's own rules on which series description is which sequence."""

import fnmatch
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.sequences import BRAIN_MASK, MASK, SEQUENCES
from brainrl.storage.inputs import check_is_file

IGNORE = "ignore"
_KEYS = (*SEQUENCES, MASK, BRAIN_MASK, IGNORE)


@dataclass(frozen=True)
class Rules:
    """Patterns by role, the preferred one first. In a pattern, `*` is any text, and the rest is literal."""

    patterns: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Rules":
        check_is_file(path, "a file of rules")
        try:
            stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(
                f'not TOML ({error}); write rules as t1ce = ["AX T1 POST"]', about=path
            ) from error
        patterns: dict[str, list[str]] = {}
        for key, value in stored.items():
            listed = value if isinstance(value, list) else [value]
            if key.lower() not in _KEYS:
                raise InputError(f"{key} is none of {', '.join(_KEYS)}", about=path)
            if not all(isinstance(one, str) and one.strip() for one in listed):
                raise InputError(f"{key} needs series descriptions in quotes", about=path)
            patterns.setdefault(key.lower(), []).extend(listed)
        return cls(patterns)

    def ranks(self, text: str) -> dict[str, int]:
        """For each role that claims `text`, the position of its first pattern that does."""
        found = {
            role: next((rank for rank, one in enumerate(listed) if matches(one, text)), None)
            for role, listed in self.patterns.items()
        }
        return {role: rank for role, rank in found.items() if rank is not None}


def matches(pattern: str, text: str) -> bool:
    """Letter case and runs of spaces do not count."""
    pattern, text = (" ".join(one.casefold().split()) for one in (pattern, text))
    return fnmatch.fnmatchcase(text, re.sub(r"([?[])", r"[\1]", pattern))
