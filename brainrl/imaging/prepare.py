"""From a study as given to what the networks read: 1 mm, near RAS order, z-scored inside the brain."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.brain import check_is_anatomy, extract_brain, foreground, has_skull, widened
from brainrl.imaging.geometry import Grid, Volume, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study

MARGIN_MM = 4
Z_LIMIT = 7.9
LEVELS_PER_SIGMA = 16
MIN_OVERLAP = 0.8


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
    with ThreadPoolExecutor() as pool:
        foregrounds = dict(
            zip(study.volumes, pool.map(partial(_foreground, study), study.volumes), strict=True)
        )
        reference = foregrounds[study.reference_name]
        with_skull = [name for name, inside in foregrounds.items() if has_skull(inside)]
        steps = ["1 mm resampling", "z-scoring inside the brain"]
        if study.reference_name in with_skull:
            reference = extract_brain(study.reference, study.describe(study.reference_name))
            steps.insert(0, "brain extraction")
        grid = _brain_grid(reference)
        core = resample(reference, grid, nearest=True).array
        brain = widened(core) if study.reference_name in with_skull else core
        scored = pool.map(
            lambda name: _z_scored(study, name, foregrounds[name], grid, core, brain), study.volumes
        )
        image = np.zeros((*grid.shape, len(SEQUENCES)), np.float32)
        for name, channel in zip(study.volumes, scored, strict=True):
            image[..., SEQUENCES.index(name)] = channel
    return PreparedStudy(image, np.ascontiguousarray(brain), grid, tuple(study.volumes), steps)


def quantized(image: np.ndarray) -> np.ndarray:
    """A prepared image in 8 bits, so that hundreds of cases fit in memory."""
    scaled = image * np.float32(LEVELS_PER_SIGMA)
    return np.rint(scaled, out=scaled).astype(np.int8)


def _foreground(study: Study, name: str) -> Volume:
    inside = foreground(study.volumes[name])
    check_is_anatomy(study.volumes[name], inside, study.describe(name))
    return inside


def _z_scored(
    study: Study, name: str, inside: Volume, grid: Grid, core: np.ndarray, brain: np.ndarray
) -> np.ndarray:
    """Scored by the mean and deviation within `core`, and zero outside `brain`."""
    volume = study.volumes[name]
    if volume.array.dtype.kind == "f":
        volume = Volume(np.nan_to_num(volume.array, posinf=0, neginf=0), volume.affine)
    values, covered = resample(volume, grid).array, resample(inside, grid, nearest=True).array
    sample = values[covered & core].astype(float)
    if len(sample) < MIN_OVERLAP * min(
        np.count_nonzero(core), np.count_nonzero(inside.array) * inside.grid.voxel_mm3
    ):
        raise InputError(
            f"{study.describe(name)}: not aligned with the {study.reference_name} image; register them first"
        )
    values -= np.float32(sample.mean())
    values /= np.float32(sample.std())
    return np.where(covered & brain, values.clip(-Z_LIMIT, Z_LIMIT, out=values), np.float32(0))


def _brain_grid(brain: Volume) -> Grid:
    whole = brain.grid.isotropic()
    bounds = whole.bounds_of(brain.grid.box(mask_bounds(brain.array)))
    bounds = np.array([np.floor(bounds[0] + 1e-2) - MARGIN_MM, np.ceil(bounds[1] - 1e-2) + MARGIN_MM])
    return whole.crop(bounds.clip(0, whole.shape).astype(int))
