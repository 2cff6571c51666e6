"""The same image, stored in other ways."""

import itertools

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from brainrl.imaging.geometry import Volume

axis_orders = st.sampled_from(list(itertools.permutations(range(3))))
flips = st.tuples(*[st.booleans()] * 3)


def restored(volume, order, flipped):
    """`volume` with its axes reordered and flipped, and every voxel where it was in the patient."""
    array, affine = volume.array.transpose(order), volume.affine[:, [*order, 3]].copy()
    for axis in np.flatnonzero(flipped):
        array = np.flip(array, axis)
        affine[:3, 3] += affine[:3, axis] * (array.shape[axis] - 1)
        affine[:3, axis] *= -1
    return Volume(np.ascontiguousarray(array), affine)


def random_volume(seed, max_degrees=35):
    """A small oblique volume with uneven spacing and no zero voxel."""
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    axis = rng.normal(size=3)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, max_degrees), degrees=True)
    affine[:3, :3] = turn.as_matrix() * rng.uniform(0.5, 3, 3)
    affine[:3, 3] = rng.uniform(-100, 100, 3)
    return Volume(rng.integers(1, 1000, rng.integers(4, 10, 3)).astype(np.int16), affine)
