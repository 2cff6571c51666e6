"""What a classifier reads of one study: the framed image, and a crop around each of the agent's boxes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from brainrl.bilateral.findings import BilateralSearch, search_sides
from brainrl.bilateral.model import BilateralModel
from brainrl.classify.dementia.results import CHANNEL, SEQUENCE
from brainrl.classify.dementia.space import MAX_OFF_PLANE_MM, off_plane_mm, slice_frame, volume_frame
from brainrl.errors import InputError
from brainrl.imaging.geometry import Grid, Volume, mask_bounds, translation
from brainrl.imaging.preparing.brain import finite
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.resample import resample
from brainrl.localize.slices import is_single_slice, z_scored
from brainrl.targets.target import LEFT, SIDES

INTENSITY, TISSUE, FLUID = range(3)
_GRAY, _RING_MM, _NEAR_MM = 0.6, 3, 20
_MAX_PIXEL_MM, _MAX_THICKNESS_MM = 2.05, 3.05
_SCALED = (
    "This slice was scaled to the template by the brain's outline, which is rough. The whole volume gives a "
    "surer estimate."
)


@dataclass(frozen=True, eq=False)
class Sample:
    """All on `frame`. In `intensity`, fluid is 0, the hippocampus 0.6 and white matter 1, on any scanner.

    `outline` is the share of each voxel that is hippocampus, and `boxes` holds each side's bounds.
    """

    frame: Grid
    intensity: np.ndarray
    outline: np.ndarray
    boxes: dict[int, np.ndarray]
    steps: list[str]
    warnings: list[str]

    def crop_bounds(self, label: int, crop_mm: tuple[int, ...]) -> np.ndarray:
        size = np.minimum(crop_mm, self.frame.shape)
        low = np.rint(self.boxes[label].mean(axis=0) - size / 2).astype(int)
        return np.array([low, low + size])

    def crops(self, crop_mm: tuple[int, ...]) -> np.ndarray:
        """[side, channel, x, y, z]. The right crop is mirrored, so that one network reads both."""
        crops = []
        for label in SIDES:
            grid = Grid(self.frame.shape, np.eye(4)).crop(self.crop_bounds(label, crop_mm))
            intensity, outline = (
                resample(Volume(array, np.eye(4)), grid).array for array in (self.intensity, self.own(label))
            )
            fluid = ((0.85 - intensity / _GRAY) / 0.6).clip(0, 1)
            ring = ndimage.distance_transform_edt(outline < 0.5) <= _RING_MM
            crop = np.stack([intensity, outline * (1 - fluid), ring * fluid], dtype=np.float32)
            crops.append(crop if label == LEFT else crop[:, ::-1])
        return np.array(crops)

    def own(self, label: int) -> np.ndarray:
        """One side's part of the outline."""
        midline = np.mean([bounds[:, 0] for bounds in self.boxes.values()])
        is_left = np.arange(len(self.outline)) < midline
        return self.outline * (is_left == (label == LEFT))[:, None, None]

    def with_reference(self, labels: Volume) -> "Sample | None":
        """The same image with a reference's boxes and outline, if that shows both sides."""
        framed = resample(labels, self.frame, nearest=True).array
        if not all((framed == label).any() for label in SIDES):
            return None
        boxes = {label: mask_bounds(framed == label) for label in SIDES}
        return replace(self, outline=(framed > 0).astype(np.float32), boxes=boxes)


def read_sample(study: PreparedStudy, scanned: Volume, finder: BilateralModel, name: str) -> Sample:
    """`scanned` is the user's own image. `finder` tells whether one slice is read, or the whole volume."""
    _check_resolution(scanned.grid, name)
    is_2d, warnings = finder.settings.is_2d, list(study.warnings)
    if is_single_slice(study.grid):
        if not is_2d:
            raise InputError("one slice, where this 3D model needs a volume", about=name)
        frame, is_scaled = slice_frame(study, _both_sides(search_sides(finder, study), name).bounds)
        steps, warnings = ["scaling to the template"] * is_scaled, warnings + [_SCALED] * is_scaled
    else:
        frame = volume_frame(study, is_2d, name)
        steps = ["affine alignment to the template", *["choice of the coronal slice"] * is_2d]
    framed = _framed(study, scanned, frame, name)
    searched = _both_sides(search_sides(finder, framed), name)
    outline = resample(Volume(_found_evidence(searched), searched.field.grid.affine), framed.grid).array
    intensity = _on_tissue_scale(framed, outline >= 0.5, name)
    if is_single_slice(study.grid) and abs(forward_mm := off_plane_mm(intensity)) > MAX_OFF_PLANE_MM:
        place = f"{abs(forward_mm)} mm {'in front of' if forward_mm > 0 else 'behind'}"
        raise InputError(
            f"this slice lies about {place} the plane through the hippocampal head that the model "
            "reads; give that slice, or the whole volume",
            about=name,
        )
    offset = searched.field.grid.affine[:3, 3]
    boxes = {label: bounds + offset for label, bounds in searched.bounds.items()}
    return Sample(frame, intensity, outline, boxes, [*study.steps, *steps], warnings)


def _check_resolution(grid: Grid, name: str) -> None:
    """Coarse voxels blur away the thin fluid around the hippocampus, and everyone looks healthy."""
    spacing_mm = grid.spacing_mm
    forward = np.abs(grid.affine[1, :3] / spacing_mm).argmax()
    if np.delete(spacing_mm, forward).max() > _MAX_PIXEL_MM or spacing_mm[forward] > _MAX_THICKNESS_MM:
        size = " x ".join(f"{mm:.2g}" for mm in spacing_mm)
        raise InputError(
            f"voxels of {size} mm are too coarse for dementia, which needs {_MAX_PIXEL_MM:.1g} mm "
            f"in the coronal plane and {_MAX_THICKNESS_MM:.1g} mm across it",
            about=name,
        )


def _framed(study: PreparedStudy, scanned: Volume, frame: Grid, name: str) -> PreparedStudy:
    """The study on the frame, as if that were a 1 mm grid at the origin."""
    share = resample(Volume(study.brain, study.grid.affine), frame).array
    if not (brain := share > 0.5).any():
        raise InputError("the image does not cover the hippocampus", about=name)
    values = resample(Volume(study.image[..., CHANNEL], study.grid.affine), frame).array / share.clip(0.5)
    # Preparing interpolated once already. That blurs the thin fluid, and makes a person look healthier.
    at_1_mm = resample(finite(scanned), study.grid)
    lost = resample(finite(scanned), frame).array - resample(at_1_mm, frame).array
    values += lost * (share > 0.99) / at_1_mm.array[study.brain].std()
    return z_scored(values, brain, Grid(frame.shape, translation((0, 0, 0))), SEQUENCE)


def _both_sides(searched: BilateralSearch, name: str) -> BilateralSearch:
    if searched.evidence is None and searched.answers:
        raise InputError("dementia needs a hippocampus model with an evidence network, such as the default")
    if len(searched.answers) < len(SIDES):
        raise InputError(f"dementia cannot be estimated. {' '.join(searched.warnings)}", about=name)
    return searched


def _found_evidence(searched: BilateralSearch) -> np.ndarray:
    """The evidence without what lies away from the two findings."""
    assert searched.evidence is not None
    near = [
        side.oriented(side.image.evidence)
        for side in (one.side for one in searched.answers)
        if side.image.evidence is not None
    ]
    return searched.evidence[0] * np.any(near, axis=0)


def _on_tissue_scale(study: PreparedStudy, hippocampus: np.ndarray, name: str) -> np.ndarray:
    values, spans = study.image[..., CHANNEL], np.greater(study.grid.shape, 1)
    inner = ndimage.minimum_filter(hippocampus, 1 + 2 * spans)
    core = ndimage.minimum_filter(study.brain, 1 + 10 * spans)
    near = ndimage.maximum_filter(hippocampus, 1 + 2 * _NEAR_MM * spans) & study.brain
    if not (inner.any() and core.any()):
        raise InputError("dementia cannot be estimated, the hippocampus is not seen clearly", about=name)
    levels = np.percentile(values[core], 0.5), np.median(values[inner]), np.percentile(values[near], 90)
    if not levels[0] < levels[1] < levels[2]:
        raise InputError("not a T1 image, in which fluid is dark and white matter bright", about=name)
    return (np.interp(values, levels, (0, _GRAY, 1)) * study.brain).astype(np.float32)
