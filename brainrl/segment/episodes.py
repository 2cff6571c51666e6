"""Training episodes: an augmented patch, a mask to start from, and the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from brainrl.imaging.geometry import as_slices, mask_bounds
from brainrl.imaging.labels import BRAIN, REGIONS, SPECK_MM3, WHOLE, components
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.synthetic.augment import LEVELS_PER_SIGMA, PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.nets.evidence import per_axis
from brainrl.papers.markov import first_segmentation
from brainrl.rl.ppo import FORBIDDEN
from brainrl.segment.agent import RefinerInput
from brainrl.segment.levels import level_count, levels_from
from brainrl.segment.rough import rough_mask
from brainrl.segment.settings import SegmentSettings
from brainrl.segment.windows import MARGIN_MM

_BOX_ERROR_MM = 4
_PAINTED_PARTS_CHANCE = 0.5


class EpisodeDataset:
    """Starts are wavelet segmentations and rough masks, never the evidence map.

    That map is nearly right on the patients that it was trained on, and would teach the agent to copy it.
    """

    def __init__(self, cases: Sequence[PackedCase], settings: SegmentSettings) -> None:
        self.cases, self.settings = cases, settings
        self.dataset = AugmentedDataset(cases, settings.augmentation)
        self.with_wavelet_start: dict[int, PackedCase] = {}

    def draw(
        self, count: int, device: torch.device, rng: np.random.Generator
    ) -> tuple[RefinerInput, Tensor, Tensor]:
        """Inputs, their reference levels, and [episode, region]: 1 where the reference knows the region."""
        episodes, truths, known = zip(*(self._episode(rng) for _ in range(count)), strict=True)
        return (
            RefinerInput.batch(episodes).to(device),
            torch.stack(truths).to(device),
            torch.tensor(known, device=device).float(),
        )

    def _episode(self, rng: np.random.Generator) -> tuple[RefinerInput, Tensor, list[bool]]:
        index, wavelet = int(rng.integers(len(self.cases))), rng.random() < self.settings.wavelet_start_share
        case = self._wavelet_case(index) if wavelet else self.cases[index]
        synthetic = not wavelet and rng.random() < self.settings.synthetic_lesion_share
        points, side = case.brain_points if synthetic else case.target_points, self.settings.patch_mm
        center = points[rng.integers(len(points))] + rng.integers(-side // 3, side // 3, 3)
        shape = per_axis(side, is_2d=case.tissue.shape[1] == 1)
        image, tissue, sequences, _, known = self.dataset.draw(case, center, shape, 3 * synthetic, rng)
        count = min(level_count(sequences), int(np.max(np.flatnonzero(known), initial=0)) + 1)
        truth = (tissue - BRAIN).clamp_(0, count).to(torch.uint8)
        if wavelet:
            start = image[len(SEQUENCES)].round().clamp_(min=0).to(torch.uint8)
        else:
            painted = range(len(REGIONS) if rng.random() < _PAINTED_PARTS_CHANCE else 1)
            start = torch.from_numpy(
                levels_from(np.array([rough_mask(truth.numpy() > n, rng) for n in painted]))
            )
        given = RefinerInput.of(image[: len(SEQUENCES)], tissue >= BRAIN, start, count)
        for level in (level for level in range(count) if not known[level]):
            # No voxel may enter or leave a region that the reference does not know: it could not be paid.
            given.prior[0, level] = torch.where(given.start[0] > level, -FORBIDDEN, FORBIDDEN)
        return given, truth, known

    def _wavelet_case(self, index: int) -> PackedCase:
        """The case with the wavelet start as one more channel, so that augmentation moves it along."""
        if index not in self.with_wavelet_start:
            case = self.cases[index]
            start = _wavelet_start(case, np.random.default_rng(index)).view(np.int8) * np.int8(
                LEVELS_PER_SIGMA
            )
            voxels = np.concatenate([case.voxels[..., :-1], start[..., None], case.voxels[..., -1:]], axis=-1)
            self.with_wavelet_start[index] = replace(case, voxels=voxels)
        return self.with_wavelet_start[index]


def _wavelet_start(case: PackedCase, rng: np.random.Generator) -> np.ndarray:
    box, start = np.zeros(case.tissue.shape, bool), np.zeros(case.tissue.shape, np.uint8)
    lesions = components(case.tissue >= WHOLE)
    for lesion in lesions[:1] + [one for one in lesions[1:] if one.voxels > 30 * SPECK_MM3]:
        grown = np.array([[-1], [1]]) * rng.integers(-1, _BOX_ERROR_MM + 1, (2, 3))
        box[as_slices((lesion.bounds + grown).clip(0, box.shape))] = True
        box[as_slices(lesion.bounds)] |= not box.any()
    window = as_slices((mask_bounds(box) + np.array([[-MARGIN_MM], [MARGIN_MM]])).clip(0, box.shape))
    image = case.voxels[window][..., :-1].astype(np.float32) / LEVELS_PER_SIGMA
    start[window] = first_segmentation(image, case.tissue[window] >= BRAIN, box[window], case.sequences)
    return start
