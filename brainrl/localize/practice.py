"""The images that agents train on: variants of the cases, with the evidence that the network finds there."""

from dataclasses import dataclass

import numpy as np
import torch

from brainrl.imaging.geometry import PLANE_AXES, as_slices, mask_bounds
from brainrl.imaging.labels import BRAIN, WHOLE
from brainrl.imaging.preparing.prepare import MARGIN_MM
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.localize.agent import AgentSettings
from brainrl.localize.environment import BoxEnvironment
from brainrl.localize.starts import TrainingStarts
from brainrl.localize.views import SearchImage
from brainrl.nets.evidence import EvidenceNet
from brainrl.progress import Progress, silent, track

_ROOM_TO_TURN = 1.1


@dataclass(frozen=True, eq=False)
class PracticeImage:
    image: SearchImage
    lesions: np.ndarray
    sequences: tuple[str, ...]


def practice_images(
    source: AugmentedDataset,
    evidence: EvidenceNet | None,
    count: int,
    max_synthetic: int,
    seed: int,
    stage: str = "Preparing practice images",
    progress: Progress = silent,
) -> list[PracticeImage]:
    """`count` variants, of the cases in turn. Half get up to `max_synthetic` synthetic lesions."""
    made = []
    for number in track(range(count), stage, progress):
        rng = np.random.default_rng([seed, number])
        case = source.cases[number % len(source.cases)]
        shape = np.array(case.tissue.shape)
        synthetic = int(rng.integers(1, max_synthetic + 1)) if max_synthetic and rng.random() < 0.5 else 0
        room = tuple((shape * _ROOM_TO_TURN).astype(int).tolist())
        channels, levels, sequences, *_ = source.draw(case, shape / 2, room, synthetic, rng)
        where = as_slices((mask_bounds(levels.numpy()) + np.array([[-MARGIN_MM], [MARGIN_MM]])).clip(0))
        image, tissue = torch.movedim(channels, 0, -1).numpy()[where], levels.numpy()[where]
        probabilities = evidence.probabilities(image, tissue >= BRAIN)[0] if evidence else None
        made.append(
            PracticeImage(SearchImage.of(image, tissue >= BRAIN, probabilities), tissue >= WHOLE, sequences)
        )
    return made


def training_environment(
    settings: AgentSettings, practice: list[PracticeImage], trusted_iou: float = 1.0
) -> BoxEnvironment:
    """A candidate whose IoU with a large lesion is over `trusted_iou` stands in for it as the target."""
    planes = ["axial"]
    if settings.environment.dimensions == 2 and settings.other_planes:
        planes = ["axial"] * 5 + ["coronal", "sagittal"]
    images, lesions = [], []
    for number, one in enumerate(practice):
        plane = planes[number % len(planes)]
        images.append(one.image.facing(plane))
        lesions.append(one.lesions.transpose(PLANE_AXES[plane]))
    return BoxEnvironment(
        settings.environment, images, TrainingStarts(settings, images, lesions, trusted_iou)
    )
