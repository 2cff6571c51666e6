"""The paper's oracle-conditioned protocol: the reference picks the axial slices and the targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrl.evaluate.autonomous import SIZE_CLASSES, size_class
from brainrl.evaluate.intervals import mean, proportion
from brainrl.imaging.geometry import as_slices, bounds_iou, center_distance
from brainrl.imaging.labels import components
from brainrl.localize.rewards import PAPER_REWARD, SUCCESS_IOU, is_success, trajectory_rewards

CONFIDENT = 0.5
DOMINANT_PIXELS, DOMINANT_SHARE = 9, 0.9
PROTOCOL = (
    "Oracle-conditioned: the reference picks the slices, so this measures refinement and not detection. "
    "One episode per region of a 26-connected lesion on an axial slice, and one per lesion-free brain "
    "slice, each from the whole brain. Success is IoU >= 0.5 and center error <= 5 mm. Reward is the "
    "paper's five-term sum."
)


@dataclass(frozen=True, eq=False)
class SliceSearch:
    """`boxes` is [step, 2, 2], ending on the answer. The no-agent baseline may have none."""

    index: int
    boxes: np.ndarray
    confidence: float


@dataclass(frozen=True, eq=False)
class EpisodeScore:
    """A background episode has no `target`. A `dominant` one's target is nearly all of its slice's lesion."""

    patient: str
    search: SliceSearch
    target: np.ndarray | None = None
    dominant: bool = False
    lesion_mm: float = 0.0
    iou: float = 0.0
    center_error_mm: float | None = None
    success: bool = False
    reward: float | None = None

    @property
    def false_positive(self) -> bool:
        return self.target is None and self.search.confidence > CONFIDENT


def score_slice(
    patient: str, search: SliceSearch, diameters_mm: np.ndarray, labelled: bool
) -> list[EpisodeScore]:
    """`diameters_mm` marks the slice's lesions by size. A slice `labelled` with specks alone is left out."""
    if not labelled:
        return [EpisodeScore(patient, search)]
    scores, lesions = [], diameters_mm > 0
    for region in components(lesions):
        target = region.bounds
        dominant = region.voxels >= DOMINANT_PIXELS and region.voxels > DOMINANT_SHARE * int(lesions.sum())
        about = patient, search, target, dominant, float(diameters_mm[as_slices(target)][region.mask][0])
        if len(search.boxes) == 0:
            scores.append(EpisodeScore(*about))
            continue
        box = search.boxes[-1]
        reward = trajectory_rewards(PAPER_REWARD, search.boxes, target, lesions.shape).sum()
        fit = (
            float(bounds_iou(box, target)),
            float(center_distance(box, target)),
            bool(is_success(box, target)),
        )
        scores.append(EpisodeScore(*about, *fit, float(reward)))
    return scores


def summarize(episodes: Sequence[EpisodeScore]) -> dict[str, Any]:
    """The paper's metrics over every lesion episode, and over those with one dominant region."""
    background = [episode for episode in episodes if episode.target is None]
    positive = [episode for episode in episodes if episode.target is not None]
    return {
        "all_regions": _metrics(positive, background),
        "dominant_regions": _metrics([episode for episode in positive if episode.dominant], background),
    }


def _metrics(positive: list[EpisodeScore], background: list[EpisodeScore]) -> dict[str, Any]:
    true, false = sum(one.success for one in positive), sum(one.false_positive for one in background)
    missed, rejected = len(positive) - true, len(background) - false
    correct = [one.success for one in positive] + [not one.false_positive for one in background]
    claims = [one for one in positive + background if one.success or one.false_positive]
    return {
        "counts": {"tp": true, "fn": missed, "fp": false, "tn": rejected},
        "accuracy": _share(correct, positive + background),
        "precision": _share([one.success for one in claims], claims),
        "recall": _share([one.success for one in positive], positive),
        "f1": round(2 * true / (2 * true + false + missed), 4) if true + false + missed else None,
        "ap50": _average_precision(positive, background),
        **summarize_fit(positive),
        "by_size": {
            name: summarize_fit([one for one in positive if size_class(one.lesion_mm) == name])
            for name in SIZE_CLASSES
        },
    }


def summarize_fit(positive: Sequence[EpisodeScore]) -> dict[str, Any]:
    boxed = [one for one in positive if len(one.search.boxes)]
    patients = [one.patient for one in boxed]
    return {
        "success_rate": _share([one.success for one in positive], positive),
        "iou": mean([one.iou for one in positive], [one.patient for one in positive]),
        "center_error_mm": mean([one.center_error_mm or 0 for one in boxed], patients),
        "reward": mean([one.reward or 0 for one in boxed], patients),
        "steps": mean([len(one.search.boxes) for one in boxed], patients),
    }


def _share(outcomes: list[bool], episodes: Sequence[EpisodeScore]) -> Any:
    """Slices of one patient are not independent, so patients are resampled, unless that shows no spread."""
    by_patient = mean(outcomes, [one.patient for one in episodes])
    return by_patient if by_patient["ci95"] and len(set(outcomes)) > 1 else proportion(outcomes)


def _average_precision(positive: list[EpisodeScore], background: list[EpisodeScore]) -> float | None:
    if not positive:
        return None
    ranked = sorted(background + positive, key=lambda one: -one.search.confidence)
    hits = np.array([one.iou >= SUCCESS_IOU for one in ranked])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    return round(float(interpolated[hits].sum() / len(positive)), 4)
