"""The cases of a data set, and their split by patient."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.io import is_image
from brainrl.imaging.sequences import MASK
from brainrl.imaging.study import StudySource, files_by_role

BOXES_SUFFIX = "_boxes.json"
VALIDATION_SHARE = 0.15
# A second examination of one person: BIDS sessions, BraTS time points, OASIS and UCSF follow-ups.
_VISIT = re.compile(r"_ses-[a-z0-9]+|(?<=^brats-[a-z]{3}-\d{5})-\d{3}$|_mr\d$|_fu\d+d$", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """One study of a data set. `name` is unique in it, and safe as a folder's name."""

    name: str
    folder: Path

    def __str__(self) -> str:
        """How an error message names the case."""
        return str(self.folder)

    @property
    def study(self) -> StudySource:
        return self.folder

    @property
    def patient(self) -> str:
        return patient_of(self.name)

    def files(self) -> list[Path]:
        """Every file that the case is read from."""
        return sorted(self.folder.rglob("*.*"))

    def reference(self) -> Path:
        """The case's mask or, failing that, its file of boxes."""
        found = files_by_role(self.folder).get(MASK) or sorted(self.folder.glob(f"*{BOXES_SUFFIX}"))
        if len(found) != 1:
            cause = (
                f"several references ({', '.join(one.name for one in found)})" if found else "no reference"
            )
            raise InputError(f"{self}: {cause}; it needs one <case>_seg.nii.gz or <case>{BOXES_SUFFIX}")
        return found[0]


def list_cases(data: Path) -> list[Case]:
    """The cases in `data`, or `data` itself if it is one."""
    if not data.is_dir():
        raise InputError(f"{data}: no such folder")
    folders = [data] if files_by_role(data) else sorted(filter(files_by_role, data.glob("[!.]*/")))
    if not folders:
        raise InputError(f"{data}: no case folders here; each needs images such as <case>_t1ce.nii.gz")
    for other in sorted(set(data.glob("[!.]*/")) - set(folders)) if folders != [data] else []:
        if any(map(is_image, other.rglob("*"))):
            raise InputError(f"{other}: has images, but none directly in it is named for a sequence")
    return [Case(folder.resolve().name, folder) for folder in folders]


def is_cohort(source: Path) -> bool:
    """Whether `source` holds cases, and is not itself one."""
    return not files_by_role(source) and any(map(files_by_role, source.glob("*/")))


def files_of(cases: Sequence[Case]) -> list[Path]:
    return [path for case in cases for path in case.files()]


def patient_of(case_name: str) -> str:
    return _VISIT.sub("", case_name).lower()


def split_by_patient(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """Training and validation cases. The split depends on the names alone, so every task shares it."""
    patients = sorted({case.patient for case in cases}, key=lambda p: hashlib.sha256(p.encode()).digest())
    if len(patients) < 2:
        raise InputError(f"{cases[0]}: training needs two or more patients, one of them to validate")
    held_out = set(patients[: max(1, round(VALIDATION_SHARE * len(patients)))])
    return (
        [case for case in cases if case.patient not in held_out],
        [case for case in cases if case.patient in held_out],
    )
