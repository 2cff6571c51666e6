"""What an action earns. Boxes are [episode, action, 2, dimensions], and action 0 is stop."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from brainrl.imaging.geometry import bounds_iou, bounds_overlap, bounds_size, center_distance
from brainrl.localize.actions import STOP
from brainrl.presets import Settings

MATCH_IOU = 0.2
SUCCESS_IOU = 0.5
SUCCESS_DISTANCE_MM = 5.0


class RewardSettings(Settings):
    """`potential` pays the change in fit. `five-term` pays the fit itself at every step.

    `sign` pays 1 for a move that raises the IoU and for a stop with the whole target in the box, else -1.
    """

    kind: Literal["potential", "five-term", "sign"] = "potential"
    iou: float = 1.0
    distance: float = 0.2
    size: float = 0.0
    coverage: float = 0.4
    step_cost: float = 0.003
    stop: float = 0.0


PAPER_REWARD = RewardSettings(kind="five-term", iou=1, distance=0.5, size=0.25, step_cost=0.001, stop=1)


def is_success(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (bounds_iou(boxes, targets) >= SUCCESS_IOU) & (
        center_distance(boxes, targets) <= SUCCESS_DISTANCE_MM
    )


def contains(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (bounds_overlap(boxes, targets) >= bounds_size(targets) - 1e-6).all(axis=-1)


def action_rewards(
    settings: RewardSettings, outcomes: np.ndarray, targets: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    """[episode, action]. A target of no size stands for an episode with no lesion."""
    if settings.kind == "sign":
        ious = bounds_iou(outcomes, targets[:, None])
        is_paid = ious > ious[:, STOP, None]
        is_paid[:, STOP] = contains(outcomes[:, STOP], targets)
        return np.where(is_paid, 1.0, -1.0)
    has_target = bounds_size(targets).all(axis=-1, keepdims=True)
    if settings.kind == "potential":
        potentials = _potential(settings, outcomes, targets[:, None])
        rewards = (potentials - potentials[:, STOP, None]) * has_target - settings.step_cost
        rewards[:, STOP] = 0
    else:
        rewards = _fit(settings, outcomes, targets[:, None], shapes) * has_target - settings.step_cost
    rewards[:, STOP] += settings.stop * np.where(is_success(outcomes[:, STOP], targets), 1, -1)
    return rewards


def trajectory_rewards(
    settings: RewardSettings, boxes: np.ndarray, target: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """What each step earned in a search that moved from box to box, and stopped on the last."""
    outcomes = np.stack([boxes, np.roll(boxes, -1, axis=0)], axis=1)
    rewards = action_rewards(settings, outcomes, np.broadcast_to(target, boxes.shape), np.array([shape]))
    return np.append(rewards[:-1, 1], rewards[-1, STOP])


def _potential(settings: RewardSettings, boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    lengths = bounds_size(targets).clip(1)
    # IoU is flat while a small lesion sits in a large box. The log of the face errors is not.
    face_error = np.log1p(np.abs(boxes - targets).sum(axis=-2) / lengths).sum(axis=-1)
    # Cutting the lesion out of view is far worse than its face error suggests.
    in_view = np.minimum(2 * bounds_overlap(boxes, targets) / lengths, 1).sum(axis=-1)
    return (
        settings.iou * bounds_iou(boxes, targets)
        - settings.distance * face_error
        + settings.coverage * in_view
    )


def _fit(settings: RewardSettings, boxes: np.ndarray, targets: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    distance = center_distance(boxes, targets) / np.linalg.norm(shapes, axis=-1, keepdims=True)
    area, target_area = bounds_size(boxes).prod(axis=-1), bounds_size(targets).prod(axis=-1)
    mismatch = np.minimum(np.abs(area - target_area) / (target_area + 1e-6), 1)
    return settings.iou * bounds_iou(boxes, targets) - settings.distance * distance - settings.size * mismatch


def match(findings: Sequence[np.ndarray], lesions: Sequence[np.ndarray]) -> list[int | None]:
    """For each finding in turn, the index of the free lesion that it overlaps best, if any."""
    free, matched = dict(enumerate(lesions)), []
    for finding in findings:
        overlaps = {index: float(bounds_iou(finding, lesion)) for index, lesion in free.items()}
        best = max(overlaps, key=overlaps.__getitem__, default=None)
        if best is not None and overlaps[best] >= MATCH_IOU:
            del free[best]
        else:
            best = None
        matched.append(best)
    return matched
