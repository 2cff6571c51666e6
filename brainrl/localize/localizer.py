"""The search for lesions: evidence, candidates, a batch of agents, duplicate suppression and confidence."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from torch import nn

from brainrl.errors import InputError
from brainrl.imaging.geometry import PLANE_AXES, bounds_iou, bounds_overlap, bounds_size
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.localize.agent import Agent, Episode
from brainrl.localize.candidates import MAX_CANDIDATES, TooManyCandidates, find_candidates
from brainrl.localize.confidence import Calibration, box_features, softmax_confidence
from brainrl.localize.environment import initial_states
from brainrl.localize.settings import LocalizerSettings
from brainrl.localize.starts import fitted
from brainrl.localize.views import SearchImage
from brainrl.nets.evidence import EvidenceNet
from brainrl.nets.loading import load_network
from brainrl.storage.models import ModelCard, model_folder
from brainrl.targets.target import Target
from brainrl.targets.tumor import TUMOR

# Below this confidence, a box more likely marks nothing.
LIKELY = 0.5
DUPLICATE_IOU = 0.25
LEASH_IOU = 0.95
_LARGE_MM = 15
MIN_SLICE_BRAIN_MM2 = 100
_SLICE_SPACING_MM = 5


@dataclass(frozen=True, eq=False)
class Detection:
    """One agent's search on the prepared grid. `plane` is None in 3D."""

    episode: Episode
    confidence: float
    plane: str | None = None

    def in_volume(self, box: np.ndarray) -> np.ndarray:
        """One of the agent's boxes or windows as 3D bounds."""
        if self.plane is None:
            return box
        depth = self.episode.slice_index + np.array([[0], [1]])
        return np.hstack([box, depth])[:, np.argsort(PLANE_AXES[self.plane])]

    @property
    def bounds(self) -> np.ndarray:
        return self.in_volume(self.episode.box)


class Localizer(nn.Module):
    def __init__(self, settings: LocalizerSettings, target: Target = TUMOR) -> None:
        super().__init__()
        self.settings, self.target = settings, target
        self.evidence = (
            EvidenceNet(settings.evidence.widths, target.sequences, len(target.regions))
            if settings.evidence
            else None
        )
        self.volume_agent = Agent(settings.volume_agent) if settings.volume_agent else None
        self.slice_agent = Agent(settings.slice_agent)
        self.volume_calibration, self.slice_calibration = Calibration(), Calibration()

    def look(self, study: PreparedStudy) -> tuple[SearchImage, np.ndarray | None]:
        """What the agents will see, and the evidence network's [region, x, y, z] probabilities."""
        probabilities = self.evidence.probabilities(study.image, study.brain) if self.evidence else None
        whole = None if probabilities is None else probabilities[0]
        return SearchImage.of(study.image, study.brain, whole), probabilities

    def agent(self, plane: str | None) -> Agent:
        if plane:
            return self.slice_agent
        if self.volume_agent is None:
            raise InputError("this model searches single slices only: give a plane with the point or box")
        return self.volume_agent

    def find(
        self, image: SearchImage, sequences: tuple[str, ...], heaviest: int | None = None
    ) -> list[Detection]:
        """Every lesion worth a look, most confident first. Training tries only the `heaviest` candidates."""
        if image.evidence is None:
            slices = brain_slices(image)[::_SLICE_SPACING_MM]
            found = self.search_slices(image, sequences, slices)
            return _without_duplicates(sorted(found, key=lambda one: -one.confidence))
        seeds = [candidate.bounds for candidate in find_candidates(image.evidence)[:heaviest]]
        if len(seeds) > MAX_CANDIDATES:
            raise TooManyCandidates(
                f"{len(seeds)} separate places look like a lesion, and at most {MAX_CANDIDATES} can be "
                "searched; check that the images show a brain, or mark a lesion with a box"
            )
        if not seeds:
            return []
        # Left free, an agent that starts on a large region can take in a neighbor or drop a thin extension.
        leashes = [LEASH_IOU * (bounds_size(seed).min() > _LARGE_MM) for seed in seeds] + [0.0]
        searched = self.search_from(image, sequences, [*seeds, image.brain_bounds()], leashes=leashes)
        large = [seed for seed, leash in zip(seeds, leashes, strict=False) if leash]
        found = [
            one for one, leash in zip(searched, leashes, strict=True) if leash or not _strays(one, large)
        ]
        # Of agents that end on one lesion, keep the one that expects the best fit.
        distinct = _without_duplicates(sorted(found, key=lambda one: -one.episode.stop_value))
        return sorted(distinct, key=lambda one: -one.confidence)

    def search_slices(
        self, image: SearchImage, sequences: tuple[str, ...], slices: list[int]
    ) -> list[Detection]:
        """One agent per axial slice, each starting at the whole brain."""
        starts = [np.column_stack([image.brain_bounds(index), (index, index + 1)]) for index in slices]
        return self.search_from(image, sequences, starts, "axial")

    def search_from(
        self,
        image: SearchImage,
        sequences: tuple[str, ...],
        starts: list[np.ndarray],
        plane: str | None = None,
        leashes: ArrayLike = 0.0,
    ) -> list[Detection]:
        """One agent per 3D bounds. With `plane`, it stays on the slice through their center."""
        if not starts:
            return []
        facing, order = image.facing(plane or "axial"), PLANE_AXES[plane or "axial"]
        bounds = np.array(starts)[:, :, order]
        slices = np.floor(bounds[:, :, 2].mean(axis=1)).clip(0, facing.brain.shape[2] - 1)
        boxes = np.array([fitted(one[:, : 2 if plane else 3], facing.brain.shape) for one in bounds])
        episodes = self.agent(plane).search([facing], initial_states(boxes, slices=slices), leashes)
        return [
            Detection(episode, self._confidence(facing, episode, sequences, plane), plane)
            for episode in episodes
        ]

    def _confidence(
        self, image: SearchImage, episode: Episode, sequences: tuple[str, ...], plane: str | None
    ) -> float:
        if image.evidence is None:
            return softmax_confidence(episode)
        calibration = self.slice_calibration if plane else self.volume_calibration
        return calibration.probability(box_features(image.evidence, episode, sequences))


def seen_share(probabilities: np.ndarray, mask: np.ndarray) -> float:
    """How much of a mask on the prepared grid the evidence network takes for tumor."""
    return float(np.mean(probabilities[0][mask] >= LIKELY)) if mask.any() else 0.0


def brain_slices(image: SearchImage) -> list[int]:
    return np.flatnonzero(np.count_nonzero(image.brain, axis=(0, 1)) >= MIN_SLICE_BRAIN_MM2).tolist()


def _strays(detection: Detection, large: list[np.ndarray]) -> bool:
    """Whether a free agent ended on much of a large candidate, further from it than its own agent may go."""
    box = detection.bounds
    return any(
        bounds_overlap(box, seed).prod() > DUPLICATE_IOU * bounds_size(seed).prod()
        and bounds_iou(box, seed) < LEASH_IOU
        for seed in large
    )


def _without_duplicates(best_first: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for detection in best_first:
        others = np.array([other.episode.box for other in kept])
        if not kept or bounds_iou(detection.episode.box, others).max() < DUPLICATE_IOU:
            kept.append(detection)
    return kept


def load_localizer(
    model: Path | str | None = None, device: str = "auto", target: Target = TUMOR
) -> tuple[Localizer, ModelCard]:
    """The shipped localizer, or the one in a model folder. Calls share it: copy it to train it."""
    return load_network(
        model_folder(target.name, model), target.name, LocalizerSettings, Localizer, device, target
    )
