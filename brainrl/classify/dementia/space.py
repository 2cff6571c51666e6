"""The space in which the classifiers read: ICBM152's size and pose, and one coronal plane of it.

A frame is that space's grid, laid over a user's image in the image's own RAS millimeters.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from brainrl.classify.dementia.results import CHANNEL, SEQUENCE
from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, rotation, translation
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.preparing.registration import align_to_template
from brainrl.imaging.resample import resample
from brainrl.imaging.template import template
from brainrl.targets.target import LEFT, RIGHT

# Where the OASIS-1 slices lie in ICBM152: the mean over three training volumes that share their space.
PLANE_MM = -14.6
_CORNER_MM = (-80.0, -112.0, -77.0)
_SLICE_SHAPE, _VOLUME_SHAPE = (160, 1, 176), (160, 192, 176)
_MIN_SIMILARITY = 0.3
# Among those slices: the point between the hippocampi in pixels; the brain's usual, least and greatest
# width and height above that point; and the most that the line through the hippocampi tilts.
_BETWEEN = np.array([81, 0, 58])
_USUAL_MM, _LEAST_MM, _MOST_MM = np.array([136.6, 98.5]), np.array([128, 90]), np.array([147, 110])
_MOST_TILT_DEGREES = 8
_LEVELS_MM = np.arange(-24, 17, 2)
_LEVEL_WINDOW, _LEVEL_SHIFTS_MM = np.s_[35:125, 44:85], range(-4, 5, 2)
MAX_OFF_PLANE_MM = 6


def volume_frame(study: PreparedStudy, is_2d: bool, name: str) -> Grid:
    """By affine alignment to the template. Its shear is dropped, since viewers and files have none."""
    affine = study.grid.affine
    alignment = align_to_template(Volume(study.image[..., CHANNEL], affine), Volume(study.brain, affine))
    if alignment.similarity < _MIN_SIMILARITY:
        raise InputError("does not match a T1 image of a brain, so it cannot be aligned", about=name)
    standard = _standard_grid(is_2d)
    exact = np.linalg.inv(alignment.to_template) @ standard.affine
    order = [0, 2, 1]  # The coronal plane is kept exactly.
    directions, triangle = np.linalg.qr(exact[:3, order])
    axes = (directions * np.diag(triangle))[:, order]
    anchor = _BETWEEN + np.array([0, 0 if is_2d else PLANE_MM - _CORNER_MM[1], 0])
    frame = translation(Grid(standard.shape, exact).to_ras_mm(anchor) - axes @ anchor)
    frame[:3, :3] = axes
    return Grid(standard.shape, frame)


def slice_frame(study: PreparedStudy, boxes: dict[int, np.ndarray]) -> tuple[Grid, bool]:
    """By the two hippocampi and the brain's size; and whether the slice had to be scaled.

    Within the range of template-scaled slices, scaling or turning would only add noise.
    """
    left, right = (boxes[label].mean(axis=0) - 0.5 for label in (LEFT, RIGHT))
    between, (across, _, up) = np.rint((left + right) / 2), right - left
    tilt_degrees = np.degrees(np.arctan2(up, across))
    turn = rotation((0, -tilt_degrees * (abs(tilt_degrees) > _MOST_TILT_DEGREES), 0))
    x, _, z = ((np.argwhere(study.brain) - between) @ turn[:3, :3]).T
    size_mm = np.array([np.ptp(np.percentile(x[z > 0], (1, 99))), np.percentile(z[z > 0], 99)])
    is_scaled = bool(((size_mm < _LEAST_MM) | (size_mm > _MOST_MM)).any())
    width, height = size_mm / _USUAL_MM if is_scaled else (1, 1)
    placing = translation(between) @ turn @ np.diag([width, 1, height, 1]) @ translation(-_BETWEEN)
    return Grid(_SLICE_SHAPE, study.grid.affine @ placing), is_scaled


def off_plane_mm(values: np.ndarray) -> int:
    """How far in front of the plane a framed slice lies, by the template slice that it resembles most."""
    smooth, slices = ndimage.gaussian_filter(values[:, 0].clip(max=1), 1), _template_slices()
    shifted = np.array([_scored(np.roll(smooth, shift, axis=1)) for shift in _LEVEL_SHIFTS_MM])
    return int(_LEVELS_MM[(shifted @ slices.T).max(axis=0).argmax()])


def _standard_grid(is_2d: bool, forward_mm: float = 0) -> Grid:
    x, y, z = _CORNER_MM
    return Grid(
        _SLICE_SHAPE if is_2d else _VOLUME_SHAPE, translation((x, PLANE_MM + forward_mm if is_2d else y, z))
    )


@cache
def _template_slices() -> np.ndarray:
    t1 = template(SEQUENCE)
    slices = (resample(t1, _standard_grid(True, mm)).array[:, 0] for mm in _LEVELS_MM.tolist())
    return np.array([_scored(ndimage.gaussian_filter(one, 1)) for one in slices])


def _scored(image: np.ndarray) -> np.ndarray:
    values = image[_LEVEL_WINDOW].ravel()
    return (values - values.mean()) / (values.std() + 1e-9)
