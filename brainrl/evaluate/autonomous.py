"""The autonomous protocol: whole scans, searched with no help from the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from brainrl.evaluate.intervals import mean, proportion
from brainrl.imaging.geometry import bounds_iou, bounds_size, center_distance
from brainrl.localize.rewards import MATCH_IOU, match

SIZE_CLASSES = {"up to 10 mm": (0, 10), "10 to 30 mm": (10, 30), "over 30 mm": (30, np.inf)}
PROTOCOL = (
    "Autonomous: whole scans, no reference given. Findings claim lesions one to one, most confident first, "
    f"at 3D IoU >= {MATCH_IOU}. Duplicates are false. Reference specks under 30 mm3 are ignored."
)


def size_class(diameter_mm: float) -> str:
    return next(name for name, (low, high) in SIZE_CLASSES.items() if low < diameter_mm <= high)


@dataclass(frozen=True, eq=False)
class ScanScore:
    """Bounds on a 1 mm grid: `findings` most confident first, `lesions` largest first."""

    patient: str
    findings: list[np.ndarray]
    lesions: list[np.ndarray]
    specks: list[np.ndarray]
    top_on_tumor: bool

    @classmethod
    def of(
        cls, patient: str, findings: list[np.ndarray], lesions: list[np.ndarray], specks: list[np.ndarray]
    ) -> "ScanScore":
        center = findings[0].mean(axis=0) if findings else None
        on_tumor = center is not None and any(
            ((low <= center) & (center <= high)).all() for low, high in lesions
        )
        return cls(patient, findings, lesions, specks, on_tumor)

    @cached_property
    def matches(self) -> list[int | None]:
        return match(self.findings, self.lesions)

    @cached_property
    def verdicts(self) -> list[str]:
        """Per finding: `true`, `false`, or `ignored` if it marks a speck."""
        return [
            "true"
            if lesion is not None
            else "false"
            if match([finding], self.specks) == [None]
            else "ignored"
            for finding, lesion in zip(self.findings, self.matches, strict=True)
        ]

    def finding_of(self, lesion: int) -> np.ndarray | None:
        return self.findings[self.matches.index(lesion)] if lesion in self.matches else None

    def iou(self, lesion: int) -> float:
        """Zero for a lesion that was missed."""
        finding = self.finding_of(lesion)
        return 0.0 if finding is None else float(bounds_iou(finding, self.lesions[lesion]))


def summarize(scans: Sequence[ScanScore]) -> dict[str, Any]:
    with_tumor = [scan for scan in scans if scan.lesions]
    lesions = [(scan, index) for scan in scans for index in range(len(scan.lesions))]
    verdicts = [verdict for scan in scans for verdict in scan.verdicts]
    return {
        "counts": {
            "scans": len(scans),
            "lesions": len(lesions),
            "true": verdicts.count("true"),
            "false": verdicts.count("false"),
            "missed": len(lesions) - verdicts.count("true"),
        },
        "largest_lesion_iou_at_least_half": proportion([scan.iou(0) >= 0.5 for scan in with_tumor]),
        "largest_lesion_iou": mean(
            [scan.iou(0) for scan in with_tumor], [scan.patient for scan in with_tumor]
        ),
        "top_finding_on_tumor": proportion([scan.top_on_tumor for scan in with_tumor]),
        "false_findings_per_scan": mean(
            [s.verdicts.count("false") for s in scans], [s.patient for s in scans]
        ),
        "tumor_free_scans_with_no_finding": proportion([not s.findings for s in scans if not s.lesions]),
        "precision": proportion([verdict == "true" for verdict in verdicts if verdict != "ignored"]),
        **summarize_lesions(lesions),
        "by_size": {
            name: summarize_lesions(
                [
                    (s, index)
                    for s, index in lesions
                    if size_class(bounds_size(s.lesions[index]).max()) == name
                ]
            )
            for name in SIZE_CLASSES
        },
    }


def summarize_lesions(lesions: Sequence[tuple[ScanScore, int]]) -> dict[str, Any]:
    pairs = [(scan, index, scan.finding_of(index)) for scan, index in lesions]
    found = [(scan, index, finding) for scan, index, finding in pairs if finding is not None]
    patients = [scan.patient for scan, _, _ in found]
    return {
        "recall": proportion([finding is not None for _, _, finding in pairs]),
        "iou_of_found": mean([scan.iou(index) for scan, index, _ in found], patients),
        "center_error_mm": mean(
            [center_distance(box, scan.lesions[index]) for scan, index, box in found], patients
        ),
    }
