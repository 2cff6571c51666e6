"""The failure gallery: equal samples of each kind of answer, each as a picture and as a Slicer scene."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.evaluate.examples import KINDS, Example
from brainrl.imaging.datasets import LabelledCase
from brainrl.report.gallery_entry import rendered

PER_KIND = 4
PROTOCOL = (
    f"A random sample of up to {PER_KIND} of each kind, spread over the cases. Answers for whole scans come "
    "first, and single slices fill up. Low overlap is an IoU under 0.5; a large center error is over 5 mm, "
    "at an IoU of 0.5 or more."
)


@dataclass(frozen=True, eq=False)
class _Entry:
    priority: tuple[bool, int, float]
    described: dict[str, Any]
    files: dict[str, bytes]


class Gallery:
    """Keeps only the sample, in memory, however many cases it is shown."""

    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        self._entries: dict[str, list[_Entry]] = {kind: [] for kind in KINDS}
        self._counts: Counter[tuple[str, bool]] = Counter()

    def add(self, case: LabelledCase, examples: Iterable[Example], mask: np.ndarray | None = None) -> None:
        """`mask` is the outline that was drawn, if any, on the study's grid."""
        listed, seen, offered = list(examples), Counter[tuple[str, bool]](), []
        for number in self._rng.permutation(len(listed)):
            example = listed[number]
            key = example.kind, example.on_slice
            offered.append(((example.on_slice, seen[key], self._rng.random()), example))
            seen[key] += 1
        self._counts += seen
        for priority, example in sorted(offered, key=lambda one: one[0]):
            kept = self._entries[example.kind]
            if len(kept) < PER_KIND or priority < kept[-1].priority:
                kept.append(_Entry(priority, *rendered(case, example, mask)))
                kept[:] = sorted(kept, key=lambda entry: entry.priority)[:PER_KIND]

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the files into `folder`, and return their description for `metrics.json`."""
        entries = []
        for kind, kept in self._entries.items():
            for number, entry in enumerate(kept, 1):
                names = {"picture": f"gallery-{kind}-{number}.png", "scene": f"gallery-{kind}-{number}.mrb"}
                for role, name in names.items():
                    (folder / name).write_bytes(entry.files[role])
                entries.append(entry.described | names)
        kinds = {
            kind: {
                "title": title,
                "in_scans": self._counts[kind, False],
                "on_slices": self._counts[kind, True],
            }
            for kind, title in KINDS.items()
        }
        return {"protocol": PROTOCOL, "kinds": kinds, "entries": entries}
