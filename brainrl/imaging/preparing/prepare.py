"""From a study as given to what the networks read: registered, even, 1 mm, upright, z-scored in the brain.

Each step runs only where the study needs it, so that one that is already clean is merely cropped and scored.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.formats.nifti_forms import has_known_sides
from brainrl.imaging.geometry import Grid, Volume, degrees_of, mask_bounds
from brainrl.imaging.preparing.bias import bias_field, unevenness
from brainrl.imaging.preparing.brain import checked_foreground, despiked, finite
from brainrl.imaging.preparing.copies import check_no_copies
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.extraction import FULL_COVERAGE, Brain, find_brain, widened
from brainrl.imaging.preparing.motion import find_motion
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.study import Study

MARGIN_MM = 4
Z_LIMIT = 7.9
LEVELS_PER_SIGMA = 16
MIN_COVERAGE = 0.02
MIN_BRAIN_WIDTH_MM = 100
# The training scans lie up to 25 degrees from the template, and up to 5 degrees from its midline plane.
MAX_TURN_DEGREES, MAX_SIDE_TURN_DEGREES = 30, 8
# No neck turns further, so the header is wrong. It may also mirror, which no outline can show.
MAX_REAL_TURN_DEGREES = 110
_WRONG_HEADER = "The head does not lie as the header says, so left and right are unknown."
# The networks learned from processed scans that are up to 2.1 times as bright in one part as in another.
MAX_UNEVENNESS, MAX_UNEVENNESS_IF_PROCESSED = 1.3, 2.2
THICK_SLICE_MM = 2.5
# With this weight, linear interpolation nearly keeps the mean of each slice.
_SHARPENING = 0.2


@dataclass(frozen=True, eq=False)
class PreparedStudy:
    """`image` is float32 [x, y, z, sequence]; it is zero outside `brain` and for a missing sequence.

    `grid` says where the voxels lie in the reference image's RAS space. `to_reference` takes the RAS of each
    sequence that had moved to that space. `margin` is the part of `brain` that lies beyond a computed mask.
    The brain's center is None when the images do not show, or cannot tell, its two sides.
    `rightward_ras` is the normal of its midline plane, or None where that is close to the R axis.
    """

    image: np.ndarray
    brain: np.ndarray
    grid: Grid
    sequences: tuple[str, ...]
    steps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    center_ras_mm: np.ndarray | None = None
    rightward_ras: np.ndarray | None = None
    to_reference: dict[str, np.ndarray] = field(default_factory=dict)
    margin: np.ndarray | None = None

    def only(self, sequences: tuple[str, ...]) -> "PreparedStudy":
        kept = np.array([name in sequences for name in SEQUENCES])
        return replace(self, image=self.image * kept, sequences=sequences)

    def volumes(self) -> dict[str, Volume]:
        """The brain mask, without its margin, and each sequence."""
        mask = self.brain if self.margin is None else self.brain & ~self.margin
        arrays = {name: self.image[..., SEQUENCES.index(name)].copy() for name in self.sequences}
        arrays = {"brain mask": mask.astype(np.uint8), **arrays}
        return {name: Volume(array, self.grid.affine) for name, array in arrays.items()}


def prepare(study: Study) -> PreparedStudy:
    names = tuple(study.volumes)
    with ThreadPoolExecutor() as pool:
        repaired = dict(zip(names, pool.map(despiked, study.volumes.values()), strict=True))
        spiked = ", ".join(name for name in names if repaired[name] is not study.volumes[name])
        study = replace(study, volumes=repaired)
        checked = pool.map(checked_foreground, study.volumes.values(), map(study.describe, names))
        foregrounds = dict(zip(names, checked, strict=True))
        check_no_copies(study)
        found = find_brain(study, foregrounds)
        motion = find_motion(study, foregrounds, found)
        drawn = drawn_on(study.brain_mask, study.volumes) if study.brain_mask else found.sequence
        mask, moved = motion.undone(drawn, found.mask), motion.to_reference.get(drawn, np.eye(4))
        axes = None if found.head_axes is None else moved[:3, :3] @ found.head_axes
        source = motion.undone(found.sequence, study.volumes[found.sequence]).grid
        grid, is_turned = _brain_grid(study.reference.grid, mask, source, axes)
        core = resample(mask, grid, nearest=True).array
        brain = widened(core) if found.extracted else core

        def channel(name: str) -> tuple[np.ndarray, float, bool]:
            volume, inside = (motion.undone(name, one) for one in (study.volumes[name], foregrounds[name]))
            is_raw = found.extracted or motion.to_reference or volume.grid.spacing_mm.max() > THICK_SLICE_MM
            limit = MAX_UNEVENNESS if is_raw or study.brain_mask else MAX_UNEVENNESS_IF_PROCESSED
            return _z_scored(volume, inside, grid, core, brain, limit, study.describe(name))

        image, corrected = np.zeros((*grid.shape, len(SEQUENCES)), np.float32), []
        warnings = []
        for name, (values, coverage, was_uneven) in zip(names, pool.map(channel, names), strict=True):
            image[..., SEQUENCES.index(name)] = values
            corrected += [name] * was_uneven
            if coverage < FULL_COVERAGE:
                cut_maps = " Maps, masks and volumes end where it ends." * (name == study.reference_name)
                warnings.append(f"The {name} image covers only {coverage:.0%} of the brain.{cut_maps}")
    registered = ", ".join(motion.to_reference)
    steps = {
        f"repair of extreme voxels in {spiked}": spiked,
        "brain extraction": found.extracted,
        "the user's brain mask": study.brain_mask,
        f"rigid registration of {registered} to {study.reference_name}": registered,
        "alignment to the common space": is_turned,
        "1 mm resampling": True,
        f"N4 bias correction of {', '.join(corrected)}": corrected,
        "z-scoring inside the brain": True,
    }
    is_askew = axes is not None and axes[0, 0] < np.cos(np.radians(MAX_SIDE_TURN_DEGREES))
    is_misplaced = axes is not None and degrees_of(axes) > MAX_REAL_TURN_DEGREES
    has_sides = not is_misplaced and all(map(has_known_sides, study.volumes.values()))
    return PreparedStudy(
        image=image,
        brain=np.ascontiguousarray(brain),
        grid=grid,
        sequences=names,
        steps=[step for step, ran in steps.items() if ran],
        warnings=[
            *study.warnings,
            *warnings,
            *motion.warnings,
            *found.warnings,
            *[_WRONG_HEADER] * is_misplaced,
        ],
        center_ras_mm=_center(Volume(core, grid.affine), found) if has_sides else None,
        rightward_ras=axes[:, 0] if axes is not None and is_askew else None,
        to_reference=motion.to_reference,
        margin=brain & ~core if found.extracted else None,
    )


def quantized(image: np.ndarray) -> np.ndarray:
    """A prepared image in 8 bits, so that hundreds of cases fit in memory."""
    scaled = image * np.float32(LEVELS_PER_SIGMA)
    return np.rint(scaled, out=scaled).astype(np.int8)


def _brain_grid(reference: Grid, mask: Volume, source: Grid, axes: np.ndarray | None) -> tuple[Grid, bool]:
    """Along the reference image's axes or, for a head that is turned too far from those, along its own."""
    whole = reference.isotropic()
    is_turned = axes is not None and degrees_of(whole.affine[:3, :3].T @ axes) > MAX_TURN_DEGREES
    if axes is not None and is_turned:
        whole = mask.grid.covered_along(axes)
        mask = resample(mask, whole, nearest=True)
    bounds = whole.bounds_of(mask.grid.box(mask_bounds(mask.array)))
    bounds = np.array([np.floor(bounds[0] + 1e-2) - MARGIN_MM, np.ceil(bounds[1] - 1e-2) + MARGIN_MM])
    seen = whole.bounds_of_grid(source).round()
    return whole.crop(bounds.clip(*seen).astype(int)), is_turned


def _z_scored(
    volume: Volume, inside: Volume, grid: Grid, core: np.ndarray, brain: np.ndarray, limit: float, name: str
) -> tuple[np.ndarray, float, bool]:
    """Scored within `core` and zero outside `brain`; the share of `core` that the sequence covers; and
    whether it was more uneven than `limit`, and so had its bias field removed."""
    values, covered, scored = _resampled(finite(volume), inside, grid)
    coverage, scored = np.count_nonzero(covered & core) / np.count_nonzero(core), scored & core
    if coverage < MIN_COVERAGE or not scored.any():
        raise InputError("shows almost none of the brain", about=name)
    if is_uneven := unevenness(values, scored) > limit:
        values /= bias_field(Volume(values, grid.affine), scored)
    sample = values.T[scored.T] if values.flags.f_contiguous else values[scored]
    mean, spread = sample.mean(), sample.std()
    if not 0 < spread < np.inf:  # The networks would answer "no finding" to NaN.
        raise InputError(
            "its values in the brain are constant, or too large or uneven to normalize", about=name
        )
    values -= mean
    values /= spread
    values.clip(-Z_LIMIT, Z_LIMIT, out=values)
    values *= covered & brain
    return values, coverage, is_uneven


def _resampled(volume: Volume, inside: Volume, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values on `grid`, where they hold any of the foreground, and where they hold nothing else."""
    spacing_mm = volume.grid.spacing_mm
    if spacing_mm.max() <= THICK_SLICE_MM:
        covered = resample(inside, grid, nearest=True).array
        return resample(volume, grid).array, covered, covered
    # Interpolation blurs thick slices a second time, which swells a lesion; this undoes it beforehand.
    kernel = [-_SHARPENING, 1 + 2 * _SHARPENING, -_SHARPENING]
    sharp = ndimage.correlate1d(volume.array, kernel, int(spacing_mm.argmax()), np.float32, "nearest")
    # At the edge of a stripped brain they are part background, which would skew the statistics.
    share = resample(inside, grid).array
    return resample(Volume(sharp, volume.affine), grid).array, share > 0.05, share > 0.99


def _center(core: Volume, brain: Brain) -> np.ndarray | None:
    if 0 in brain.cut_axes or np.count_nonzero(core.array.any(axis=(1, 2))) < MIN_BRAIN_WIDTH_MM:
        return None
    return core.grid.to_ras_mm(np.argwhere(core.array[::3, ::3, ::3]).mean(axis=0) * 3)
