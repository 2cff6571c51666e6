"""The parts of a page. They hold plain text, which only the template turns into HTML."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from brainrl.imaging.labels import PART_TITLES

_ESTIMATE = {"value", "ci95", "n"}


@dataclass(frozen=True)
class Text:
    """`style` is h2, h3, lead, warning, note or plain."""

    text: str
    style: str = "plain"


@dataclass(frozen=True)
class Link:
    """To a file below the page's own folder or, `from_parent`, below the one above."""

    text: str
    parts: tuple[str, ...]
    from_parent: bool = False

    @property
    def href(self) -> str:
        start = ".." if self.from_parent else "."
        return "/".join([start, *(quote(part, safe="") for part in self.parts if part != "..")])


@dataclass(frozen=True)
class TableBlock:
    heading: Sequence[str]
    rows: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class Picture:
    data: str
    caption: str
    link: Link | None = None


@dataclass(frozen=True)
class Chart:
    """Lines from 0 to `top` mm over `steps` steps. Each is its name and its SVG points."""

    lines: dict[str, str]
    top: int
    steps: int


@dataclass(frozen=True)
class Group:
    """Side by side or, with a `title`, folded away."""

    blocks: Sequence["Block"]
    title: str = ""


Block = Text | TableBlock | Picture | Chart | Group


@dataclass(frozen=True)
class Page:
    kind: str
    scope: str
    blocks: list[Block] = field(default_factory=list)


def section(title: str, blocks: Iterable[Block]) -> list[Block]:
    """Nothing, if there is nothing under the title."""
    return [Text(title, "h2"), *filled] if (filled := list(blocks)) else []


def picture(folder: Path, name: str, caption: str, link: Link | None = None) -> list[Block]:
    """Nothing, if the file is gone."""
    path = folder / Path(name).name
    if path.suffix != ".png" or not path.is_file():
        return []
    return [Picture(base64.b64encode(path.read_bytes()).decode(), caption, link)]


def warnings(texts: Iterable[str]) -> list[Block]:
    return [Text(text, "warning") for text in texts]


def model_cards(content: Mapping[str, Any]) -> list[Block]:
    """What the result itself says of its models: the installed ones may have changed since."""
    cards = content.get("models") or ({"model": content["model"]} if "model" in content else {})
    blocks: list[Block] = []
    for role, card in cards.items():
        facts = [(label(key), value) for key, value in card.items() if key not in ("name", "figures")]
        blocks += [Text(f"{label(role)}: {card['name']}", "h3"), TableBlock((), facts)]
        if figures := [row for row in flattened(card.get("figures", {})) if row[1]]:
            blocks.append(Group([TableBlock((), figures)], "Measured figures"))
    return section("Models", blocks)


def label(key: str) -> str:
    words = _words(key)
    return words[:1].upper() + words[1:]


def _words(key: str) -> str:
    return key.replace("necrosis", PART_TITLES["necrosis"]).replace("_", " ")


def flattened(content: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """A row for each figure, named by the keys that lead to it. Curves and other long lists are left out."""
    from brainrl.report.figures import estimate_text

    for key, value in content.items():
        name = f"{above} / {_words(key)}" if above else label(key)
        if isinstance(value, dict) and value.keys() >= _ESTIMATE:
            yield name, estimate_text(value)
        elif isinstance(value, dict):
            yield from flattened(value, name)
        elif not isinstance(value, list):
            yield name, _figure_text(value)
        elif len(value) <= 4 and not any(isinstance(one, dict | list) for one in value):
            yield name, ", ".join(map(_figure_text, value))


def from_markdown(text: str) -> Iterator[Block]:
    """The headings, paragraphs and tables that BrainRL prints, so that a page shows the same figures."""
    for is_table, lines in groupby(text.splitlines(), lambda line: line.startswith("| ")):
        if is_table:
            heading, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in lines)
            yield TableBlock([*map(_unescaped, heading)], [[*map(_unescaped, row)] for row in rows])
            continue
        for line in (line for line in lines if line and not line.startswith(("# ", "!["))):
            if line.startswith("## "):
                yield Text(line[3:], "h3")
            elif not line.removeprefix("- ").startswith("Warning: "):
                yield Text(_unescaped(line))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text.strip())


def _figure_text(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
