"""A bilateral model: evidence, a box agent, confidence, an outlining agent, and the plain baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from brainrl.bilateral.mean_box import MeanBox
from brainrl.bilateral.settings import KINDS, BilateralSettings
from brainrl.bilateral.sides import Side, sides_of
from brainrl.errors import InputError
from brainrl.imaging.geometry import as_slices
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.localize.agent import Agent, Episode
from brainrl.localize.confidence import Calibration, box_features, softmax_confidence
from brainrl.localize.environment import IMAGE, initial_states
from brainrl.localize.localizer import Detection
from brainrl.localize.starts import anywhere, around, fitted
from brainrl.localize.views import SearchImage
from brainrl.nets.evidence import EvidenceNet
from brainrl.nets.loading import load_network
from brainrl.segment.agent import Refiner
from brainrl.storage.models import ModelCard, model_folder
from brainrl.targets.target import Target


class BilateralModel(nn.Module):
    def __init__(self, settings: BilateralSettings, target: Target) -> None:
        super().__init__()
        assert target.bilateral
        self.target, self.anatomy = target, target.bilateral
        self.settings, is_2d = settings, settings.is_2d
        self.plane: str | None = "coronal" if is_2d else None
        self._axes = [0, 2] if is_2d else [0, 1, 2]
        self.evidence = (
            EvidenceNet(settings.evidence.widths, target.sequences, 1, is_2d) if settings.evidence else None
        )
        self.agent = Agent(settings.agent)
        self.refiner = Refiner(settings.outlining.widths, is_2d) if settings.outlining else None
        self.calibration, self.mean_box = Calibration(), MeanBox()

    def field_bounds(self, study: PreparedStudy, margin_mm: int = 0) -> np.ndarray:
        """The part of a study in which the target can lie."""
        size_mm = self.settings.field_mm
        if size_mm is None or study.center_ras_mm is None:
            return study.grid.bounds
        center = study.grid.to_ijk(study.center_ras_mm) - (0, 0, self.anatomy.below_center_mm)
        low = np.rint(center - np.divide(size_mm, 2)).astype(int)
        return np.array([low - margin_mm, low + size_mm + margin_mm]).clip(0, study.grid.shape)

    def look(self, study: PreparedStudy) -> tuple[list[Side], np.ndarray | None]:
        """What the agent will see of each side, and the evidence as [1, x, y, z] probabilities."""
        evidence = None
        if self.evidence:
            # Averaged with its mirror image, the evidence treats the two sides exactly alike.
            mirrored = self.evidence.probabilities(study.image[::-1].copy(), study.brain[::-1])[:, ::-1]
            evidence = (self.evidence.probabilities(study.image, study.brain) + mirrored) / 2
        image = SearchImage.of(study.image, study.brain, None if evidence is None else evidence[0])
        return sides_of(image, self.anatomy.min_mm3), evidence

    def baseline(self, study: PreparedStudy, label: int) -> np.ndarray:
        """The mean training box, in the agent's own size if that is fixed."""
        bounds, agent = self.mean_box.bounds(study, label), self.settings.agent
        if agent.starts.anywhere:
            bounds[:, self._axes] = around(
                bounds.mean(axis=0)[self._axes], np.array(agent.box_mm[: len(self._axes)])
            )
        return bounds

    def facing(self, side: Side) -> SearchImage:
        return side.image.facing(self.plane or "axial")

    def search(self, sides: Sequence[Side], starts: Sequence[np.ndarray] = ()) -> list[Detection]:
        """One agent per side, from its hemisphere or from `starts`. Bounds are as the agent sees them."""
        if not sides:
            return []
        images = [self.facing(side) for side in sides]
        boxes = [start[:, self._axes] for start in starts] or [self._first_box(image) for image in images]
        fitting = [fitted(box, image.brain.shape) for box, image in zip(boxes, images, strict=True)]
        episodes = self.agent.search(images, initial_states(np.array(fitting), np.arange(len(images))))
        return [
            Detection(_on_own_image(episode), self._confidence(image, episode), self.plane)
            for image, episode in zip(images, episodes, strict=True)
        ]

    def _first_box(self, image: SearchImage) -> np.ndarray:
        settings, dimensions = self.settings.agent, len(self._axes)
        if settings.starts.anywhere:
            return anywhere(settings.box_mm[:dimensions], image.brain.shape, np.random.default_rng(0))
        return image.brain_bounds()[:, :dimensions]

    def _confidence(self, image: SearchImage, episode: Episode) -> float:
        if image.evidence is None:
            return softmax_confidence(episode)
        return self.calibration.probability(box_features(image.evidence, episode, self.target.sequences))


def _on_own_image(episode: Episode) -> Episode:
    """Grad-CAM replays an episode with its image alone."""
    states = episode.states.copy()
    states[:, IMAGE] = 0
    return Episode(states, episode.actions, episode.q_values)


def load_bilateral(
    target: Target, model: Path | str | None, is_2d: bool, device: str = "auto"
) -> tuple[BilateralModel, ModelCard]:
    """The shipped model for this kind of image, or the one in a model folder."""
    folder = model_folder(target.slice_model if is_2d else target.name, model)
    network, card = load_network(folder, target.name, BilateralSettings, BilateralModel, device, target)
    if network.settings.is_2d != is_2d:
        raise InputError(f"this model reads {KINDS[not is_2d]}, and not {KINDS[is_2d]}", about=folder)
    return network, card


def cropped(study: PreparedStudy, bounds: np.ndarray) -> PreparedStudy:
    where = as_slices(bounds)
    image, brain = np.ascontiguousarray(study.image[where]), np.ascontiguousarray(study.brain[where])
    return replace(study, image=image, brain=brain, grid=study.grid.crop(bounds), margin=None)
