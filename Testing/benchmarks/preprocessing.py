"""Times a raw study beside MONAI's BraTS network, and a study with ten times the voxels.

python Testing/benchmarks/preprocessing.py CASE, where CASE is a stripped study with four sequences.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from degradation import raw_study
from peer import cold_command, monai_pass_seconds, warm_seconds

from brainrl import jobs
from brainrl.imaging.geometry import Grid
from brainrl.imaging.io import write_volume
from brainrl.imaging.resample import resample
from brainrl.imaging.study import load_study


def time_raw_studies(volumes):
    peer = monai_pass_seconds()
    print(f"MONAI's network, one pass: {peer:.2f} s")
    for slice_mm in (5, 1):
        with tempfile.TemporaryDirectory() as case, tempfile.TemporaryDirectory() as out:
            for name, volume in raw_study(volumes, 0, slice_mm=slice_mm).volumes.items():
                write_volume(volume, Path(case) / f"{name}.nii.gz")
            seconds, gigabytes = cold_command("segment", case, "--out", out)
        print(f"Synthetic raw study, {slice_mm} mm slices, cold: {seconds:.2f} s, {gigabytes:.2f} GB")


def time_sizes(volumes):
    """Memory is that of NumPy's arrays, the input included; the networks' own does not depend on the size."""
    grid = next(iter(volumes.values())).grid
    for name, step in (("as given", 1), ("an eighth of the voxels", 2), ("ten times the voxels", 0.464)):
        other = Grid(tuple(int(n / step) for n in grid.shape), grid.affine @ np.diag([step] * 3 + [1]))
        study = {sequence: resample(one, other, nearest=True) for sequence, one in volumes.items()}
        seconds = warm_seconds(lambda study=study: jobs.segment(study), repeats=3)
        tracemalloc.start()
        jobs.segment(study)
        peak_bytes = tracemalloc.get_traced_memory()[1] + sum(one.array.nbytes for one in study.values())
        tracemalloc.stop()
        print(f"Arrays to masks, {name}: {seconds:.2f} s, {peak_bytes / 1e9:.2f} GB")


if __name__ == "__main__":
    clean = load_study(Path(sys.argv[1])).volumes
    time_raw_studies(clean)
    time_sizes(clean)
