"""One head in other poses."""

from collections.abc import Iterator

import numpy as np

from brainrl.imaging.geometry import Volume, rotation, translation
from brainrl.imaging.preparing.brain import foreground
from brainrl.imaging.resample import resample

_TURN_DEGREES, _SHIFT_MM = 15, 30


def on_zero_background(image: Volume, brain_mask: Volume | None) -> Volume:
    """Moving an image fills in zeros, which must not differ from what is around the head."""
    inside = foreground(image).array
    if brain_mask:
        inside &= resample(brain_mask, image.grid, nearest=True).array
    values = image.array.astype(np.float32)
    return Volume(np.where(inside, values - values[inside].min(initial=0), 0), image.affine)


def other_poses(
    image: Volume, mask: Volume, rng: np.random.Generator
) -> Iterator[tuple[str, Volume, Volume]]:
    """The same head and reference: turned among the voxels, moved, and stored in another axis order."""
    grid = image.grid
    in_plane = np.abs(grid.affine[:3, :3]) @ np.greater(grid.shape, 1) > grid.spacing_mm.min() / 2
    angles = rng.uniform(-1, 1, 3) * _TURN_DEGREES * (~in_plane if not in_plane.all() else 1)
    direction = rng.normal(size=3) * in_plane
    center = grid.box(grid.bounds).center_ras_mm
    motions = {
        "turned": translation(center) @ rotation(angles) @ translation(-center),
        "moved": translation(direction / np.linalg.norm(direction) * _SHIFT_MM),
    }
    room = np.ceil(_SHIFT_MM / grid.spacing_mm).astype(int) * np.greater(grid.shape, 1)
    wider = grid.crop(np.array([-room, grid.shape + room]))
    for name, motion in motions.items():
        moved_image, moved_mask = (Volume(one.array, motion @ one.affine) for one in (image, mask))
        yield name, resample(moved_image, wider), resample(moved_mask, wider, nearest=True)
    yield "reordered", _reordered(image), _reordered(mask)


def _reordered(volume: Volume) -> Volume:
    flip = translation((volume.array.shape[0] - 1, 0, 0)) @ np.diag([-1, 1, 1, 1])
    return Volume(volume.array[::-1].transpose(2, 0, 1), (volume.affine @ flip)[:, [2, 0, 1, 3]])
