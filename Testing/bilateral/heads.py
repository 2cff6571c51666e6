"""The ICBM152 template as a T1 of a head, and synthetic labelled cases made from it."""

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.template import template

# The hippocampus's center in the template, and in its coronal slice through the head.
CENTERS = {"left hippocampus": (-25, -22, -13), "right hippocampus": (25, -22, -13)}
SLICE_CENTERS = {"left hippocampus": (-25, -15, -19), "right hippocampus": (25, -15, -19)}


def head():
    return template("t1")


def coronal(anterior_mm=-15, volume=None):
    volume = volume or head()
    index = round(volume.grid.to_ijk((0, anterior_mm, 0))[1])
    return Volume(volume.array[:, index : index + 1].copy(), volume.affine @ translation((0, index, 0)))


def with_skull(image):
    """Dark bone and bright fat around a small brain's slice, on a zero background."""
    affine = np.diag([0.85, 1, 0.8, 1]) @ image.affine
    away = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(image.array[:, 0] > 0))[:, None]
    head = image.array + np.select([away == 0, away < 7, away < 12], [0, 30, 250])
    return Volume(head.astype(np.float32), affine), Volume(away == 0, affine)


def blobs(volume, centers, radii_mm):
    """Ellipsoids as labels 1 and 2."""
    points = volume.grid.to_ras_mm(np.indices(volume.array.shape).reshape(3, -1).T)
    labels = sum(
        (np.square((points - center) / radii_mm).sum(axis=1) < 1) * label
        for label, center in enumerate(centers.values(), 1)
    )
    return Volume(labels.astype(np.uint8).reshape(volume.array.shape), volume.affine)


def labelled_slice(seed, atrophy=0.0):
    """With `atrophy`, fluid takes the place of the hippocampus's upper outer part."""
    image, rng = coronal(), np.random.default_rng(seed)
    horns = {name: np.add(center, (np.sign(center[0]) * 5, 0, 4)) for name, center in SLICE_CENTERS.items()}
    fluid = ndimage.gaussian_filter((blobs(image, horns, (9, 1, 4)).array > 0) * float(atrophy), 0.7)
    values = image.array * (1 - 0.7 * fluid) + rng.normal(0, 2, fluid.shape)
    noisy = Volume(np.where(image.array > 0, values.clip(1), 0).astype(np.float32), image.affine)
    return noisy, blobs(image, SLICE_CENTERS, (10, 1, 6))
