"""CPU seconds of BrainRL, pyradiomics and fastrad on one case, side by side, reading included.

python Testing/benchmarks/radiomics_speed.py CASE

fastrad is timed if it can be imported.
"""

import argparse
import logging
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

from brainrl import jobs
from brainrl.imaging.cases import Case
from brainrl.imaging.geometry import as_slices, mask_bounds
from brainrl.imaging.study import find_sequences
from brainrl.measure.radiomics.names import FEATURES


def with_pyradiomics(images: list[Path], mask: Path, every_region: bool) -> None:
    """Each file is read once, and the diagnostics are off."""
    extractor, labels = RadiomicsFeatureExtractor(additionalInfo=False), sitk.ReadImage(mask)
    regions = [labels > 0, (labels == 1) | (labels > 2), labels > 2] if every_region else [labels > 0]
    for image in map(sitk.ReadImage, images):
        for region in regions:
            extractor.execute(image, region)


def with_fastrad(image: Path, mask: Path) -> None:
    import fastrad
    import torch

    volume, labels = sitk.ReadImage(image), sitk.ReadImage(mask) > 0
    # Its best case: the region's box alone, and no shape, for which it needs gigabytes of distances.
    inside = sitk.GetArrayViewFromImage(labels) > 0
    box = as_slices(mask_bounds(inside))
    voxels = torch.from_numpy(sitk.GetArrayViewFromImage(volume)[box].astype(np.float32))
    region = torch.from_numpy(inside[box].astype(np.float32))
    spacing = volume.GetSpacing()[::-1]
    extractor = fastrad.FeatureExtractor(fastrad.FeatureSettings(list(FEATURES)[1:], device="cpu"))
    extractor.extract(fastrad.MedicalImage(voxels, spacing), fastrad.Mask(region, spacing))


def compare(title: str, contenders: dict[str, Callable[[], object]], rounds: int) -> None:
    """They take turns, and the fastest round of each counts."""
    seconds = dict.fromkeys(contenders, np.inf)
    for _ in range(rounds):
        for name, run in contenders.items():
            start = time.process_time()
            run()
            seconds[name] = min(seconds[name], time.process_time() - start)
    for name, taken in seconds.items():
        print(f"{title}: {name} {taken:.3f} s, {taken / seconds['BrainRL']:.1f} times BrainRL's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    case = parser.parse_args().case
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    files, seg = find_sequences(case), Case(case.name, case).reference()
    one = {
        "BrainRL": lambda: jobs.radiomics(files["t1ce"], seg),
        "pyradiomics": lambda: with_pyradiomics([files["t1ce"]], seg, every_region=False),
    }
    if find_spec("fastrad"):
        one["fastrad without shape"] = lambda: with_fastrad(files["t1ce"], seg)
    compare("one region", one, rounds=3)
    twelve = {
        "BrainRL": lambda: jobs.study_radiomics(case, seg),
        "pyradiomics": lambda: with_pyradiomics(list(files.values()), seg, every_region=True),
    }
    compare("4 sequences x 3 regions", twelve, rounds=2)
