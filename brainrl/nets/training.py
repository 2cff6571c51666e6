"""Supervised training of the evidence network on patches."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brainrl.devices import device_of, fast_precision
from brainrl.imaging.geometry import as_slices
from brainrl.imaging.labels import BRAIN, REGIONS, WHOLE
from brainrl.imaging.preparing.prepare import LEVELS_PER_SIGMA
from brainrl.imaging.synthetic.augment import PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedCase, AugmentedDataset
from brainrl.nets.evidence import EvidenceNet, EvidenceSettings, per_axis
from brainrl.rl.optimizer import Optimizer, annealed
from brainrl.rl.training import NetworkTrainer

_TUMOR_PATCH_SHARE = 0.62
_DICE_SMOOTHING_VOXELS = 100
_LESION_WEIGHT = 0.07
_LESION_MARGIN_MM = np.array([[-2], [2]])


class EvidenceTrainer(NetworkTrainer):
    def __init__(self, network: EvidenceNet, source: AugmentedDataset, settings: EvidenceSettings) -> None:
        self.network, self.source, self.settings = network, source, settings
        self.optimizer = Optimizer(network, settings.optimizer, settings.weight_decay)
        outlined = [case for case in source.cases if case.outlined]
        self.healthy = [case for case in outlined if len(case.target_points) == 0]
        self.with_tumor = [case for case in outlined if len(case.target_points)]

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        settling = step >= (1 - self.settings.settling_share) * steps
        side = self.settings.settling_patch_mm if settling else self.settings.patch_mm
        variants = [self._patch(side, rng) for _ in range(self.settings.batch)]
        images, tissues = [one.image for one in variants], [one.tissue for one in variants]
        synthetic = [one.synthetic if one.known[0] else [] for one in variants]
        device, regions = device_of(self.network), self.network.regions
        tissue = torch.stack(tissues)[:, None].to(device)
        inputs = torch.cat([torch.stack(images)[:, self.network.channels].to(device), tissue >= BRAIN], dim=1)
        with fast_precision(device):
            logits = self.network.train(not settling)(inputs.contiguous(memory_format=torch.channels_last_3d))
        levels = WHOLE + torch.arange(regions, dtype=tissue.dtype, device=device).view(-1, 1, 1, 1)
        knowable = torch.tensor([_learnable(one)[:regions] for one in variants], device=device).float()
        logits, truth = logits.float(), (tissue >= levels).float()
        loss = _loss(logits.flatten(2), truth.flatten(2), knowable)
        loss = loss + _LESION_WEIGHT * _lesion_loss(logits, truth, synthetic) / self.settings.batch
        self.optimizer.minimize(loss, annealed(self.settings.learning_rate, step / steps), max_norm=2.0)
        return {"loss": loss.item()}

    def _patch(self, side: int, rng: np.random.Generator) -> AugmentedCase:
        healthy = self.healthy and (rng.random() < self.settings.empty_case_share or not self.with_tumor)
        cases = self.healthy if healthy else self.with_tumor
        case = cases[rng.integers(len(cases))]
        on_tumor = not healthy and rng.random() < _TUMOR_PATCH_SHARE
        points = case.target_points if on_tumor else case.brain_points
        center = points[rng.integers(len(points))] + rng.integers(-side // 4, side // 4, 3) * on_tumor
        shape = per_axis(side, self.network.is_2d)
        lesions = rng.integers(1, 7) if rng.random() < (0.5 if on_tumor else 0.7) else 0
        return self.source.draw(case, center, shape, int(lesions) * self.settings.synthetic_lesions, rng)


def _learnable(variant: AugmentedCase) -> list[bool]:
    """Core and enhancing tumor are defined on contrast T1, so they are learned only where it is given."""
    whole, *parts = variant.known
    return [whole, *(known and "t1ce" in variant.sequences for known in parts)]


def _loss(logits: Tensor, truth: Tensor, knowable: Tensor) -> Tensor:
    """Cross-entropy, Dice over the batch, and Dice per patch, which punishes stray blobs."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=2)
    predicted = logits.sigmoid()
    shared = 2 * (predicted * truth).sum(dim=2) * knowable
    total = (predicted.sum(dim=2) + truth.sum(dim=2)) * knowable
    per_patch = 1 - (shared + _DICE_SMOOTHING_VOXELS) / (total + _DICE_SMOOTHING_VOXELS)
    per_batch = 1 - (shared.sum(dim=0) + _DICE_SMOOTHING_VOXELS) / (total.sum(dim=0) + _DICE_SMOOTHING_VOXELS)
    by_region = 3 * (entropy * knowable).mean(dim=0) + 0.6 * per_batch + 0.4 * per_patch.mean(dim=0)
    return by_region @ by_region.new_tensor([0.5, 0.25, 0.25][: len(by_region)])


def _lesion_loss(logits: Tensor, truth: Tensor, lesions: Sequence[list[np.ndarray]]) -> Tensor:
    """Cross-entropy and Dice around each synthetic lesion alone. Otherwise a tumor drowns it out."""
    voxels = torch.arange(logits.numel(), device=logits.device).view(logits.shape)
    windows = [
        voxels[patch, 0][as_slices((bounds + _LESION_MARGIN_MM).clip(0))].flatten()
        for patch, of_patch in enumerate(lesions)
        for bounds in of_patch
    ]
    loss = logits.new_zeros(())
    if windows:
        # One gather for all: slicing each window would allocate a whole gradient per lesion.
        index, sizes = torch.cat(windows), [len(window) for window in windows]
        for found, wanted in zip(
            logits.take(index).split(sizes), truth.take(index).split(sizes), strict=True
        ):
            dice = 2 * (found.sigmoid() * wanted).sum() / (found.sigmoid().sum() + wanted.sum() + 1)
            loss = loss + functional.binary_cross_entropy_with_logits(found, wanted) + 1 - dice
    return loss


def validation_dice(network: EvidenceNet, cases: Sequence[PackedCase]) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for case in cases:
        image = case.voxels[..., :-1].astype(np.float32) / LEVELS_PER_SIGMA
        predicted = network.probabilities(image, case.tissue >= BRAIN) >= 0.5
        for index, region in enumerate(REGIONS[: network.regions]):
            truth = case.tissue >= WHOLE + index
            if case.outlined and region in case.regions and truth.any():
                dice = 2 * (truth & predicted[index]).sum() / (truth.sum() + predicted[index].sum())
                scores.setdefault(f"validation_dice_{region}", []).append(dice)
    return {name: float(np.mean(values)) for name, values in scores.items()}
