"""The brain of a study: the user's mask, the outline of a stripped image, or deepbet's mask of a head."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, nearest_rotation
from brainrl.imaging.preparing.brain import MAX_BRAIN_ML, MIN_BRAIN_ML, cut_axes, finite, has_skull
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.registration import Alignment, align_outline
from brainrl.imaging.resample import coarsened, resample, trimmed
from brainrl.imaging.sequences import role_text
from brainrl.imaging.study import Study
from brainrl.messages import Message, Private

FULL_COVERAGE = 0.9
SEARCH_MARGIN_MM = 3
# Dice of a mask with the template's brain, scaled to it. The training brains reach 0.93 to 0.97.
PLAUSIBLE_SHAPE, POSSIBLE_SHAPE = 0.9, 0.7
_MIN_MASK_IN_IMAGE = 0.5


@dataclass(frozen=True, eq=False)
class Brain:
    """`mask` has 1 mm voxels, and lies where the image of `sequence` shows the brain."""

    mask: Volume
    sequence: str
    extracted: bool = False

    @classmethod
    def of(cls, mask: Volume, study: Study, sequence: str, extracted: bool = False) -> "Brain":
        whole, mask = study.volumes[sequence].grid.isotropic(), trimmed(mask)
        return cls(resample(mask, whole.crop(whole.overlap(mask.grid)), nearest=True), sequence, extracted)

    @cached_property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.mask.array) / 1000

    @cached_property
    def cut_axes(self) -> list[int]:
        return cut_axes(self.mask.array)

    @cached_property
    def _outline(self) -> Alignment:
        return align_outline(self.mask)

    @property
    def shape_score(self) -> float:
        """How much the mask is shaped like a brain. A part of one cannot be judged, and passes."""
        if not MIN_BRAIN_ML < self.volume_ml < MAX_BRAIN_ML:
            return 0.0
        return PLAUSIBLE_SHAPE if self.cut_axes else self._outline.similarity

    @property
    def head_axes(self) -> np.ndarray | None:
        """Columns: the head's own right, anterior and superior, in RAS. Only a whole brain tells them."""
        if self.cut_axes or self.shape_score < PLAUSIBLE_SHAPE:
            return None
        return nearest_rotation(self._outline.to_template[:3, :3]).T

    @property
    def warnings(self) -> list[str]:
        if self.cut_axes:
            return ["The images show only part of the brain."]
        if self.extracted and self.shape_score < PLAUSIBLE_SHAPE:
            return ["The brain mask has an unusual shape: check it, or give a brain mask of your own."]
        return []


def find_brain(study: Study, foregrounds: Mapping[str, Volume]) -> Brain:
    """The reference image gives the brain, unless it is a slab or its mask is implausible."""
    sizes = {name: np.count_nonzero(one.array) * one.grid.voxel_mm3 for name, one in foregrounds.items()}
    widest = max(sizes, key=sizes.__getitem__)
    reference = drawn_on(study.brain_mask, study.volumes) if study.brain_mask else study.reference_name
    is_smaller = sizes[reference] < FULL_COVERAGE * sizes[widest]
    if study.brain_mask:
        names = [reference, widest] if is_smaller else [reference]
        return _given(study.brain_mask, study, names, foregrounds)
    best: Brain | None = None
    for found in _attempts(study, foregrounds, list(dict.fromkeys([reference, widest, *sizes]))):
        best = found if best is None or _rank(found) > _rank(best) else best
        # Some slabs taper like a whole brain, and show only beside a larger image that is also stripped.
        may_be_slab = is_smaller and (found.cut_axes or not _has_skull(study, foregrounds, widest))
        is_usable = not best.extracted or best.shape_score >= PLAUSIBLE_SHAPE
        if is_usable and not (found.sequence == reference and may_be_slab):
            return best
    if best is None or best.shape_score < POSSIBLE_SHAPE:
        raise InputError(
            Message.of(
                "no plausible brain was found in this image; if it shows one, "
                "give its mask with {--brain-mask}"
            ),
            about=study.describe(reference),
        )
    return best


def widened(brain: np.ndarray) -> np.ndarray:
    """A computed mask can cut off a lesion at the surface, so the search reaches a little beyond it."""
    # Steps along the axes and one across the corners add up to nearly a ball.
    return ndimage.maximum_filter(ndimage.binary_dilation(brain, iterations=SEARCH_MARGIN_MM - 1), 3)


def _rank(brain: Brain) -> tuple[float, float]:
    return min(brain.shape_score, PLAUSIBLE_SHAPE) if brain.extracted else PLAUSIBLE_SHAPE, brain.volume_ml


def _has_skull(study: Study, foregrounds: Mapping[str, Volume], name: str) -> bool:
    return has_skull(study.volumes[name], foregrounds[name], name)


def _attempts(study: Study, foregrounds: Mapping[str, Volume], names: list[str]) -> Iterator[Brain]:
    for name in names:
        if not _has_skull(study, foregrounds, name):
            yield Brain.of(foregrounds[name], study, name)
        elif mask := _extracted(study.volumes[name]):
            yield Brain.of(mask, study, name, extracted=True)


def _given(mask: Volume, study: Study, names: list[str], foregrounds: Mapping[str, Volume]) -> Brain:
    """The user's mask, in the first of the images `names` unless another shows clearly more of it."""
    mask_ml = np.count_nonzero(mask.array) * mask.grid.voxel_mm3 / 1000
    if not MIN_BRAIN_ML < mask_ml < MAX_BRAIN_ML:
        raise InputError(f"the brain mask holds {mask_ml:.0f} mL, which is not the volume of a brain")
    first, *others = (Brain.of(mask, study, name) for name in names)
    brain = next((one for one in others if FULL_COVERAGE * one.volume_ml > first.volume_ml), first)
    filled = resample(foregrounds[brain.sequence], brain.mask.grid, nearest=True).array & brain.mask.array
    if np.count_nonzero(filled) / 1000 < max(MIN_BRAIN_ML, _MIN_MASK_IN_IMAGE * brain.volume_ml):
        image = Private(study.describe(brain.sequence), role_text(brain.sequence))
        raise InputError(Message.of("the brain mask lies outside the head in {image}", image=image))
    return brain


def _extracted(volume: Volume) -> Volume | None:
    """deepbet's mask, if it finds one."""
    # Thick slices go in as they are: interpolated, their blurred skull is taken for brain.
    head = coarsened(finite(volume), 1)
    try:
        mask = _extractor().run(nibabel.Nifti1Image(head.array.astype(np.float32), head.affine))[1]
    except (AssertionError, ValueError, RuntimeError):
        return None
    smooth = resample(Volume(np.asanyarray(mask.dataobj), head.affine), volume.grid.isotropic())
    return Volume(smooth.array > 0.5, smooth.affine)


@cache
def _extractor() -> Any:
    from deepbet.bet import BrainExtraction  # Slow to import, and stripped studies do not need it.

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return BrainExtraction(no_gpu=True)
