"""How well two masks agree. Masks lie on a 1 mm grid."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage import metrics

from brainrl.imaging.geometry import as_slices, mask_bounds


def dice(mask: np.ndarray, reference: np.ndarray) -> float:
    """1 if both are empty, as in BraTS. For masks, the F-value is the same number."""
    total = np.count_nonzero(mask) + np.count_nonzero(reference)
    return 2 * np.count_nonzero(mask & reference) / total if total else 1.0


def boundary_errors_mm(mask: np.ndarray, reference: np.ndarray) -> tuple[float, float] | None:
    """HD95, the larger of the two directions' 95th percentiles, and the mean distance between the surfaces.

    None if just one of the masks is empty.
    """
    if not (mask.any() and reference.any()):
        return None if mask.any() or reference.any() else (0.0, 0.0)
    first, second = _surface(mask), _surface(reference)
    distances = [KDTree(first).query(second)[0], KDTree(second).query(first)[0]]
    return max(float(np.percentile(one, 95)) for one in distances), float(np.concatenate(distances).mean())


def _surface(mask: np.ndarray) -> np.ndarray:
    bounds = mask_bounds(mask)
    part = mask[as_slices(bounds)]
    return np.argwhere(part & ~ndimage.binary_erosion(part)) + bounds[0]


def rand_index(labels: np.ndarray, reference: np.ndarray) -> float:
    """The share of voxel pairs that both label maps put together, or both apart."""
    # scikit-learn's `rand_score` sorts the voxels, which takes a third of a second for one brain.
    table = metrics.contingency_table(reference, labels).toarray()
    together = [np.square(counts).sum() for counts in (table.sum(axis=0), table.sum(axis=1), table)]
    return 1 - float(together[0] + together[1] - 2 * together[2]) / max(labels.size * (labels.size - 1), 1)


def variation_of_information(labels: np.ndarray, reference: np.ndarray) -> float:
    """The bits per voxel that are lost and gained in going from one label map to the other."""
    return float(metrics.variation_of_information(labels, reference).sum())
