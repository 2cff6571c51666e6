"""Decides which sequences of a study have moved against each other, and by how much."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, translation
from brainrl.imaging.preparing.brain import checked_foreground, despiked
from brainrl.imaging.preparing.copies import check_no_copies
from brainrl.imaging.preparing.coregistration import FixedImage, quick_agreement
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.extraction import Brain, find_brain
from brainrl.imaging.resample import resample
from brainrl.imaging.study import Study

# Smaller moves are left alone: resampling would blur more than it corrects. Sequences that were stripped
# with one mask were also registered by someone, whose work stands unless it is plainly wrong.
MIN_MOVE_MM, MIN_MOVE_IF_PROCESSED_MM = 1.0, 6.0
MIN_AGREEMENT, DOUBTFUL_AGREEMENT = 0.2, 0.33
_PROBE_MM, _PROBES = 5, 1200
_OUTLINE_TOLERANCE, _SKULL_SHARE = 0.01, 0.05


@dataclass(frozen=True, eq=False)
class Motion:
    """`to_reference` holds, for each sequence that moved, the affine from its RAS to the reference's."""

    to_reference: dict[str, np.ndarray] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def undone(self, name: str, volume: Volume) -> Volume:
        return Volume(volume.array, self.to_reference.get(name, np.eye(4)) @ volume.affine)


def find_motion(study: Study, foregrounds: Mapping[str, Volume], brain: Brain) -> Motion:
    """Registers to the sequence that gave the brain, and then holds the reference image still."""
    fixed, others = study.volumes[brain.sequence], [name for name in study.volumes if name != brain.sequence]
    if not others:
        return Motion()
    sampled, probes = cache(lambda: FixedImage(fixed, brain.mask)), _Probes(brain.mask)
    moves, warnings = {}, []
    for name in others:
        is_processed = not brain.extracted and probes.share_outline(foregrounds[name])
        if is_processed and probes.lie_on_each_other(fixed, study.volumes[name]):
            continue
        found = sampled().register(study.volumes[name], foregrounds[name])
        if found.agreement < MIN_AGREEMENT and not is_processed:
            raise InputError(
                f"not aligned with the {brain.sequence} image, and no rigid move "
                "makes them match; is it another patient's, or mirrored?",
                about=study.describe(name),
            )
        if found.agreement < DOUBTFUL_AGREEMENT:
            warnings.append(
                f"The {name} image matches the {brain.sequence} image poorly: is it the same patient?"
            )
        least_mm = MIN_MOVE_IF_PROCESSED_MM if is_processed else MIN_MOVE_MM
        if found.agreement >= MIN_AGREEMENT and found.largest_move_mm > least_mm:
            moves[name] = found.to_fixed
    if study.reference_name in moves:
        back = np.linalg.inv(moves.pop(study.reference_name))
        moves = {n: back @ moves.get(n, np.eye(4)) for n in study.volumes if n != study.reference_name}
    return Motion(moves, warnings)


def registered_to_mask(study: Study, mask: Volume, only: Collection[str] | None = None) -> Study:
    """For measuring: each sequence, or each of `only`, placed on the one that `mask` was drawn on.

    Only the affines change, and no voxel. Images that show no brain to register, such as patches, stay
    with a warning. Two brains that do not match are refused.
    """
    anchor = drawn_on(mask, study.volumes)
    volumes = {name: one for name, one in study.volumes.items() if name in (anchor, *(only or [name]))}
    if len(volumes) == 1:
        return study
    some = replace(study, volumes={name: despiked(one) for name, one in volumes.items()})
    check_no_copies(some)
    try:
        foregrounds = {name: checked_foreground(one, name) for name, one in some.volumes.items()}
        brain = find_brain(some, foregrounds)
    except InputError:
        doubt = "The sequences could not be registered, so each is measured where its header places it."
        return replace(study, warnings=[*study.warnings, doubt])
    motion = find_motion(some, foregrounds, brain)
    if motion.to_reference:
        to_mask = np.linalg.inv(motion.to_reference.get(anchor, np.eye(4)))
        for name in volumes.keys() - {anchor}:
            volumes[name] = Volume(volumes[name].array, to_mask @ motion.undone(name, volumes[name]).affine)
    return replace(study, volumes=study.volumes | volumes, warnings=[*study.warnings, *motion.warnings])


class _Probes:
    """Points in and around a brain, for checks that take milliseconds."""

    def __init__(self, mask: Volume) -> None:
        grid = mask.grid.isotropic(_PROBE_MM)
        grid = grid.crop(grid.bounds + np.array([[-1], [1]]))
        # Off the lattice, so that every storage order of an image gives the same voxels.
        grid = Grid(grid.shape, grid.affine @ translation([0.013] * 3))
        inside = resample(mask, grid, nearest=True).array
        self._grid, self._inside = grid, inside
        deep = np.argwhere(ndimage.binary_erosion(inside, iterations=2))
        self._deep_ras_mm = grid.to_ras_mm(deep[:: max(1, len(deep) // _PROBES)])

    def share_outline(self, foreground: Volume) -> bool:
        """Whether one of the two lies within the other, as after stripping. A move sticks out of both."""
        other = resample(foreground, self._grid, nearest=True).array
        beyond, short = (np.count_nonzero(one) for one in (other & ~self._inside, self._inside & ~other))
        size = np.count_nonzero(other)
        return bool(min(beyond, short) <= _OUTLINE_TOLERANCE * size and beyond <= _SKULL_SHARE * size)

    def lie_on_each_other(self, fixed: Volume, moving: Volume) -> bool:
        """Whether their edges agree better as they lie than after a shift in any direction."""
        if len(self._deep_ras_mm) < _PROBES / 10:
            return True  # A thin slab: the shared outline has to do.
        shifts = _PROBE_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        here, *beside = quick_agreement(fixed, moving, self._deep_ras_mm, shifts)
        return here > max(0.05, *beside)
