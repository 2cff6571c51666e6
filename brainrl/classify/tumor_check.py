"""Whether a mask lies on a tumor. A classifier would name a grade for healthy tissue too."""

from contextlib import suppress

import numpy as np

from brainrl.classify.measuring import images_of
from brainrl.errors import InputError
from brainrl.imaging.datasets import labels_on
from brainrl.imaging.geometry import Volume
from brainrl.imaging.preparing.brain import MIN_NEIGHBOR_CORRELATION, foreground
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.motion import Motion
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.study import Study, StudySource, load_study

NO_TUMOR_SEEN = "the tumor model sees no tumor in the mask"
NO_BRAIN = "the images cannot be read as a brain, so the tumor model cannot check the mask"
NOT_CHECKED = "The images are a patch, so the tumor model could not check that the mask lies on a tumor."
_BRAIN_WIDTH_MM = 130
# Of training patients' tumors the model marks over half, and of their mirror images under a tenth.
_LEAST_SEEN = 0.2


def doubt_from(seen_share: float) -> str | None:
    return NO_TUMOR_SEEN if seen_share < _LEAST_SEEN else None


def doubt_about(
    mask: Volume, source: StudySource, measured: Study, device: str, warnings: list[str] | None = None
) -> str | None:
    """Why `mask` may not be a tumor. All sequences are read or, if they do not fit, the `measured` ones.

    Patches that the model cannot read raise no doubt, and `warnings` is told so.
    """
    from brainrl.localize.localizer import load_localizer, seen_share  # A table does not need the networks.

    for read in (lambda: load_study(images_of(source)), lambda: measured):
        with suppress(InputError):
            study = read()
            prepared = prepare(study)
            break
    else:
        if not all(map(_is_patch, measured.volumes.values())):
            return NO_BRAIN
        if warnings is not None:
            warnings.append(NOT_CHECKED)
        return None
    placed = Motion(prepared.to_reference).undone(drawn_on(mask, study.volumes), mask)
    try:
        inside = labels_on(placed, prepared.grid, "the mask") > 0
    except InputError:  # It lies beside the brain.
        return NO_TUMOR_SEEN
    evidence = load_localizer(None, device)[0].look(prepared)[1]
    assert evidence is not None
    return doubt_from(seen_share(evidence, inside))


def _is_patch(image: Volume) -> bool:
    """Narrower than a brain along two axes, and with neighbors that are alike, as they are not in noise."""
    spacing_mm = image.grid.spacing_mm
    if np.median(spacing_mm * image.grid.shape) >= _BRAIN_WIDTH_MM:
        return False
    values, inside = (one.array.swapaxes(0, int(spacing_mm.argmin())) for one in (image, foreground(image)))
    paired = inside[1:] & inside[:-1]
    pairs = np.array([values[1:][paired], values[:-1][paired]], float)
    varies = pairs.size and pairs.std(axis=1).all()
    return bool(varies and np.corrcoef(pairs)[0, 1] >= MIN_NEIGHBOR_CORRELATION)
