"""Training episodes: an augmented patch, a mask to start from, and the reference."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from brainrl.imaging.augment import LEVELS_PER_SIGMA, PackedCase
from brainrl.imaging.geometry import as_slices, mask_bounds
from brainrl.imaging.labels import BRAIN, SPECK_MM3, WHOLE, components
from brainrl.imaging.sequences import SEQUENCES
from brainrl.localize.evidence import EvidenceNet
from brainrl.localize.variants import VariantSource
from brainrl.segment.agent import Scene
from brainrl.segment.labels import deepest, depth_from
from brainrl.segment.markov import first_segmentation
from brainrl.segment.rough import rough_mask
from brainrl.segment.settings import SegmentSettings
from brainrl.segment.windows import MARGIN_MM

_CONTEXT_MM = 8
_BOX_ERROR_MM = 4
_SYNTHETIC_LESION_CHANCE = 0.12
_PAINTED_PARTS_CHANCE = 0.25


class EpisodeSource:
    """The evidence network has met these patients, so it is run on augmented patches, where it errs again."""

    def __init__(self, cases: Sequence[PackedCase], evidence: EvidenceNet, settings: SegmentSettings) -> None:
        self.cases, self.evidence, self.settings = cases, evidence, settings
        self.variants = VariantSource(cases, settings.augmentation)
        self.with_wavelet_start: dict[int, PackedCase] = {}

    def draw(self, count: int, device: torch.device, rng: np.random.Generator) -> tuple[Scene, Tensor]:
        """Scenes, and their reference depths."""
        scenes, truths = zip(*(self._episode(rng) for _ in range(count)), strict=True)
        return Scene.batch(scenes).to(device), torch.stack(truths).to(device)

    def _episode(self, rng: np.random.Generator) -> tuple[Scene, Tensor]:
        kinds, shares = zip(*self.settings.starts, strict=True)
        kind = kinds[rng.choice(len(kinds), p=np.divide(shares, sum(shares)))]
        index, sees_evidence = int(rng.integers(len(self.cases))), kind in ("evidence", "painted")
        case = self._wavelet_case(index) if kind == "wavelet" else self.cases[index]
        synthetic = kind != "wavelet" and rng.random() < _SYNTHETIC_LESION_CHANCE
        points, side = case.brain_points if synthetic else case.tumor_points, self.settings.patch_mm
        center = points[rng.integers(len(points))] + rng.integers(-side // 3, side // 3, 3)
        context = _CONTEXT_MM * sees_evidence
        image, tissue, sequences, _ = self.variants.draw(
            case, center, (side + 2 * context,) * 3, 3 * synthetic, rng
        )
        brain, truth = tissue >= BRAIN, (tissue - BRAIN).clamp_(0, deepest(sequences)).to(torch.uint8)
        inner = (slice(context, context + side),) * 3
        evidence = None
        if sees_evidence:
            evidence = self.evidence.probabilities(image.movedim(0, -1).numpy(), brain.numpy())[:, *inner]
        if kind == "wavelet":
            start = image[len(SEQUENCES)].round().clamp_(min=0).to(torch.uint8).numpy()
        elif kind == "evidence" and evidence is not None:
            start = depth_from(evidence >= 0.5)
        else:
            parts = 3 if rng.random() < _PAINTED_PARTS_CHANCE else 1
            start = depth_from(np.array([rough_mask(truth[inner].numpy() > n, rng) for n in range(parts)]))
        seen = None if evidence is None else torch.from_numpy(evidence)
        scene = Scene.of(
            image[: len(SEQUENCES), *inner], brain[inner], torch.from_numpy(start), seen, deepest(sequences)
        )
        return scene, truth[inner]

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
