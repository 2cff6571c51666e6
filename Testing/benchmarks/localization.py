"""Times tumor localization beside MONAI's BraTS network: python Testing/benchmarks/localization.py CASE"""

import statistics
import sys
import tempfile
from pathlib import Path

from peer import cold_command, monai_pass_seconds, warm_seconds


def main(case):
    peer = monai_pass_seconds()
    print(f"MONAI's network, one pass: {peer:.2f} s")
    with tempfile.TemporaryDirectory() as out:
        # A child starts with its parent's peak memory, so this comes before the engine is imported.
        seconds, gigabytes = cold_command("localize", case, "--out", out, repeats=5)
    print(f"Whole command, cold: {seconds:.2f} s, {peer / seconds:.1f}x, {gigabytes:.2f} GB")

    import numpy as np

    from brainrl import jobs
    from brainrl.imaging.geometry import Grid
    from brainrl.imaging.resample import resample
    from brainrl.imaging.study import load_study

    study = load_study(Path(case))
    sizes = {"as given": study.volumes}
    for name, step in (("an eighth of the voxels", 2.0), ("ten times the voxels", 0.465)):
        grid = study.reference.grid
        other = Grid(tuple(int(n / step) for n in grid.shape), grid.affine @ np.diag([step] * 3 + [1]))
        sizes[name] = {
            sequence: resample(one, other, nearest=True) for sequence, one in study.volumes.items()
        }
    for name, volumes in sizes.items():
        seconds = warm_seconds(lambda volumes=volumes: jobs.localize(volumes))
        print(f"Arrays to findings, {name}: {seconds:.2f} s, {peer / seconds:.1f}x")
    runs = [jobs.localize(study.volumes).timings_s for _ in range(5)]
    for stage in runs[0]:
        print(f"  {stage}: {statistics.median(run[stage] for run in runs):.3f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
