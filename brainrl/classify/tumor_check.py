"""Whether a mask lies on a tumor. A classifier would name a grade for healthy tissue too."""

from contextlib import suppress

from brainrl.classify.measuring import images_of
from brainrl.errors import InputError
from brainrl.imaging.datasets import labels_on
from brainrl.imaging.geometry import Volume
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.preparing.motion import Motion
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.study import Study, StudySource, load_study

NO_TUMOR_SEEN = "the tumor model sees no tumor in the mask"
NO_BRAIN = "the images cannot be read as a brain, so the tumor model cannot check the mask"
# Of training patients' tumors the model marks over half, and of their mirror images under a tenth.
_LEAST_SEEN = 0.2


def doubt_from(seen_share: float) -> str | None:
    return NO_TUMOR_SEEN if seen_share < _LEAST_SEEN else None


def doubt_about(mask: Volume, source: StudySource, measured: Study, device: str) -> str | None:
    """Why `mask` may not be a tumor. All sequences are read or, if they do not fit, the `measured` ones."""
    from brainrl.localize.localizer import load_localizer, seen_share  # A table does not need the networks.

    for read in (lambda: load_study(images_of(source)), lambda: measured):
        with suppress(InputError):
            study = read()
            prepared = prepare(study)
            break
    else:
        return NO_BRAIN
    placed = Motion(prepared.to_reference).undone(drawn_on(mask, study.volumes), mask)
    try:
        inside = labels_on(placed, prepared.grid, "the mask") > 0
    except InputError:  # It lies beside the brain.
        return NO_TUMOR_SEEN
    evidence = load_localizer(None, device)[0].look(prepared)[1]
    assert evidence is not None
    return doubt_from(seen_share(evidence, inside))
