"""A bar chart in Qt's rich text, which follows the theme's font and the screen's scale."""

import html
from collections.abc import Sequence
from typing import NamedTuple

PLAIN, STRONG, OPPOSED = "#8da9c4", "#e8590c", "#1c7ed6"


class Bar(NamedTuple):
    label: str
    start: float
    end: float
    text: str
    color: str = PLAIN


def barChart(bars: Sequence[Bar], span: tuple[float, float] | None = None) -> str:
    """Horizontal bars on one scale: `span`, or else just wide enough for all."""
    ends = [end for bar in bars for end in (bar.start, bar.end)] or [0.0]
    low, high = span or (min(ends), max(ends))
    body = "".join(f"<tr>{_cells(bar, low, (high - low) or 1.0)}</tr>" for bar in bars)
    return f'<table width="100%" cellspacing="1">{body}</table>'


def _cells(bar: Bar, low: float, length: float) -> str:
    first, last = sorted(round(100 * (end - low) / length) for end in (bar.start, bar.end))
    first = min(first, 99)
    last = max(last, first + 1)
    parts = ((first, ""), (last - first, f' bgcolor="{bar.color}"'), (100 - last, ""))
    strip = "".join(f'<td width="{width}%"{fill}></td>' for width, fill in parts if width > 0)
    return (
        f'<td align="right" style="white-space: pre">{html.escape(bar.label)} </td>'
        f'<td width="50%"><table width="100%" cellspacing="0"><tr>{strip}</tr></table></td>'
        f'<td align="right" style="white-space: pre"> {html.escape(bar.text)} </td>'
    )
