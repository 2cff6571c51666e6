"""Runs a localizer and its no-agent baseline under both protocols."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from brainrl.evaluate import autonomous, oracle
from brainrl.evaluate.autonomous import ScanScore
from brainrl.evaluate.oracle import EpisodeScore, SliceSearch
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import as_slices, bounds_size
from brainrl.imaging.labels import SPECK_MM3, Component, components
from brainrl.localize.candidates import TooManyCandidates
from brainrl.localize.environment import boxes_of
from brainrl.localize.localizer import LIKELY, Detection, Localizer, brain_slices
from brainrl.localize.views import PROBABILITY_OF_CODE, TUMOR_CODE, SearchImage

AGENT, BASELINE = "agent", "no_agent"


class Scored(NamedTuple):
    """A box, however unsure. `voxels` is the size of the evidence's region that gave it, if one did."""

    bounds: np.ndarray
    confidence: float
    voxels: int = 0


@dataclass(frozen=True, eq=False)
class ScanReference:
    """A patient's tumor mask on the prepared grid. With `boxes`, the mask fills these bounds."""

    patient: str
    mask: np.ndarray
    boxes: list[np.ndarray] | None = None

    @classmethod
    def of(cls, patient: str, case: LabelledCase) -> "ScanReference":
        boxes = None if case.boxes is None else [case.study.grid.bounds_of(box) for box in case.boxes]
        return cls(patient, case.labels > 0, boxes)

    @cached_property
    def regions(self) -> list[Component]:
        return components(self.mask)

    @cached_property
    def lesions(self) -> list[Component]:
        return [region for region in self.regions if region.voxels >= SPECK_MM3]

    @cached_property
    def diameters_mm(self) -> np.ndarray:
        """At each lesion's voxels, its largest in-plane extent. Zero elsewhere, and on specks."""
        diameters = np.zeros(self.mask.shape, np.uint16)
        for lesion in self.lesions:
            diameters[as_slices(lesion.bounds)][lesion.mask] = bounds_size(lesion.bounds)[:2].max()
        return diameters

    def score(self, findings: list[np.ndarray]) -> ScanScore:
        if self.boxes is not None:
            # Boxes that touch stay two lesions, though their filled mask is one region.
            lesions = sorted(self.boxes, key=lambda bounds: -bounds_size(bounds).prod())
            return ScanScore.of(self.patient, findings, lesions, [])
        bounds = [region.bounds for region in self.regions]
        return ScanScore.of(self.patient, findings, bounds[: len(self.lesions)], bounds[len(self.lesions) :])

    def score_slices(self, searches: list[SliceSearch]) -> list[EpisodeScore]:
        return [
            score
            for one in searches
            for score in oracle.score_slice(
                self.patient, one, self.diameters_mm[:, :, one.index], bool(self.mask[:, :, one.index].any())
            )
        ]


def detections_in(localizer: Localizer, image: SearchImage, sequences: tuple[str, ...]) -> list[Detection]:
    """A scan that the search refuses counts as one in which it found nothing."""
    try:
        return localizer.find(image, sequences)
    except TooManyCandidates:
        return []


def scan_findings(
    localizer: Localizer, image: SearchImage, sequences: tuple[str, ...]
) -> dict[str, list[np.ndarray]]:
    return reported(scored_findings(detections_in(localizer, image, sequences), image))


def scored_findings(detections: list[Detection], image: SearchImage) -> dict[str, list[Scored]]:
    """Each method's boxes. The baseline's enclose the regions of the evidence map's mask, largest first."""
    found = {AGENT: [Scored(one.bounds, one.confidence) for one in detections]}
    if image.evidence is not None:
        regions = components(image.evidence >= TUMOR_CODE, SPECK_MM3)
        found[BASELINE] = [Scored(one.bounds, _sureness(image.evidence, one), one.voxels) for one in regions]
    return found


def reported(found: dict[str, list[Scored]]) -> dict[str, list[np.ndarray]]:
    return {
        method: [one.bounds for one in scored if one.confidence >= LIKELY] for method, scored in found.items()
    }


def slice_searches(
    localizer: Localizer, image: SearchImage, sequences: tuple[str, ...], slices: list[int] | None = None
) -> dict[str, list[SliceSearch]]:
    slices = brain_slices(image) if slices is None else sorted(set(slices) & set(brain_slices(image)))
    searches = {
        AGENT: [
            SliceSearch(one.episode.slice_index, boxes_of(one.episode.states), one.confidence)
            for one in localizer.search_slices(image, sequences, slices)
        ]
    }
    if image.evidence is not None:
        searches[BASELINE] = [largest_region(image.evidence[:, :, index], index) for index in slices]
    return searches


def largest_region(evidence: np.ndarray, index: int) -> SliceSearch:
    regions = components(evidence >= TUMOR_CODE)
    if not regions:
        return SliceSearch(index, np.empty((0, 2, 2), int), 0.0)
    return SliceSearch(index, regions[0].bounds[None], _sureness(evidence, regions[0]))


def _sureness(evidence: np.ndarray, region: Component) -> float:
    """The baseline's confidence: its region's mean probability, which is never under 0.5."""
    return float(PROBABILITY_OF_CODE[evidence[as_slices(region.bounds)][region.mask]].mean())


@dataclass
class Tally:
    """Scores by method, gathered one scan at a time."""

    scans: defaultdict[str, list[ScanScore]] = field(default_factory=lambda: defaultdict(list))
    episodes: defaultdict[str, list[EpisodeScore]] = field(default_factory=lambda: defaultdict(list))

    def add_scan(self, reference: ScanReference, findings: dict[str, list[np.ndarray]]) -> None:
        for method, boxes in findings.items():
            self.scans[method].append(reference.score(boxes))

    def add_slices(
        self, reference: ScanReference, searches: dict[str, list[SliceSearch]]
    ) -> dict[str, list[EpisodeScore]]:
        added = {method: reference.score_slices(of_method) for method, of_method in searches.items()}
        for method, episodes in added.items():
            self.episodes[method] += episodes
        return added

    def autonomous(self) -> dict[str, Any]:
        figures = {method: autonomous.summarize(scans) for method, scans in self.scans.items()}
        return {"protocol": autonomous.PROTOCOL, **figures}

    def oracle_conditioned(self) -> dict[str, Any]:
        figures = {method: oracle.summarize(episodes) for method, episodes in self.episodes.items()}
        return {"protocol": oracle.PROTOCOL, **figures}
