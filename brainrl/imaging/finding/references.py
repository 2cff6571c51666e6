"""Where a case's reference lies: beside its images, in `labelsTr`, in BIDS derivatives, or in DICOM SEG."""

import re
from pathlib import Path

from brainrl.imaging.finding.candidates import FoundImage, by_role
from brainrl.imaging.finding.layouts import candidates_in, file_candidates, images_in
from brainrl.imaging.formats.channels import counterparts, numbered_channel
from brainrl.imaging.formats.io import entries, entries_named, is_image, stem_of
from brainrl.imaging.sequences import MASK, role_of
from brainrl.storage.outputs import is_own_output

BOXES_SUFFIX = "_boxes.json"
_OF_BRAIN = re.compile(r"brain[_ -](?:parenchyma[_ -])?seg", re.IGNORECASE)
_LESION_MASK = re.compile(r"(?:tumou?r|lesion)[_ -]?(?:mask|roi)", re.IGNORECASE)
_DERIVED_MASK = re.compile(r"_(?:d?seg|mask|roi)$")
# Preprocessing pipelines leave masks of the brain and its tissues, which are no reference.
_TISSUES = re.compile(r"(?:desc|label)-(?:brain\w*?|head|gm|wm|csf|aseg|aparc\w*?|ribbon)_")
_PIPELINES = re.compile(r"prep|surfer|brainrl")
_OWN_SPACES = {"orig", "native", "individual", "scanner", "t1w", "t2w", "flair"}


def references_of(source: Path) -> list[Path]:
    """The masks of the case in a folder or a file or, failing those, its files of boxes."""
    if source.is_file():
        stem = stem_of(source)
        own = (path for path in entries(source.parent, stem) if path.name.startswith(f"{stem}_"))
        return (
            counterparts(source, stem)
            or counterparts(source, (numbered_channel(source) or (stem,))[0])
            or [path for path in own if is_image(path) and role_of(path.name.removeprefix(stem)) == MASK]
        )
    return reference_files(source) or _derivatives(source) or _masks_among(candidates_in(source))


def reference_files(folder: Path) -> list[Path]:
    masks = _masks_among(file_candidates(folder))
    return (
        [path for path in masks if not _OF_BRAIN.search(path.name)]
        or masks
        or sorted(folder.glob(f"*{BOXES_SUFFIX}"))
        or [path for path in images_in(folder) if _LESION_MASK.search(path.name)]
    )


def bids_parts(folder: Path) -> list[str]:
    """The subject's and the session's folder names, if `folder` is one of those or their `anat`."""
    parts = list(folder.absolute().parts[-3:])
    parts = parts[:-1] if parts[-1].lower() == "anat" else parts
    wanted = parts[-2:] if parts[-1].lower().startswith("ses-") else parts[-1:]
    return wanted if wanted[0].lower().startswith("sub-") else []


def _masks_among(candidates: list[FoundImage]) -> list[Path]:
    """Without our own: with `--out` at the case, a model would be scored against its own outline."""
    return [one.address for one in by_role(candidates).get(MASK, []) if not is_own_output(one.address)]


def _derivatives(folder: Path) -> list[Path]:
    images = images_in(folder)
    if not (images and (parts := bids_parts(home := images[0].absolute().parent))):
        return []
    root = next(parent for parent in (home, *home.parents) if parent.name == parts[0]).parent
    tops = [path for one in (root, root.parent) for path in entries_named(one, "derivatives")][:1]
    places = [one for top in tops for one in (top, *entries(top)) if not _PIPELINES.search(one.name.lower())]
    for part in parts:
        places = [inner for place in places for inner in entries_named(place, part)]
    spaces = _OWN_SPACES | {_space(image) for image in images}
    return [
        path
        for place in places
        for path in images_in(place)
        if _DERIVED_MASK.search(name := stem_of(path).lower())
        and not _TISSUES.search(name)
        and _space(path) in spaces
    ]


def _space(path: Path) -> str:
    entity = re.search(r"_space-([a-z0-9]+)", path.name.lower())
    return entity[1] if entity else "orig"
