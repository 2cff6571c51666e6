"""Times outlining beside MONAI's BraTS network: python Testing/benchmarks/segmentation.py CASE"""

import json
import sys
import tempfile
from pathlib import Path

from peer import cold_command, monai_pass_seconds


def main(case):
    peer = monai_pass_seconds()
    print(f"MONAI's network, one pass: {peer:.2f} s")
    for preset in ("default", "dtcwt-drl"):
        with tempfile.TemporaryDirectory() as out:
            seconds, gigabytes = cold_command("segment", case, "--out", out, "--preset", preset)
            timings = json.loads((Path(out) / "result.json").read_text())["timings_s"]
        print(f"Whole command, cold, {preset}: {seconds:.2f} s, {peer / seconds:.1f}x, {gigabytes:.2f} GB")
        for stage, stage_seconds in timings.items():
            print(f"  {stage}: {stage_seconds:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
