"""Synthetic clinical scans, made from a clean study. Seeded, and shared by the tests and the benchmarks."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Grid, Volume, mask_bounds, rotation, translation
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import reference_sequence

# The outer edge in mm of fluid, inner bone, marrow, outer bone, fat and skin; and their share of the
# brain's median signal.
_LAYERS_MM = (2, 4, 7, 9, 14, 16)
_LAYER_SIGNALS = {
    "t1": (0.3, 0.1, 1.1, 0.1, 2.2, 0.9),
    "t1ce": (0.6, 0.1, 1.1, 0.1, 2.1, 1.0),
    "t2": (2.0, 0.1, 0.9, 0.1, 1.7, 0.6),
    "flair": (0.2, 0.1, 0.9, 0.1, 1.6, 0.7),
}
_HEAD_MM = 24
_NOISE = 0.025


@dataclass(frozen=True, eq=False)
class Degraded:
    """`moves` takes the clean study's RAS millimeters to each sequence's."""

    volumes: dict[str, Volume]
    moves: dict[str, np.ndarray]

    def on_reference(self, labels):
        """The clean study's labels, where they lie in the reference image."""
        return Volume(labels.array, self.moves[reference_sequence(self.volumes)] @ labels.affine)


def degraded(volumes, seed, *, slice_mm=5, shift_mm=5, turn_degrees=5, bias=2.0, brain=None):
    """Each sequence with a bias field and a movement of its own, in thick axial slices.

    Shifts and turns are uniform up to their limit along each of the three axes. The field's logarithm is a
    random quadratic, and `bias` is the ratio of its highest to its lowest value in the brain.
    """
    rng, results, moves = np.random.default_rng(seed), {}, {}
    for name, volume in volumes.items():
        clean = resample(volume, volume.grid.isotropic())
        inside = clean.array > 0 if brain is None else resample(brain, clean.grid, nearest=True).array
        center = clean.grid.to_ras_mm(mask_bounds(inside).mean(axis=0))
        turn, shift = rng.uniform(-1, 1, (2, 3)) * [[turn_degrees], [shift_mm]]
        moves[name] = translation(center + shift) @ rotation(turn) @ translation(-center)
        moved = Volume(clean.array * _bias_field(inside, bias, rng), moves[name] @ clean.affine)
        x, y, z = clean.grid.shape
        z = -(-z // slice_mm)
        thin = resample(moved, Grid((x, y, z * slice_mm), clean.affine)).array
        affine = clean.affine @ translation([0, 0, (slice_mm - 1) / 2]) @ np.diag([1, 1, slice_mm, 1])
        results[name] = Volume(thin.reshape(x, y, z, slice_mm).mean(axis=-1), affine)
    return Degraded(results, moves)


def raw_study(volumes, seed, **degradation):
    """A stripped study given a made-up skull and scalp, degraded, and with noise in the air around it."""
    first = next(iter(volumes.values()))
    grid = first.grid.isotropic()
    inside = ndimage.binary_fill_holes(resample(first, grid, nearest=True).array > 0)
    grid = grid.crop(mask_bounds(inside) + np.array([[-_HEAD_MM], [_HEAD_MM]]))
    brain = Volume(np.pad(inside[tuple(map(slice, *mask_bounds(inside)))], _HEAD_MM), grid.affine)
    smooth = ndimage.gaussian_filter(brain.array.astype(np.float32), 3) > 0.4
    layers = np.searchsorted(_LAYERS_MM, ndimage.distance_transform_edt(~(smooth | brain.array)))
    heads, medians = {}, {}
    for name, volume in volumes.items():
        values = resample(volume, grid).array
        medians[name] = np.median(values[brain.array])
        around = np.array([*_LAYER_SIGNALS[name], 0], np.float32)[layers] * medians[name]
        heads[name] = Volume(np.where(brain.array, values, ndimage.gaussian_filter(around, 0.6)), grid.affine)
    study, rng = degraded(heads, seed, brain=brain, **degradation), np.random.default_rng(seed)
    for name, volume in study.volumes.items():
        real, imaginary = rng.standard_normal((2, *volume.array.shape), np.float32) * _NOISE
        magnitude = np.hypot(volume.array / medians[name] + real, imaginary) * 500
        study.volumes[name] = Volume(magnitude.round().astype(np.int16), volume.affine)
    return study


def _bias_field(inside, ratio, rng):
    low, high = mask_bounds(inside)
    axes = np.ix_(*(np.arange(n, dtype=np.float32) for n in inside.shape))
    axes = [
        np.float32(2 / (b - a)) * (axis - np.float32((a + b) / 2))
        for axis, a, b in zip(axes, low, high, strict=True)
    ]
    terms = [*axes, *(first * second for first, second in combinations_with_replacement(axes, 2))]
    field = sum(float(rng.uniform(-1, 1)) * term for term in terms)
    return np.exp(field * np.float32(np.log(ratio) / np.ptp(field[inside])))
