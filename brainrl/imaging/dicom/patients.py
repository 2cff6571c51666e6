"""Whose images these are, and how to keep their name out of what BrainRL writes."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from brainrl.imaging.formats.addresses import hidden_name

_PLACEHOLDER = re.compile(r"anon[a-z]*|unknown|none|removed|patient|noname|0+|")
_NO_NAMES = {"anon", "anonymous", "anonymized", "unknown", "patient", "subject", "case", "test", "phantom"}
_MIN_TELLING_ID = 5  # Characters. A shorter one may be part of any text.


@dataclass(frozen=True, repr=False)
class Patient:
    """It has no `repr`, so that no traceback or log shows it."""

    id: str = ""
    name: str = ""
    birth_date: str = ""

    @property
    def key(self) -> str:
        """The same for all of a person's visits. Empty if the tags were wiped."""
        known = (text.casefold().strip("^") for text in (self.id, self.name))
        return next((text for text in known if not _PLACEHOLDER.fullmatch(text)), "")

    def differs_from(self, other: "Patient") -> bool:
        """A tag that only one of them has proves nothing, and a name may come with or without initials."""
        pairs = [(self.id, other.id), (self.birth_date, other.birth_date)]
        if any(ours and theirs and ours.casefold() != theirs.casefold() for ours, theirs in pairs):
            return True
        ours, theirs = set(_words(self.name)), set(_words(other.name))
        return not (ours <= theirs or theirs <= ours)

    def is_identified_in(self, text: str) -> bool:
        return self.is_named_in(text) or (len(self.id) >= _MIN_TELLING_ID and self.id in text)

    def is_named_in(self, text: str) -> bool:
        """Whether `text` holds a part of the name. A code, such as UPENN-GBM-00001, is not a name."""
        parts = self.name.strip("^ ")
        if re.search(r"\d", parts) and (parts == self.id or not re.search(r"[\s^,]", parts)):
            return False
        words, ours = _words(text), [word for word in _words(self.name) if word.isalpha()]
        telling = [word for word in (*ours, "".join(ours)) if word not in _NO_NAMES]
        return any(
            word in ("".join(words) if len(word) > 3 or not word.isascii() else words)
            for word in telling
            if len(word) > 1 or not word.isascii()
        )


def hidden(path: Path, people: Collection[Patient]) -> Path:
    """With a digest for each part that holds a name. `revealed` finds the real path again."""
    named = {part for part in path.parts for person in people if person.is_named_in(part)}
    return Path(*(hidden_name(part) if part in named else part for part in path.parts))


def _words(text: str) -> list[str]:
    """Folders spell a name without its accents, and in any letter case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    plain = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[aou])e", "", plain.casefold()))
