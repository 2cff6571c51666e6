"""The plain baseline: always answer the mean box of the training cases."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn

from brainrl.errors import InputError
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import mask_bounds
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.targets.target import SIDES


class MeanBox(nn.Module):
    """Measured from the brain's center or, if the cases agree better on that, from the RAS origin."""

    offsets: torch.Tensor
    from_center: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("offsets", torch.zeros(len(SIDES), 2, 3))
        self.register_buffer("from_center", torch.ones((), dtype=torch.bool))

    def fit(self, cases: Sequence[LabelledCase], names: Mapping[int, str]) -> None:
        def offsets(label: int, from_center: bool) -> np.ndarray:
            boxes = [
                mask_bounds(case.labels == label) - _anchor(case.study, from_center)
                for case in cases
                if (case.labels == label).any()
            ]
            if not boxes:
                raise InputError(f"no training case has a {names[label]} (label {label}) in its reference")
            return np.array(boxes)

        by_anchor = {anchor: [offsets(label, anchor) for label in names] for anchor in (True, False)}
        best = min(by_anchor, key=lambda anchor: sum(side.var(axis=0).sum() for side in by_anchor[anchor]))
        self.offsets.copy_(torch.tensor(np.array([side.mean(axis=0) for side in by_anchor[best]])))
        self.from_center.fill_(best)

    def bounds(self, study: PreparedStudy, label: int) -> np.ndarray:
        bounds = self.offsets[label - 1].cpu().numpy() + _anchor(study, bool(self.from_center))
        return bounds.round(4)  # Or the offsets' single precision decides whether a box contains another.


def _anchor(study: PreparedStudy, from_center: bool) -> np.ndarray:
    center = study.center_ras_mm if from_center and study.center_ras_mm is not None else np.zeros(3)
    return study.grid.to_ijk(center) * np.greater(study.grid.shape, 1)
