"""From a study as given to what the networks read: 1 mm, near RAS order, z-scored inside the brain."""

from dataclasses import dataclass, field, replace

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study

MARGIN_MM = 4
Z_LIMIT = 7.9


@dataclass(frozen=True, eq=False)
class PreparedStudy:
    """`image` is float32 [x, y, z, sequence]; it is zero outside `brain` and for a missing sequence."""

    image: np.ndarray
    brain: np.ndarray
    grid: Grid
    sequences: tuple[str, ...]
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def only(self, sequences: tuple[str, ...]) -> "PreparedStudy":
        kept = np.array([name in sequences for name in SEQUENCES])
        return replace(self, image=self.image * kept, sequences=sequences)


def prepare(study: Study) -> PreparedStudy:
    foregrounds = {name: _foreground(volume) for name, volume in study.volumes.items()}
    grid = _brain_grid(foregrounds[study.reference_name])
    image = np.zeros((*grid.shape, len(SEQUENCES)), np.float32)
    brain = np.zeros(grid.shape, bool)
    for name, volume in study.volumes.items():
        inside = np.ascontiguousarray(resample(foregrounds[name], grid, nearest=True).array)
        if not inside.any():
            raise InputError(f"{study.describe(name)}: does not overlap the {study.reference_name} image")
        values = np.nan_to_num(resample(volume, grid).array[inside], posinf=0, neginf=0)
        image[..., SEQUENCES.index(name)][inside] = ((values - values.mean()) / values.std()).clip(
            -Z_LIMIT, Z_LIMIT
        )
        brain |= inside
    return PreparedStudy(
        image, brain, grid, tuple(study.volumes), ["1 mm resampling", "z-scoring inside the brain"]
    )


def _foreground(volume: Volume) -> Volume:
    return Volume(np.isfinite(volume.array) & (volume.array != 0), volume.affine)


def _brain_grid(foreground: Volume) -> Grid:
    whole = foreground.grid.isotropic()
    bounds = whole.bounds_of(foreground.grid.box(mask_bounds(foreground.array)))
    bounds = np.array([np.floor(bounds[0] + 1e-2) - MARGIN_MM, np.ceil(bounds[1] - 1e-2) + MARGIN_MM])
    return whole.crop(bounds.clip(0, whole.shape).astype(int))
