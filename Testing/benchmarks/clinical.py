"""Accuracy on synthetic clinical scans, beside the clean studies and beside leaving a step out.

python Testing/benchmarks/clinical.py DATA [--validation] [--skull]
"""

import argparse
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from degradation import degraded, raw_study

from brainrl import jobs
from brainrl.evaluate.autonomous import ScanScore
from brainrl.evaluate.intervals import mean, proportion
from brainrl.evaluate.overlap import dice
from brainrl.imaging.cases import list_cases, split_by_patient
from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.labels import SPECK_MM3, components, region_masks
from brainrl.imaging.preparing.motion import Motion
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study

_NO_REGISTRATION, _NO_N4 = {"find_motion": lambda *_: Motion()}, {"unevenness": lambda *_: 1.0}
LEFT_OUT = {
    "": {},
    ", no N4": _NO_N4,
    ", no registration": _NO_REGISTRATION,
    ", neither": _NO_REGISTRATION | _NO_N4,
}


def scores(volumes, labels):
    """`labels` may lie on any grid. Masks are compared at 1 mm, so the thick slices' own steps count."""
    result, grid = jobs.segment(volumes), load_study(volumes).reference.grid.isotropic()
    truth, outline = (
        region_masks(resample(one, grid, nearest=True).array) for one in (labels, result.labels)
    )
    pieces = components(truth["whole"])
    scan = ScanScore.of(
        "",
        [grid.bounds_of(finding.box) for finding in result.findings],
        *([one.bounds for one in pieces if (one.voxels < SPECK_MM3) == speck] for speck in (False, True)),
    )
    return {
        "largest lesion at IoU >= 0.5": scan.iou(0) >= 0.5,
        "its IoU": scan.iou(0),
        "false findings": scan.verdicts.count("false"),
        **{f"Dice, {region}": dice(outline[region], truth[region]) for region in truth},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validation", action="store_true", help="only the validation patients of DATA")
    parser.add_argument("--skull", action="store_true", help="also with a synthetic skull")
    options = parser.parse_args()
    cases, rows = list_cases(options.data), defaultdict(list)
    for seed, case in enumerate(split_by_patient(cases)[1] if options.validation else cases):
        volumes, labels = load_study(case.study).volumes, read_volume(case.reference())
        rows["Clean"].append(scores(volumes, labels))
        study = degraded(volumes, seed)
        for name, stand_ins in LEFT_OUT.items():
            with (
                patch.multiple("brainrl.imaging.preparing.prepare", **stand_ins)
                if stand_ins
                else nullcontext()
            ):
                rows[f"Degraded{name}"].append(scores(study.volumes, study.on_reference(labels)))
        if options.skull:
            study = raw_study(volumes, seed)
            rows["Degraded, with a skull"].append(scores(study.volumes, study.on_reference(labels)))
    print(f"| n = {len(rows['Clean'])} | {' | '.join(rows['Clean'][0])} | whole-tumor Dice lost |")
    clean = np.array([one["Dice, whole"] for one in rows["Clean"]])
    for name, row in rows.items():
        found, *others = ([one[column] for one in row] for column in row[0])
        estimates = [proportion(found), *map(mean, others), mean(clean - [one["Dice, whole"] for one in row])]
        cells = ["{:.3f} ({:.2f} to {:.2f})".format(one["value"], *one["ci95"]) for one in estimates]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
