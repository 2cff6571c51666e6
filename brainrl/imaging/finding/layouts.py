"""Where one study's images lie: named files (BraTS, BIDS), channels (Decathlon, nnU-Net), or DICOM."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import headers_in, is_dicom
from brainrl.imaging.dicom.lookup import check_one_patient, find_series
from brainrl.imaging.dicom.patients import hidden
from brainrl.imaging.dicom.series import Series, group_series
from brainrl.imaging.finding.candidates import FoundImage, ambiguity, by_role, why_no_sequence
from brainrl.imaging.finding.sidecars import Sidecar
from brainrl.imaging.formats.addresses import split_address
from brainrl.imaging.formats.channels import (
    channel_sequences,
    description_for,
    is_images_folder,
    numbered_channel,
)
from brainrl.imaging.formats.io import entries, is_image, stem_of
from brainrl.imaging.formats.nifti import count_volumes, is_nifti
from brainrl.imaging.images import locate, patients_in, series_in
from brainrl.imaging.sequences import MASK, OTHER, SEQUENCES, kind_of_file, role_of
from brainrl.storage.inputs import check_not_packed


def find_sequences(
    source: Path, chosen: Mapping[str, Path] | None = None, only: Collection[str] = SEQUENCES
) -> dict[str, Path]:
    """The study's image for each sequence. The user's `chosen` ones come first.

    Doubt about a sequence that is not in `only` stops nothing: that sequence is left out.
    """
    chosen, everything = dict(chosen or {}), candidates_in(source)
    taken = {locate(address, role).identity for role, address in chosen.items()}
    free = [one for one in everything if not (taken and one.identity in taken)]
    found = {
        role: several
        for role, several in by_role(free).items()
        if role in SEQUENCES and role not in chosen and (role in only or len(several) == 1)
    }
    series = series_in(one for several in found.values() for one in several)
    place = hidden(source, patients_in(everything))
    if not found and not set(chosen) & set(SEQUENCES):
        if not everything:
            check_not_packed(source)
        raise InputError(why_no_sequence(everything), about=place)
    check_one_patient(series, place, "; for separate cases, list them with `brainrl scan`")
    if cause := ambiguity(found):
        raise InputError(cause, about=place)
    for (one,) in found.values():
        if one.problem:
            raise InputError(one.problem, about=one.address)
    if len({one.tags.date for one in series} - {""}) > 1:
        raise InputError(
            "its sequences are from different days; list the visits with `brainrl scan`, "
            "or name each series with its option",
            about=place,
        )
    return {role: several[0].address for role, several in found.items()} | chosen


def candidates_in(source: Path) -> list[FoundImage]:
    """Every image of the study that a folder or a file stands for.

    Named files come before DICOM, unless they were merely converted from it.
    """
    path, part = split_address(source)
    if not path.exists():
        raise InputError("no such file or folder", about=source)
    path = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
    if path.is_file():
        check_not_packed(path)
        if is_image(path):
            return _of_lone_file(path)
    if part or is_dicom(path):
        return [FoundImage.of(find_series(path, part))]
    files = file_candidates(path)
    if has_own_sequence(path, files):
        return files
    sidecars, found = [one.sidecar for one in files if one.sidecar], group_series(headers_in(path))
    # Of two alike series, the one that the user converted is the one that they want.
    return [
        *(one for one in files if not _is_converted(one, found)),
        *(
            replace(one, doubt=2 * one.doubt + (not any(sidecar.is_of(series) for sidecar in sidecars)))
            for series, one in zip(found, map(FoundImage.of, found), strict=True)
        ),
    ]


def has_own_sequence(folder: Path, files: list[FoundImage]) -> bool:
    """Whether a folder's `files` hold a sequence that is not dcm2niix's copy of a DICOM series under it."""
    sequences = [one for one in files if one.role in SEQUENCES]
    found = _series_beside_files(folder) if sequences and all(one.sidecar for one in sequences) else []
    return not all(_is_converted(one, found) for one in sequences)


def unread_dicom(folder: Path) -> list[str]:
    """The sequences that a folder holds as DICOM, if its image files are read in their place."""
    if not has_own_sequence(folder, file_candidates(folder)):
        return []
    roles = {FoundImage.of(series).role for series in _series_beside_files(folder)}
    return [name for name in SEQUENCES if name in roles]


def file_candidates(folder: Path) -> list[FoundImage]:
    """The image files of a case folder, and what their names say they are."""
    images = images_in(folder)
    # The case's own name tells nothing about a sequence, even if it is "P01_post" or "visit_t1".
    prefix = re.compile(rf"^{re.escape(folder.resolve().name)}[_ -](?=[a-z])", re.IGNORECASE)
    kinds = {path: kind_of_file(prefix.sub("", path.name)) or kind_of_file(path.name) for path in images}
    named = [_of_file(path, kind, "t1ce" in kinds.values()) for path, kind in kinds.items()]
    if _has_sequence(named):
        return named
    return [one for file in named for one in (not file.role and _channels_of(file.address)) or [file]]


def is_one_image(source: Path) -> bool:
    """Whether `source` names an image file, a DICOM file, or a part with #."""
    path, part = split_address(source)
    return bool(part) or is_image(path) or is_dicom(path)


def is_whole_study(source: Path) -> bool:
    """Whether `source` stands for a case's sequences, and not for one image or one DICOM series."""
    path, part = split_address(source)
    if path.is_file():
        return not part and is_nifti(path) and bool(_channels_of(path))
    found = candidates_in(path) if path.is_dir() and not part else []
    return _has_sequence(found) and sum(1 if one.series else 2 for one in found if one.role != MASK) > 1


def _has_sequence(candidates: list[FoundImage]) -> bool:
    return any(one.role in SEQUENCES for one in candidates)


def images_in(folder: Path) -> list[Path]:
    """Also those in BIDS's `anat` folder, under its only session, and in old BraTS's folder per image."""
    inside = entries(folder)
    sessions = [path for path in inside if path.name.lower().startswith("ses-") and path.is_dir()]
    images: list[Path] = []
    for path in inside:
        name = path.name.lower()
        if (name == "anat" or name.startswith("vsd.") or is_image(path)) and path.is_dir():
            images += filter(is_image, entries(path))
        elif is_image(path):
            images.append(path)
    is_subject = folder.absolute().name.lower().startswith("sub-")
    return images or (images_in(sessions[0]) if is_subject and len(sessions) == 1 else [])


def channel_cases(folder: Path) -> dict[str, Path]:
    """One file of each case, in a folder that holds cases as 4D files or as numbered channels."""
    images, found = [path for path in entries(folder) if is_image(path) and path.is_file()], {}
    is_split = is_images_folder(folder)
    if not is_split and any(role_of(path.name) in SEQUENCES for path in images):
        return {}
    for path in reversed(images):
        if _channels_of(path):
            found[stem_of(path)] = path
        elif (numbered := numbered_channel(path)) or is_split:
            found[numbered[0] if numbered else stem_of(path)] = path
    return dict(sorted(found.items()))


def _of_lone_file(path: Path) -> list[FoundImage]:
    own = _of_file(path, kind_of_file(path.name))
    if (not own.role or is_images_folder(path.parent)) and (channels := _channels_of(path)):
        return channels
    if (numbered := numbered_channel(path)) and description_for(path):
        beside = filter(is_image, entries(path.parent, numbered[0]))
        return [_of_file(one, None) for one in beside if (numbered_channel(one) or [""])[0] == numbered[0]]
    return [own]


def _of_file(path: Path, named: str | None, is_t1ce_named: bool = False) -> FoundImage:
    """`named` is what its name says. A file that is no sequence has no role, so that a warning lists it."""
    numbered = numbered_channel(path)
    if (numbered or is_images_folder(path.parent)) and (description := description_for(path)):
        return FoundImage(path, role=description.sequences.get(numbered[1] if numbered else 0))
    role, doubt, sidecar, problem = named, 0, None, ""
    try:
        sidecar = None if named == MASK else Sidecar.beside(path)
    except ValueError:
        problem = (
            "the JSON file beside it is damaged; repair or remove that, or name the image with its option"
        )
    # Some scanners note the agent in every series, so a user's own pair of t1 and t1ce stands.
    is_users_t1 = sidecar and named == "t1" and is_t1ce_named and not sidecar.gave_name_to(path)
    if sidecar and named != OTHER and not is_users_t1:
        role, doubt = sidecar.verdict(named)
    return FoundImage(
        path, role=None if role == OTHER else role, doubt=doubt, sidecar=sidecar, problem=problem
    )


def _is_converted(file: FoundImage, found: list[Series]) -> bool:
    """A series that the user told apart by renaming its file cannot stand in for that file."""
    sources = (series for series in found if file.sidecar and file.sidecar.is_of(series))
    return any(file.role in (None, FoundImage.of(series).role) for series in sources)


def _series_beside_files(folder: Path) -> list[Series]:
    with suppress(OSError):  # Another user's file in a case folder must not stop its images from being read.
        return group_series(headers_in(folder))
    return []


def _channels_of(path: Path) -> list[FoundImage]:
    count = count_volumes(path) if is_nifti(path) else 1
    names = channel_sequences(path, count) if count > 1 else {}
    return [FoundImage(path, name, role=name) for name in names.values()]
