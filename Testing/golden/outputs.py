"""Records what every job writes and prints, and lists the differences between two records.

    python Testing/golden/outputs.py record DIR [--only GROUP...]
    python Testing/golden/outputs.py compare BEFORE AFTER

It shows that a change to the code changes no output. Records are exact on one machine, and hold
patients' images from `BRAINRL_DATA`, so they are not committed.
"""

import argparse
import os
import shutil
import sys
import time
import traceback
import warnings
from contextlib import chdir
from pathlib import Path


def record(folder, only):
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    os.environ |= {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "COLUMNS": "120"}
    sys.path.insert(1, str(Path(__file__).resolve().parents[2]))
    warnings.simplefilter("ignore")  # Each shows once per process, so it would depend on the groups before.
    from groups import GROUPS

    if unknown := set(only or ()) - set(GROUPS):
        sys.exit(f"No group {', '.join(unknown)}. Choose among: {' '.join(GROUPS)}")
    has_failed = False
    for name in only or GROUPS:
        started = time.process_time()
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name / "in").mkdir(parents=True)
        with chdir(folder / name):
            try:
                GROUPS[name]()
            except Exception:
                traceback.print_exc()
                has_failed = True
            # A comparison's checkpoints are named for the dates of its input files.
            for leftover in [Path("in"), *Path().glob("*/checkpoints-*")]:
                shutil.rmtree(leftover)
        print(f"{name}: {time.process_time() - started:.0f} s", flush=True)
    return has_failed


def compare(before, after):
    from contents import differences, read

    groups = sorted(path.name for path in after.iterdir())
    files = {
        path.relative_to(root)
        for root in (before, after)
        for name in groups
        for path in (root / name).rglob("*")
    }
    count = 0
    for file in sorted(files):
        old, new = before / file, after / file
        if old.exists() != new.exists():
            lines = [f"{file}: {'missing' if old.exists() else 'new'}"]
        elif old.is_dir() or old.read_bytes() == new.read_bytes():
            continue
        else:
            lines = list(
                differences(read(file.name, old.read_bytes()), read(file.name, new.read_bytes()), f"{file}:")
            )
        count += bool(lines)
        print(*lines, sep="\n", end="\n" * bool(lines))
    print(f"{count} of {len(files)} files differ in: {' '.join(groups)}")
    if left_out := sorted({path.name for path in before.iterdir()} - set(groups)):
        print(f"Not recorded in {after}: {' '.join(left_out)}")
    return count > 0 or not files


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    recording, comparing = commands.add_parser("record"), commands.add_parser("compare")
    recording.add_argument("folder", type=Path)
    recording.add_argument("--only", nargs="+", metavar="GROUP")
    recording.set_defaults(command=record)
    comparing.add_argument("before", type=Path)
    comparing.add_argument("after", type=Path)
    comparing.set_defaults(command=compare)
    arguments = vars(parser.parse_args())
    sys.exit(int(arguments.pop("command")(**arguments)))
