"""What confidence is worth: FROC curves, and how often findings of each confidence are right."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from brainrl.evaluate.autonomous import MATCH_IOU
from brainrl.evaluate.intervals import Estimate, interval, mean, patient_weights, proportion
from brainrl.evaluate.localization import BASELINE, ScanReference, Scored
from brainrl.evaluate.oracle import EpisodeScore

FALSE_PER_SCAN = (0.125, 0.25, 0.5, 1, 2, 4, 8)
BY_SIZE = "no_agent_by_size"
_BINS = 5
FROC_PROTOCOL = (
    "The autonomous protocol, at every threshold of confidence. The baseline's confidence is its region's "
    f"mean probability; `{BY_SIZE}` ranks the same regions by volume. `mean_recall` is the mean over 1/8, "
    "1/4, 1/2, 1, 2, 4 and 8 false findings per scan."
)
CALIBRATION_PROTOCOL = (
    f"Boxes of every confidence, in {_BINS} equal bins. A `findings` box is right if it claims a lesion; a "
    f"`slices` box if it overlaps a lesion's region on its slice at IoU >= {MATCH_IOU}."
)


class Claim(NamedTuple):
    patient: str
    confidence: float
    is_right: bool


class ConfidenceCurves:
    def __init__(self) -> None:
        self.claims: defaultdict[str, list[Claim]] = defaultdict(list)
        self.scans: list[tuple[str, int]] = []

    def add_scan(self, reference: ScanReference, found: dict[str, list[Scored]]) -> None:
        ranked = {
            method: [(one.confidence, one.bounds) for one in scored] for method, scored in found.items()
        }
        if BASELINE in found:
            ranked[BY_SIZE] = [(one.voxels, one.bounds) for one in found[BASELINE]]
        for method, boxes in ranked.items():
            boxes.sort(key=lambda one: -one[0])
            verdicts = reference.score([bounds for _, bounds in boxes]).verdicts
            self.claims[method] += [
                Claim(reference.patient, confidence, verdict == "true")
                for (confidence, _), verdict in zip(boxes, verdicts, strict=True)
                if verdict != "ignored"
            ]
        self.scans.append((reference.patient, len(reference.score([]).lesions)))

    def figures(self, episodes: dict[str, list[EpisodeScore]]) -> dict[str, Any]:
        return {
            "froc": {"protocol": FROC_PROTOCOL}
            | {method: froc(one, self.scans) for method, one in self.claims.items()},
            "calibration": {
                "protocol": CALIBRATION_PROTOCOL,
                "findings": {
                    method: calibration(one) for method, one in self.claims.items() if method != BY_SIZE
                },
                "slices": {method: calibration(_slice_claims(one)) for method, one in episodes.items()},
            },
        }


def _slice_claims(episodes: Sequence[EpisodeScore]) -> list[Claim]:
    """A slice with several regions has an episode for each, but only one box."""
    best = {one.search: one for one in sorted(episodes, key=lambda one: one.iou) if len(one.search.boxes)}
    return [Claim(one.patient, one.search.confidence, one.iou >= MATCH_IOU) for one in best.values()]


def froc(claims: Sequence[Claim], scans: Sequence[tuple[str, int]]) -> dict[str, Any]:
    """`scans` holds each scan's patient and number of lesions. A point is a threshold, the highest first."""
    counts = np.array([count for _, count in scans])
    if not counts.any():
        return {"points": [], "mean_recall": Estimate(value=None, ci95=None, n=0)}
    ranked = sorted(claims, key=lambda claim: -claim.confidence)
    weights = patient_weights([patient for patient, *_ in (*scans, *ranked)])
    weights = weights[weights[:, : len(scans)] @ counts > 0]
    of_scans, of_claims = np.hsplit(weights, [len(scans)])
    is_right = np.array([claim.is_right for claim in ranked], bool)
    # No threshold parts claims of equal confidence.
    ends = np.flatnonzero(np.diff([*(claim.confidence for claim in ranked), -np.inf]))
    recall = (of_claims * is_right).cumsum(axis=1)[:, ends] / (of_scans @ counts)[:, None]
    false = (of_claims * ~is_right).cumsum(axis=1)[:, ends] / of_scans.sum(axis=1, keepdims=True)
    means = np.mean([recall.max(axis=1, where=false <= rate, initial=0) for rate in FALSE_PER_SCAN], axis=0)
    return {
        "points": [
            {
                "threshold": round(ranked[end].confidence, 4),
                "false_per_scan": round(x, 4),
                "recall": round(y, 4),
            }
            for end, x, y in zip(ends, false[0].tolist(), recall[0].tolist(), strict=True)
        ],
        "mean_recall": Estimate(
            value=round(float(means[0]), 4),
            ci95=interval(means[1:]) if len(dict(scans)) > 1 else None,
            n=int(counts.sum()),
        ),
    }


def calibration(claims: Sequence[Claim]) -> dict[str, Any]:
    """`error` is the mean gap between a bin's confidence and its share of right claims, weighted by size."""
    confidences, is_right = (np.array([claim[field] for claim in claims], float) for field in (1, 2))
    numbers = np.minimum(confidences * _BINS, _BINS - 1).astype(int)
    gaps = np.bincount(numbers, confidences - is_right)
    return {
        "bins": [
            {
                "confidence": round(float(confidences[numbers == n].mean()), 4),
                "right": proportion(is_right[numbers == n]),
            }
            for n in np.unique(numbers)
        ],
        "error": round(float(np.abs(gaps).sum()) / len(claims), 4) if claims else None,
        "brier": mean(np.square(confidences - is_right), [claim.patient for claim in claims]),
    }
