"""Tells which of a study's images a user's mask was drawn on, and so which one it has to follow."""

from collections.abc import Mapping

import numpy as np

from brainrl.imaging.geometry import Grid, Volume
from brainrl.imaging.sequences import reference_sequence


def drawn_on(mask: Volume, volumes: Mapping[str, Volume]) -> str:
    """The sequence whose voxels the mask has. Where that does not tell, it is the reference."""
    same_grid = [name for name, one in volumes.items() if one.grid.matches(mask.grid)]
    same_voxels = [name for name, one in volumes.items() if shares_voxels(mask.grid, one.grid)]
    return reference_sequence(same_grid or same_voxels or volumes)


def shares_voxels(mask: Grid, image: Grid) -> bool:
    """Whether the two differ only by a crop, or by the order in which they are stored."""
    to_image = np.linalg.inv(image.affine) @ mask.affine
    whole = to_image.round()
    return bool(np.allclose(to_image, whole, atol=0.005) and np.abs(whole[:3, :3]).sum() == 3)
