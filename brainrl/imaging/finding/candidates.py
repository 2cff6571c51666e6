"""The images that could be a study's sequences, and the choice among them. It never guesses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from brainrl.imaging.dicom.lookup import listed
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import NOT_MRI, is_mri_volume, verdict_on
from brainrl.imaging.finding.rules import IGNORE, Rules
from brainrl.imaging.finding.sidecars import Sidecar
from brainrl.imaging.images import StoredImage, series_in
from brainrl.imaging.sequences import OTHER, SEQUENCES
from brainrl.messages import Message


@dataclass(frozen=True, eq=False, kw_only=True)
class FoundImage(StoredImage):
    """`role` is what its name or tags say it is: a sequence, `MASK`, `OTHER`, or None if they do not tell.

    `problem` is why a file's role cannot be relied on.
    """

    role: str | None
    doubt: int = 0
    sidecar: Sidecar | None = None
    problem: str = ""

    @classmethod
    def of(cls, series: Series) -> "FoundImage":
        role, doubt = verdict_on(series)
        return cls(series.files[0], series=series, role=role, doubt=doubt)

    @property
    def text(self) -> str:
        """What a rule is matched against."""
        return self.series.tags.title if self.series else self.address.name


def by_role(candidates: Iterable[FoundImage], rules: Rules | None = None) -> dict[str, list[FoundImage]]:
    """The best candidates for each role; several if they tie. Whatever a rule claims comes first."""
    ranked: dict[str, list[tuple[tuple[int, int, int], FoundImage]]] = {}
    for one in candidates:
        is_volume = not one.series or one.series.is_segmentation or is_mri_volume(one.series)
        claims = rules.ranks(one.text) if rules and is_volume else {}
        for role, rank in claims.items() if IGNORE not in claims else ():
            ranked.setdefault(role, []).append(((0, rank, one.doubt), one))
        if not claims and one.role and one.role != OTHER:
            ranked.setdefault(one.role, []).append(((1, 0, one.doubt), one))
    best = {role: min(rank for rank, _ in found) for role, found in ranked.items()}
    return {role: [one for rank, one in found if rank == best[role]] for role, found in ranked.items()}


def ambiguity(found: Mapping[str, Sequence[FoundImage]]) -> Message | None:
    """Why no choice can be made, and how the user can make it. None if there is no doubt."""
    doubts = [
        Message.of(
            "several {kind} could be {name} ({choices}); choose with {option}",
            kind="series" if found[name][0].series else "files",
            name=name,
            choices=listed([one.series or one.label for one in found[name]]),
            option=Message.option(name),
        )
        for name in SEQUENCES
        if len(found.get(name, ())) > 1
    ]
    return Message.joined("; ", doubts) if doubts else None


def why_no_sequence(candidates: Sequence[FoundImage]) -> Message | str:
    options = Message.joined(", ", map(Message.option, SEQUENCES))
    series = [one for one in series_in(candidates) if not one.is_segmentation]
    if not series:
        is_numbered = any("_0000." in one.address.name for one in candidates)
        more = ", or add the dataset.json that names their channels" if is_numbered else ""
        return Message.of(
            "no image is named for a sequence; give the files with {options}{more}",
            options=options,
            more=more,
        )
    if all(one.is_damaged for one in series):
        return "unreadable, its DICOM files are truncated or damaged"
    modalities = sorted({one.tags.modality for one in series})
    if not any(map(is_mri_volume, series)) and "MR" not in modalities:
        return NOT_MRI.format(" and ".join(modalities))
    if all(one.tags.is_color for one in series):
        return "a color (RGB) image, where one value per voxel is needed"
    return Message.of(
        "no series is known to be a sequence ({found}); give them with {options}",
        found=listed(series),
        options=options,
    )
