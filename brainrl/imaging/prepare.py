"""From a study as given to what the networks read: 1 mm, near RAS order, z-scored inside the brain."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.brain import check_is_anatomy, cut_axes, extract_brain, foreground, has_skull, widened
from brainrl.imaging.geometry import Grid, Volume, mask_bounds
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study

MARGIN_MM = 4
Z_LIMIT = 7.9
LEVELS_PER_SIGMA = 16
MIN_OVERLAP = 0.8
FULL_COVERAGE = 0.9
MIN_BRAIN_WIDTH_MM = 100


@dataclass(frozen=True, eq=False)
class PreparedStudy:
    """`image` is float32 [x, y, z, sequence]; it is zero outside `brain` and for a missing sequence.

    The brain's center is None when the images do not show both of its sides.
    """

    image: np.ndarray
    brain: np.ndarray
    grid: Grid
    sequences: tuple[str, ...]
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    center_ras_mm: np.ndarray | None = None

    def only(self, sequences: tuple[str, ...]) -> "PreparedStudy":
        kept = np.array([name in sequences for name in SEQUENCES])
        return replace(self, image=self.image * kept, sequences=sequences)


def prepare(study: Study) -> PreparedStudy:
    names = tuple(study.volumes)
    with ThreadPoolExecutor() as pool:
        foregrounds = dict(zip(names, pool.map(partial(_foreground, study), names), strict=True))
        grid, core, extracted = _find_brain(study, foregrounds)
        brain = widened(core) if extracted else core
        scored = pool.map(lambda name: _z_scored(study, name, foregrounds[name], grid, core, brain), names)
        image = np.zeros((*grid.shape, len(SEQUENCES)), np.float32)
        warnings = [f"{name} was not read: its name tells no sequence." for name in study.unused]
        for name, (channel, coverage) in zip(names, scored, strict=True):
            image[..., SEQUENCES.index(name)] = channel
            if coverage < FULL_COVERAGE:
                cut_maps = " Maps, masks and volumes end where it ends." * (name == study.reference_name)
                warnings.append(f"The {name} image covers only {coverage:.0%} of the brain.{cut_maps}")
    if cut := cut_axes(core):
        warnings.append("The images show only part of the brain.")
    has_both_sides = 0 not in cut and np.count_nonzero(core.any(axis=(1, 2))) >= MIN_BRAIN_WIDTH_MM
    center_ras_mm = (
        grid.to_ras_mm(np.argwhere(core[::3, ::3, ::3]).mean(axis=0) * 3) if has_both_sides else None
    )
    steps = ["brain extraction"] * extracted + ["1 mm resampling", "z-scoring inside the brain"]
    return PreparedStudy(image, np.ascontiguousarray(brain), grid, names, steps, warnings, center_ras_mm)


def _find_brain(study: Study, foregrounds: dict[str, Volume]) -> tuple[Grid, np.ndarray, bool]:
    """The grid, the brain on it, and whether it had to be extracted.

    The reference image gives the brain, unless it is a slab and another sequence shows more.
    """

    def brain_in(name: str) -> tuple[Grid, np.ndarray, bool]:
        extracted = has_skull(study.volumes[name], foregrounds[name], name)
        mask = extract_brain(study.volumes[name], study.describe(name)) if extracted else foregrounds[name]
        grid = _brain_grid(mask, study.reference.grid)
        return grid, resample(mask, grid, nearest=True).array, extracted

    sizes = {name: np.count_nonzero(one.array) * one.grid.voxel_mm3 for name, one in foregrounds.items()}
    widest, found = max(sizes, key=sizes.__getitem__), brain_in(study.reference_name)
    is_slab = sizes[study.reference_name] < FULL_COVERAGE * sizes[widest] and (
        cut_axes(found[1]) or not has_skull(study.volumes[widest], foregrounds[widest], widest)
    )
    return max(found, brain_in(widest), key=lambda one: np.count_nonzero(one[1])) if is_slab else found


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
) -> tuple[np.ndarray, float]:
    """Scored within `core` and zero outside `brain`; and the share of `core` that the sequence covers."""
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
    values.clip(-Z_LIMIT, Z_LIMIT, out=values)[~(covered & brain)] = 0
    return values, len(sample) / np.count_nonzero(core)


def _brain_grid(brain: Volume, reference: Grid) -> Grid:
    whole = reference.isotropic()
    bounds = whole.bounds_of(brain.grid.box(mask_bounds(brain.array)))
    bounds = np.array([np.floor(bounds[0] + 1e-2) - MARGIN_MM, np.ceil(bounds[1] - 1e-2) + MARGIN_MM])
    field = whole.bounds_of(brain.grid.box(brain.grid.bounds)).round()
    return whole.crop(bounds.clip(*field).astype(int))
