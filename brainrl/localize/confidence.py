"""How likely a box is to mark a lesion."""

from collections.abc import Collection

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import nn

from brainrl.imaging.geometry import as_slices
from brainrl.localize.actions import STOP
from brainrl.localize.agent import Episode
from brainrl.localize.views import PROBABILITY_OF_CODE

FEATURES = ("log mass", "sureness", "peak", "spill", "density", "expected IoU", "has t2 or flair", "has t1ce")
_SHELL_MM = np.array([[-2], [2]])
# Validation sets hold a few hundred boxes, which cannot support odds beyond 200 to 1.
_FLOOR = 0.005
_MIN_TO_REFIT = 30


def softmax_confidence(episode: Episode) -> float:
    """The paper's confidence. It is not a probability."""
    return float(softmax(episode.q_values[-1].astype(float))[STOP])


def box_features(evidence: np.ndarray, episode: Episode, sequences: Collection[str]) -> np.ndarray:
    """`FEATURES` of an episode's last box. Evidence that spills over marks a mere piece of a lesion."""
    if episode.box.shape[1] == 2:
        evidence = evidence[:, :, episode.slice_index]
    inside, widened = (
        np.bincount(evidence[as_slices(bounds)].ravel(), minlength=len(PROBABILITY_OF_CODE))
        for bounds in (episode.box, (episode.box + _SHELL_MM).clip(0))
    )
    mass, widened_mass = inside @ PROBABILITY_OF_CODE, widened @ PROBABILITY_OF_CODE
    return np.array(
        [
            np.log1p(mass),
            inside @ PROBABILITY_OF_CODE**2 / (mass + 1e-3),
            np.flatnonzero(inside)[-1] / len(inside),
            (widened_mass - mass) / (widened_mass + 1e-3),
            np.log((mass + 1) / inside.sum()),
            np.clip(episode.stop_value, 0, 1),
            "t2" in sequences or "flair" in sequences,
            "t1ce" in sequences,
        ]
    )


class Calibration(nn.Module):
    """Logistic regression from `FEATURES` to a probability, fitted on validation patients."""

    coefficients: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.zeros(len(FEATURES) + 1))

    def fit(self, features: np.ndarray, is_lesion: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression  # Only training pays for this import.

        positives, negatives = is_lesion.sum(), (~is_lesion).sum()
        if self.coefficients.any() and min(positives, negatives) < _MIN_TO_REFIT:
            return  # When fine-tuning on a few patients, the earlier fit is the better one.
        # Platt's soft targets keep the fit finite when the boxes are few, or all of one kind.
        targets = np.where(is_lesion, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        center, spread = features.mean(axis=0), features.std(axis=0) + 0.1
        model = LogisticRegression().fit(
            np.tile((features - center) / spread, (2, 1)),
            np.repeat([1, 0], len(features)),
            sample_weight=np.concatenate([targets, 1 - targets]),
        )
        weights = model.coef_[0] / spread
        self.coefficients.copy_(torch.tensor([*weights, model.intercept_[0] - weights @ center]))

    def probability(self, features: np.ndarray) -> float:
        return float(
            _FLOOR + (1 - 2 * _FLOOR) * expit(np.append(features, 1) @ self.coefficients.cpu().numpy())
        )
