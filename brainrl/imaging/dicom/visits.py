"""DICOM series sorted into visits: the examinations of one patient on one occasion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from brainrl.imaging.dicom.patients import Patient
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import verdict_on
from brainrl.imaging.sequences import SEQUENCES


@dataclass(eq=False)
class Visit:
    series: list[Series]
    sequences: set[str] = field(default_factory=set)

    @property
    def patient(self) -> Patient:
        return self.series[0].tags.patient

    def is_continued_by(self, other: "Visit") -> bool:
        """Archives often split one examination, as before and after contrast, into two DICOM studies."""
        ours, theirs = self.series[0].tags, other.series[0].tags
        # An anonymizer that wipes the patient may give everyone the same date.
        dates = (ours.date, theirs.date) if ours.patient.key else ("", "")
        occasions = dates, (ours.frame_of_reference, theirs.frame_of_reference)
        first, second = next((pair for pair in occasions if all(pair)), ("", "unknown"))
        return (
            first == second
            and not self.sequences & other.sequences
            and not ours.patient.differs_from(theirs.patient)
        )


def group_visits(found: Sequence[Series]) -> list[Visit]:
    """Each patient's, by date. Other examinations, such as a CT, go if there is an MRI."""
    studies: dict[tuple[str, str], Visit] = {}
    for series in found:
        tags = series.tags
        visit = studies.setdefault((tags.patient.key, tags.study_uid or tags.date), Visit([]))
        visit.series.append(series)
        visit.sequences |= set(SEQUENCES).intersection([verdict_on(series).role])
    by_patient: dict[str, list[Visit]] = defaultdict(list)
    for (patient, _), visit in sorted(
        studies.items(), key=lambda item: (item[1].series[0].tags.date, item[0])
    ):
        if all(series.is_segmentation for series in visit.series):
            continue
        if earlier := next((one for one in by_patient[patient] if one.is_continued_by(visit)), None):
            earlier.series += visit.series
            earlier.sequences |= visit.sequences
        elif any(series.frames for series in visit.series) or visit.sequences:
            by_patient[patient].append(visit)
    return [
        visit
        for visits in by_patient.values()
        for visit in [one for one in visits if _has_mri(one)] or visits
    ]


def _has_mri(visit: Visit) -> bool:
    return bool(visit.sequences) or any(series.tags.modality == "MR" for series in visit.series)
