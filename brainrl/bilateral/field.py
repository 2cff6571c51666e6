"""The part of a study in which a hippocampus can lie."""

from dataclasses import replace

import numpy as np

from brainrl.imaging.geometry import as_slices
from brainrl.imaging.preparing.prepare import PreparedStudy

# The hippocampus lies this far below the brain's center.
_FIELD_DROP_MM = 14


def field_bounds(
    study: PreparedStudy, field_mm: tuple[int, int, int] | None, margin_mm: int = 0
) -> np.ndarray:
    if field_mm is None or study.center_ras_mm is None:
        return study.grid.bounds
    center = study.grid.to_ijk(study.center_ras_mm) - (0, 0, _FIELD_DROP_MM)
    low = np.rint(center - np.divide(field_mm, 2)).astype(int)
    return np.array([low - margin_mm, low + field_mm + margin_mm]).clip(0, study.grid.shape)


def cropped(study: PreparedStudy, bounds: np.ndarray) -> PreparedStudy:
    where = as_slices(bounds)
    image, brain = np.ascontiguousarray(study.image[where]), np.ascontiguousarray(study.brain[where])
    return replace(study, image=image, brain=brain, grid=study.grid.crop(bounds), margin=None)
