"""The cases under a folder, in any of the known layouts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import headers_in
from brainrl.imaging.dicom.series import common_folder, group_series
from brainrl.imaging.dicom.visits import Visit, group_visits
from brainrl.imaging.finding.layouts import channel_cases, file_candidates, has_own_sequence, images_in
from brainrl.imaging.finding.references import bids_parts, reference_files
from brainrl.imaging.formats.addresses import digest
from brainrl.imaging.formats.channels import is_images_folder
from brainrl.imaging.formats.io import entries, is_image, own_name
from brainrl.progress import Progress, silent, track
from brainrl.storage.inputs import check_not_packed

_BESIDE_CASES = {"derivatives", "sourcedata", "code", "__macosx"}
_KEPT_OUTPUTS = re.compile(r"earlier-\d+|result-[a-z_]+")
_GRADE = re.compile(r"[hl]gg", re.IGNORECASE)
_VISIT_FOLDER = re.compile(
    r"(?:visit|ses|tp|time|base|follow|fu|pre|post|week|month|day|mri?|scan|study|exam|nii|nifti)[\w -]{0,10}"
    r"|\d{4}[-_.]?\d\d[-_.]?\d\d",
    re.IGNORECASE,
)
_ANY_CASES_FOLDER = re.compile(r"dicom\w?|dcm|images?|data|export|mri?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class FoundCase:
    """A case in the folder or file `source`. Of DICOM, `visit` has the series, and `masks` the mask files.

    `is_buried` marks a case below folders that could be patients, sites, or a test set.
    """

    name: str
    source: Path
    patient: str = ""
    visit: Visit | None = None
    masks: tuple[Path, ...] = ()
    is_buried: bool = False


def find_cases(root: Path, progress: Progress = silent) -> list[FoundCase]:
    """Every case under `root`, or `root` itself if it is one. Names are unique, and hold no DICOM name."""
    if not root.is_dir():
        check_not_packed(root)
        raise InputError(f"no such {'folder' if root.exists() else 'file or folder'}", about=root)
    walked = list(_walk(root, frozenset()))
    found = _with_context([one for one in walked if isinstance(one, FoundCase)], root)
    others = [one for one in walked if isinstance(one, Path)]
    headers = (
        one for at in track(others, "Reading headers", progress) for one in headers_in(at, nested=False)
    )
    found += _of_visits(group_visits(group_series(headers)), root)
    if not found:
        check_not_packed(root)
    homes = {home for one in found for home in (one.source, *one.source.parents)}
    is_one_study = len(found) == 1 and (found[0].visit or found[0].source == root)
    if found and not is_one_study:
        # Images that no name explains make a case that fails by name, and is not passed over.
        unnamed = (one for one in others if one.parent == root and one not in homes and one != root)
        found += [FoundCase(one.name, one) for one in unnamed if _has_own_images(one)]
    counts = Counter(one.name.casefold() for one in found)
    unique = (
        replace(one, name=f"{one.name}-{digest(one.source.relative_to(root).parts, one.patient)}")
        if counts[one.name.casefold()] > 1
        else one
        for one in found
    )
    return sorted(unique, key=lambda one: one.name)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[FoundCase | Path]:
    """The cases in image files, and every other folder."""
    inside = [path for path in entries(folder) if path.is_dir()]
    training = next((path for path in inside if path.name.lower() == "imagestr"), folder)
    channels = channel_cases(training)
    if len(channels) > 1 or (channels and is_images_folder(training)):
        yield from (FoundCase(name, path) for name, path in channels.items())
    elif has_own_sequence(folder, file_candidates(folder)):
        yield FoundCase("_".join(bids_parts(images_in(folder)[0].parent)) or own_name(folder), folder)
    elif (real := folder.resolve()) not in above:
        yield folder
        for path in (path for path in inside if not _is_beside_cases(path)):
            yield from _walk(path, above | {real})


def _is_beside_cases(folder: Path) -> bool:
    return folder.name.lower() in _BESIDE_CASES or bool(_KEPT_OUTPUTS.fullmatch(folder.name))


def _has_own_images(folder: Path) -> bool:
    """Any but those of our own results, whose record may have moved to a subfolder."""
    homes = {path.parent for path in folder.rglob("*") if is_image(path)}
    return any(
        not ({*home.glob("result.json"), *home.glob("result-*")} or _is_beside_cases(home)) for home in homes
    )


def _with_context(found: list[FoundCase], root: Path) -> list[FoundCase]:
    """A folder such as `P07/baseline` is named for its parent too, which is its patient."""
    counts = Counter(one.name for one in found)
    result = []
    for one in found:
        home = one.source.parent if one.source.is_file() else one.source
        home = home.parent if is_images_folder(home) and home != root else home
        between = [part for part in home.relative_to(root).parts[:-1] if not _GRADE.fullmatch(part)]
        between = [part for part in between if part not in bids_parts(home)]
        is_visit = between and (
            counts[one.name] > 1 or _VISIT_FOLDER.fullmatch(one.name) or one.name.startswith(between[-1])
        )
        if is_visit and one.source == home and not bids_parts(home):
            name = one.name if one.name.startswith(between[-1]) else f"{between[-1]}_{one.name}"
            one = replace(one, name=name, patient=between[-1])
        result.append(replace(one, is_buried=bool(between)))
    return result


def _of_visits(visits: list[Visit], root: Path) -> list[FoundCase]:
    """A visit is named for the highest folder that holds its patient alone, unless that tells the name."""
    holders: dict[Path, list[Visit]] = defaultdict(list)
    by_patient: dict[object, list[Visit]] = defaultdict(list)
    for visit in visits:
        by_patient[visit.patient.key or visit].append(visit)
        for holder in {above for one in visit.series for above in _down_to(one.folder, root)}:
            holders[holder].append(visit)
    found = []
    for visit in visits:
        person, home = visit.patient, common_folder(one.folder for one in visit.series)
        ours, folders = by_patient[person.key or visit], _down_to(home, root)
        own = (one for one in (*folders[1:], root) if all(other in ours for other in holders[one]))
        folder = next((one for one in own if not _ANY_CASES_FOLDER.fullmatch(own_name(one))), None)
        if folder and not person.is_named_in(name := own_name(folder)):
            ours = holders[folder]
        else:
            name = f"case-{digest(person.key or visit.series[0].tags.study_uid)}"
        name += f"_ses-{ours.index(visit) + 1}" * (len(ours) > 1)
        masks = (path for one in folders if len(holders[one]) == 1 for path in reference_files(one))
        found.append(FoundCase(name, home, person.key, visit, tuple(masks)))
    return found


def _down_to(folder: Path, root: Path) -> list[Path]:
    parts = folder.relative_to(root).parts
    return [root.joinpath(*parts[:level]) for level in range(len(parts) + 1)]
