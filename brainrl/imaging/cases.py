"""The cases of a data set, from its folders or from its table, and their split by patient."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.finding.archives import FoundCase, find_cases
from brainrl.imaging.finding.candidates import FoundImage, ambiguity, by_role, why_no_sequence
from brainrl.imaging.finding.case_tables import Row, is_table_file, read_rows, row_patients
from brainrl.imaging.finding.layouts import candidates_in
from brainrl.imaging.finding.references import BOXES_SUFFIX, references_of
from brainrl.imaging.formats.addresses import digest
from brainrl.imaging.formats.io import is_image
from brainrl.imaging.images import locate, locate_mask
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.sequences import MASK, SEQUENCES
from brainrl.imaging.study import StudySource
from brainrl.messages import Message, Private
from brainrl.storage.tables.table import Table

VALIDATION_SHARE = 0.15
# A second examination of one person: BIDS sessions, BraTS time points, OASIS and UCSF follow-ups.
_VISIT = re.compile(r"_ses-[a-z0-9]+|(?<=^brats-[a-z]{3}-\d{5})-\d{3}$|_mr\d$|_fu\d+d$", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """One study of a data set. `name` is unique in it, and safe as a folder's name.

    `folder` is where it was found: its folder or file, or the table that lists it. A case from a table or
    from DICOM comes with its `images` and `masks`, or with the `problem` that keeps it from being read.
    """

    name: str
    folder: Path
    images: tuple[tuple[str, Path], ...] | None = None
    masks: tuple[Path, ...] = ()
    patient_id: str = ""
    problem: Message | str = ""

    def __str__(self) -> str:
        """How an error message names the case. A DICOM folder may be named for its patient."""
        return str(self.folder) if self.images is None else self.name

    @property
    def study(self) -> StudySource:
        """A case with a problem fails when its study is read, so that a cohort can go on without it."""
        if self.problem:
            return _Unreadable(InputError(self.problem, about=self).message)
        return self.folder if self.images is None else dict(self.images)

    @property
    def patient(self) -> str:
        return self.patient_id or patient_of(self.name)

    def files(self) -> list[Path]:
        """Every file that the case is read from."""
        found = set(self.folder.rglob("*")) if self.images is None else set()
        with suppress(InputError):
            if self.images is None and self.folder.is_file():
                found.update(path for one in candidates_in(self.folder) for path in one.files)
            for role, address in (*(self.images or ()), *((MASK, one) for one in self.references())):
                found.update(locate(address, role).files)
        return sorted(filter(Path.is_file, {*found, self.folder}))

    def references(self) -> list[Path]:
        return references_of(self.folder) if self.images is None else list(self.masks)

    @hides_patient
    def reference(self) -> Path:
        """The case's mask, for `brainrl.imaging.masks`, or, failing that, its file of boxes."""
        found = self.references()
        if len(found) != 1:
            names = Message.joined(", ", (Private(locate(one, MASK).label) for one in found))
            cause = Message.of("several references ({names})", names=names) if found else "no reference"
            needed = f"<case>_seg.nii.gz or <case>{BOXES_SUFFIX}"
            if is_table_file(self.folder):
                needed = f"in the column {MASK} of the table"
            raise InputError(Message.of("{cause}; it needs one {needed}", cause=cause, needed=needed), self)
        if self.images:
            locate_mask(
                found[0], (locate(path, role) for role, path in self.images if role in SEQUENCES), self
            )
        return found[0]


@dataclass(frozen=True, eq=False)
class _Unreadable(Mapping[str, Path]):
    cause: Message

    def __getitem__(self, name: str) -> Path:
        raise InputError(self.cause)

    def __iter__(self) -> Iterator[str]:
        raise InputError(self.cause)

    def __len__(self) -> int:
        raise InputError(self.cause)


def list_cases(data: Path) -> list[Case]:
    """The cases in a folder or in a table, or `data` itself if it is one."""
    if is_table_file(data):
        return cases_in_table(Table.load(data))
    if data.is_file() and is_image(data):
        return [Case(data.name.split(".")[0], data)]
    found = find_cases(data)
    if not found:
        raise InputError(
            "no case folders here; each needs DICOM, or images such as <case>_t1ce.nii.gz", about=data
        )
    if buried := [one for one in found if one.is_buried]:
        cause = Message.of(
            "its cases lie in further folders, such as {folder}; give one of those, "
            "or list them all with `brainrl scan`",
            folder=Private(buried[0].source.parent.name, "a folder"),
        )
        raise InputError(cause, about=data)
    return [_of_visit(one) if one.visit else Case(one.name, one.source) for one in found]


def labelled_cases(data: str | os.PathLike[str]) -> list[Case]:
    cases = list_cases(Path(data))
    for case in cases:
        case.reference()  # A missing reference should fail now, not after minutes.
    return cases


def cases_in_table(table: Table) -> list[Case]:
    cases = [_of_row(row, Path(table.name)) for row in read_rows(table)]
    if not cases:
        raise InputError("no row names an image", about=table.name)
    return cases


def is_cohort(source: Path) -> bool:
    """Whether `source` holds cases, as a table or a folder, and is not itself one."""
    if not source.is_dir():
        return is_table_file(source)
    found = find_cases(source)
    sequences = [one.visit.sequences for one in found if one.visit]
    if len(sequences) < len(found):
        return [one.source for one in found] != [source]
    # DICOM series that add up to just one study are taken for one, and refused if they do not match.
    return len(found) > 1 and not (
        all(sequences) and sum(map(len, sequences)) == len(set().union(*sequences))
    )


def files_of(cases: Sequence[Case]) -> list[Path]:
    return [path for case in cases for path in case.files()]


def patient_of(case_name: str) -> str:
    return _VISIT.sub("", case_name).lower()


def with_patients(cases: Sequence[Case], labels: Table) -> list[Case]:
    """Cases are also one person's if their rows of `labels`, one for each, name the same patient."""
    patients = [case.patient for case in cases]
    first_rows: dict[str, int] = {}
    for row, listed in enumerate(row_patients(labels)):
        if listed and (first := first_rows.setdefault(listed, row)) != row:
            patients = [patients[first] if one == patients[row] else one for one in patients]
    return [replace(case, patient_id=patient) for case, patient in zip(cases, patients, strict=True)]


def split_by_patient(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """Training and validation cases. The split depends on the patients alone, so every task shares it."""
    patients = sorted({case.patient for case in cases}, key=lambda p: hashlib.sha256(p.encode()).digest())
    if len(patients) < 2:
        raise InputError("training needs two or more patients, one of them to validate", about=cases[0])
    held_out = set(patients[: max(1, round(VALIDATION_SHARE * len(patients)))])
    return (
        [case for case in cases if case.patient not in held_out],
        [case for case in cases if case.patient in held_out],
    )


def _of_visit(found: FoundCase) -> Case:
    assert found.visit
    candidates = [FoundImage.of(series) for series in found.visit.series]
    roles = by_role(candidates)
    images = tuple((name, roles[name][0].address) for name in SEQUENCES if name in roles)
    masks = found.masks or tuple(one.address for one in roles.get(MASK, ()))
    problem = ambiguity(roles) if images else why_no_sequence(candidates)
    if isinstance(problem, Message):  # It names the options that decide it.
        problem = Message.of("{problem}, or in the table that `brainrl scan` writes", problem=problem)
    patient = found.patient and digest(found.patient)
    return Case(found.name, found.source, () if problem else images, masks, patient, problem or "")


def _of_row(row: Row, table: Path) -> Case:
    images = {role: paths for role, paths in row.images.items() if role != MASK}
    place, problem = f"row {row.number} of the table", ""
    if undecided := [role for role, paths in images.items() if len(paths) > 1]:
        problem = f"{place} has several images for {' and '.join(undecided)}; keep one"
    elif not set(images) & set(SEQUENCES):
        problem = f"{place} has no image; name one, or delete the row"
    chosen = () if problem else tuple((role, paths[0]) for role, paths in images.items())
    return Case(row.case, table, chosen, tuple(row.images.get(MASK, ())), patient_of(row.patient), problem)
