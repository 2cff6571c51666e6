"""What a case is read from: its checksum, for resuming, and the names that must not be handed on."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.imaging.cases import Case
from brainrl.imaging.finding.layouts import candidates_in
from brainrl.imaging.images import locate
from brainrl.imaging.privacy import patients_of, without_names
from brainrl.imaging.sequences import BRAIN_MASK, MASK, SEQUENCES, role_text


def mask_of(case: Case, pattern: str | None) -> Path | None:
    """`seg` is the case's own reference. Any other pattern finds one file in its folder."""
    if pattern in (None, MASK):
        return case.reference() if pattern else None
    found = [path for path in {*case.folder.glob("[!.]*"), *case.references()} if path.match(str(pattern))]
    if len(found) != 1:
        raise InputError(f"{len(found)} files match the mask pattern {pattern}, where one is needed")
    return found[0]


def checksum(settings: Any, files: Iterable[Path]) -> str:
    """Of contents, not of paths or dates: a copied cohort is the same, and a replaced file is not."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for path in files:
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def case_checksum(case: Case, mask: Path | None, settings: Any) -> str:
    addresses = [*_addresses(case), *([(MASK, mask)] if mask else [])]
    images = [(role, locate(address, role)) for role, address in addresses]
    files = dict.fromkeys(path for _, image in images for one in image.files for path in _with_voxels(one))
    return checksum([settings, [(role, image.label) for role, image in images]], files)


def stand_ins(case: Case, masks: Iterable[Path]) -> dict[str, str]:
    """How a message may name the case and its files, and the words to put in their place."""
    # What is held in memory is named by its role, which is public already.
    names = {text: text for text in map(role_text, (*SEQUENCES, MASK, BRAIN_MASK))}
    names |= {str(case.folder): "", case.name: ""}
    with suppress(InputError, OSError):
        for role, address in [*_addresses(case), *((MASK, one) for one in (*case.references(), *masks))]:
            names[str(address)] = role_text(role)
            with suppress(InputError):
                names[str(locate(address, role))] = role_text(role)
    people = patients_of(case)  # A job's error has their names hidden.
    return {without_names(name, people): text for name, text in names.items()} | names


def _addresses(case: Case) -> list[tuple[str, Path]]:
    if case.images is not None:
        return list(case.images)
    return [(str(one.role), one.address) for one in candidates_in(case.folder) if one.role in SEQUENCES]


def _with_voxels(path: Path) -> Iterator[Path]:
    """A detached header keeps its voxels in another file, and the voxels of a pair their header."""
    if not path.is_file():
        return
    yield path
    if path.suffix.lower() in (".mhd", ".nhdr", ".hdr", ".img"):
        header = path.read_bytes() if path.suffix.lower() in (".mhd", ".nhdr") else b""
        for other in sorted(filter(Path.is_file, path.parent.iterdir())):
            if other.name.startswith(f"{path.stem}.") or other.name.encode(errors="replace") in header:
                yield other
