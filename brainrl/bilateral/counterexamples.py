"""Training images beyond the user's cases: those that lack the target, and slices cut from volumes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Grid
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.reference import WHOLE_ONLY
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.template import template
from brainrl.localize.slices import z_scored

_SLICE_SPACING_MM = 5
_MIN_BRAIN_MM2 = 2000
# Raters disagree on where the tips end, so slices this close to one teach nothing.
_TIP_MM = 3
_HEAD_SHARE = 0.45
_SHAPE = (136, 112, 112)


def textures(sequence: str, count: int, is_2d: bool, rng: np.random.Generator) -> Iterator[LabelledCase]:
    """Synthetic egg-shaped objects that are not brains: smooth, banded or blotchy."""
    shape = (_SHAPE[0], 1 if is_2d else _SHAPE[1], _SHAPE[2])
    axes = np.meshgrid(*(np.linspace(-1, 1, n) * (n > 1) for n in shape), indexing="ij", sparse=True)
    for _ in range(count):
        inside = sum((axis / rng.uniform(0.8, 0.97)) ** 2 for axis in axes) < 1
        field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), rng.uniform(1.2, 7))
        field /= field.std()
        values = [field, np.sin(field * 2), np.tanh(3 * field), field.round()][rng.integers(4)]
        image = np.zeros((*shape, len(SEQUENCES)), np.float32)
        image[..., SEQUENCES.index(sequence)] = (values - values.mean()) / values.std() * inside
        study = PreparedStudy(image, np.asarray(inside), Grid(shape, np.eye(4)), (sequence,))
        yield LabelledCase("texture", study, np.zeros(shape, np.uint8), regions=WHOLE_ONLY)


def coronal_slices(case: LabelledCase) -> Iterator[LabelledCase]:
    """Slices of a volume, each prepared as if it had come alone.

    The structure's head is left to the model's own slices. Taught two protocols there, a network picks one
    by the look of the scan, and its areas are no longer comparable.
    """
    sequence = case.study.sequences[0]
    values = case.study.image[..., SEQUENCES.index(sequence)]
    reached = [(case.labels == label).any(axis=(0, 2)) for label in np.unique(case.labels)[1:]]
    ends = [np.flatnonzero(side)[[0, -1]] for side in reached]
    for index in range(0, case.labels.shape[1], _SLICE_SPACING_MM):
        if all(
            abs(index - tail) > _TIP_MM and not head - _HEAD_SHARE * (head - tail) <= index <= head + _TIP_MM
            for tail, head in ends
        ):
            yield from _cut(sequence, values, case.study.brain, case.labels, index)


def template_slices(range_mm: tuple[float, float]) -> Iterator[LabelledCase]:
    """The template's coronal T1 slices in front of and behind these anterior positions."""
    t1 = template("t1")
    brain, labels = t1.array > 0, np.zeros(t1.array.shape, np.uint8)
    for index in range(0, t1.array.shape[1], _SLICE_SPACING_MM):
        if not range_mm[0] < t1.grid.to_ras_mm((0, index, 0))[1] < range_mm[1]:
            yield from _cut("t1", t1.array, brain, labels, index)


def _cut(
    sequence: str, values: np.ndarray, brain: np.ndarray, labels: np.ndarray, index: int
) -> Iterator[LabelledCase]:
    where = np.s_[:, index : index + 1]
    if np.count_nonzero(brain[where]) >= _MIN_BRAIN_MM2:
        study = z_scored(
            values[where].astype(np.float32), brain[where], Grid(brain[where].shape, np.eye(4)), sequence
        )
        yield LabelledCase("slice", study, labels[where].copy(), regions=WHOLE_ONLY)
