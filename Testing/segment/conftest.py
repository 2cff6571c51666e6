import numpy as np
import pytest

from brainrl.imaging.geometry import Box, Volume, as_slices
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study


def _slab(volume):
    """The part of the head around the lesion: a third of the voxels, and so of the time."""
    bounds = volume.grid.bounds_of(Box.aligned((0, 0, 32), (140, 120, 64))).round().astype(int)
    return Volume(np.ascontiguousarray(volume.array[as_slices(bounds)]), volume.grid.crop(bounds).affine)


@pytest.fixture(scope="package")
def lesion_case():
    """A synthetic study with one lesion on the left, and its labels."""
    volumes, labels = phantom_study(0, [DEMO_LESION])
    return {name: _slab(volume) for name, volume in volumes.items()}, _slab(labels)
