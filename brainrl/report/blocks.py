"""The parts of a report. They hold plain text, until the template makes HTML of it, or `as_text` Markdown."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from brainrl.imaging.labels import PART_TITLES

_ESTIMATE = {"value", "ci95", "n"}
_FIGURE_TITLES = {
    "auc": "AUC",
    "brier": "Brier score",
    "concordance_index": "Concordance",
    "iou": "IoU",
    "center_error_mm": "Center error, mm",
}
_MARKS = {"h1": "# ", "h3": "## ", "warning": "Warning: "}


class UserText(str):
    """From the user's own file. It must not become markup."""


@dataclass(frozen=True)
class Text:
    """`style` is h1, h2, h3, lead, warning, note or plain."""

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
    """On a page, one with a `summary` is folded away under it."""

    heading: Sequence[str]
    rows: Sequence[Sequence[Any]]
    summary: str = ""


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


Block = Text | TableBlock | Picture | Chart | list[Picture]
"""A list of pictures stands side by side."""


@dataclass(frozen=True)
class Page:
    kind: str
    scope: str
    blocks: list[Block]


def section(title: str, blocks: Iterable[Block]) -> list[Block]:
    """Nothing, if there is nothing under the title."""
    return [Text(title, "h2"), *filled] if (filled := list(blocks)) else []


def grid(
    corner: str, titles: Mapping[str, str], rows: Mapping[str, Mapping[str, Any]], summary: str = ""
) -> TableBlock:
    """A table of named rows, with a column for each key of `titles`."""
    cells = [[name, *(row.get(key, "") for key in titles)] for name, row in rows.items()]
    return TableBlock([corner, *titles.values()], cells, summary)


def picture(folder: Path, name: str, caption: str, link: Link | None = None) -> list[Picture]:
    """Nothing, if the file is gone."""
    path = folder / Path(name).name
    if path.suffix != ".png" or not path.is_file():
        return []
    return [Picture(base64.b64encode(path.read_bytes()).decode(), caption, link)]


def warnings(texts: Iterable[str]) -> list[Text]:
    return [Text(text, "warning") for text in texts]


def model_cards(cards: Mapping[str, Any]) -> list[Block]:
    """What the result itself says of its models: the installed ones may have changed since."""
    blocks: list[Block] = []
    for role, card in cards.items():
        facts = [(label(key), value) for key, value in card.items() if key not in ("name", "figures")]
        blocks += [Text(f"{label(role)}: {card['name']}", "h3"), TableBlock((), facts)]
        if figures := [row for row in flattened(card.get("figures", {})) if row[1]]:
            blocks.append(TableBlock((), figures, "Measured figures"))
    return section("Models", blocks)


def label(key: str) -> str:
    words = _words(key)
    return words[:1].upper() + words[1:]


def figure_title(key: str) -> str:
    return _FIGURE_TITLES.get(key) or label(key)


def _words(key: str) -> str:
    return key.replace("necrosis", PART_TITLES["necrosis"]).replace("_", " ")


def flattened(content: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    """A row for each figure, named by the keys that lead to it. Curves and other long lists are left out."""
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


def estimate_text(estimate: Mapping[str, Any] | None, form: str = ".3f", counted: bool = True) -> str:
    """The value, with its 95% interval and its count in brackets."""
    if not estimate or estimate["value"] is None:
        return ""
    interval = " to ".join(format(end, form) for end in estimate["ci95"] or ())
    notes = ", ".join(filter(None, [interval, f"n={estimate['n']}" if counted else ""]))
    return f"{estimate['value']:{form}}" + f" ({notes})" * bool(notes)


def _figure_text(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def as_text(blocks: Iterable[Text | TableBlock]) -> str:
    """Markdown, which also reads well in a terminal."""
    return "\n\n".join(
        _MARKS.get(one.style, "") + _escaped(one.text) if isinstance(one, Text) else _table_text(one)
        for one in blocks
    )


def _table_text(table: TableBlock) -> str:
    rows = [[*map(_escaped, row)] for row in (table.heading, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _escaped(text: str) -> str:
    return (
        re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", " ".join(text.split())) if isinstance(text, UserText) else text
    )
