"""Harder conditions for a localizer: fewer sequences, displaced starts and small synthetic lesions."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from brainrl.evaluate import autonomous, oracle
from brainrl.evaluate.intervals import mean
from brainrl.evaluate.localization import AGENT, BASELINE, ScanReference, Tally, scan_findings, slice_searches
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import bounds_iou
from brainrl.imaging.labels import CORE, WHOLE, tissue_levels
from brainrl.imaging.synthetic.lesions import Donor, donor_from, implant
from brainrl.localize.localizer import Localizer
from brainrl.localize.starts import displaced
from brainrl.localize.views import SearchImage

SEQUENCE_SETS = (("t1ce", "flair"), ("t1",), ("t1ce",), ("t2",), ("flair",))
DISPLACED_IOU, DISPLACED_STARTS = (0.1, 0.4), 10
SYNTHETIC_MM, SYNTHETIC_SCANS, SYNTHETIC_PER_SCAN = (5, 10), 3, 5


class StressTests:
    def __init__(self, localizer: Localizer, seed: int) -> None:
        self.localizer, self.rng = localizer, np.random.default_rng(seed)
        self.subsets: defaultdict[str, Tally] = defaultdict(Tally)
        self.displaced: defaultdict[str, list[float]] = defaultdict(list)
        self.displaced_patients: list[str] = []
        self.donors: list[Donor] = []
        self.synthetic = Tally()
        self.implanted: list[list[int]] = []
        self.widest: defaultdict[str, list[oracle.EpisodeScore]] = defaultdict(list)

    def add_case(
        self, case: LabelledCase, reference: ScanReference, image: SearchImage, baseline: list[np.ndarray]
    ) -> None:
        for sequences in SEQUENCE_SETS:
            if set(sequences) < set(case.study.sequences):
                fewer, _ = self.localizer.look(case.study.only(sequences))
                self.subsets[" + ".join(sequences)].add_scan(
                    reference, scan_findings(self.localizer, fewer, sequences)
                )
        if self.localizer.volume_agent and reference.lesions:
            self._displace(reference, image, case.study.sequences, baseline)
        tissue = tissue_levels(case.labels, case.study.brain)
        if case.outlined and (
            donor := donor_from(case.study.image, tissue, case.study.sequences, CORE, case.regions)
        ):
            self.donors.append(donor)

    def _displace(
        self,
        reference: ScanReference,
        image: SearchImage,
        sequences: tuple[str, ...],
        baseline: list[np.ndarray],
    ) -> None:
        target = reference.lesions[0].bounds
        starts = [
            displaced(target, image.brain.shape, DISPLACED_IOU, self.rng) for _ in range(DISPLACED_STARTS)
        ]
        for start, detection in zip(
            starts, self.localizer.search_from(image, sequences, starts), strict=True
        ):
            nearest = max(baseline, key=lambda box: float(bounds_iou(box, start)), default=start)
            for name, box in (("start", start), (AGENT, detection.bounds), (BASELINE, nearest)):
                self.displaced[name].append(float(bounds_iou(box, target)))
            self.displaced_patients.append(reference.patient)

    def add_synthetic_scans(self, case: LabelledCase, patient: str) -> None:
        """Call this after `add_case` has seen every case: their tumor cores are the only donors."""
        donors = [donor for donor in self.donors if set(case.study.sequences) <= set(donor.sequences)]
        for _ in range(SYNTHETIC_SCANS if donors else 0):
            study = replace(case.study, image=case.study.image.copy())
            tissue = tissue_levels(case.labels, study.brain)
            for donor in self.rng.integers(len(donors), size=SYNTHETIC_PER_SCAN):
                diameter_mm = int(self.rng.integers(*SYNTHETIC_MM, endpoint=True))
                implant(study.image, tissue, donors[donor], diameter_mm, self.rng)
            self._score_synthetic(
                ScanReference(patient, tissue >= WHOLE),
                case.labels,
                self.localizer.look(study)[0],
                study.sequences,
            )

    def _score_synthetic(
        self, reference: ScanReference, real: np.ndarray, image: SearchImage, sequences: tuple[str, ...]
    ) -> None:
        synthetic = ScanReference(reference.patient, reference.mask & (real == 0))
        known = {lesion.bounds.tobytes() for lesion in synthetic.lesions}
        self.implanted.append(
            [n for n, lesion in enumerate(reference.lesions) if lesion.bounds.tobytes() in known]
        )
        self.synthetic.add_scan(reference, scan_findings(self.localizer, image, sequences))
        widest = {int(one.bounds[0, 2] + one.mask.sum(axis=(0, 1)).argmax()) for one in synthetic.lesions}
        slices = np.flatnonzero(synthetic.diameters_mm.any(axis=(0, 1)) & ~real.any(axis=(0, 1))).tolist()
        for method, searches in slice_searches(self.localizer, image, sequences, slices).items():
            episodes = [episode for episode in reference.score_slices(searches) if episode.dominant]
            self.synthetic.episodes[method] += episodes
            self.widest[method] += [episode for episode in episodes if episode.search.index in widest]

    def figures(self) -> dict[str, Any]:
        return {
            "fewer_sequences": {name: tally.autonomous() for name, tally in self.subsets.items()},
            "displaced_starts": {
                "protocol": "The largest lesion's box, displaced to IoU 0.1 to 0.4, starts a 3D agent. "
                "Without an agent, the answer is the evidence region that the start overlaps most.",
                **{
                    name: {"iou": mean(values, self.displaced_patients)}
                    for name, values in self.displaced.items()
                },
            },
            "synthetic_lesions": {
                "protocol": "Synthetic: these patients' tumor cores, shrunk to 5 to 10 mm and blended "
                "into their healthy tissue. Oracle-conditioned slices hold one dominant synthetic region "
                "and no real tumor.",
                **{method: self._synthetic_figures(method) for method in self.synthetic.scans},
            },
        }

    def _synthetic_figures(self, method: str) -> dict[str, Any]:
        scans = self.synthetic.scans[method]
        lesions = [
            (scan, index) for scan, indices in zip(scans, self.implanted, strict=True) for index in indices
        ]
        false_findings = autonomous.summarize(scans)["false_findings_per_scan"]
        return {
            "autonomous": {
                **autonomous.summarize_lesions(lesions),
                "false_findings_per_scan": false_findings,
            },
            "oracle_conditioned_widest_slice": oracle.summarize_fit(self.widest[method]),
            "oracle_conditioned_every_slice": oracle.summarize_fit(self.synthetic.episodes[method]),
        }
