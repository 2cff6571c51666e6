"""Times every per-study job through the command line, Python and Slicer's logic, beside MONAI's network.

    python Testing/benchmarks/speed.py TUMOR_CASE T1_CASE [--job NAME] [--size NAME]

TUMOR_CASE is a stripped study with four sequences and a mask, and T1_CASE a stripped T1. Run it on a quiet
Linux machine. Each measurement has a process of its own, so that it starts cold and has its own peak memory.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from peer import cold_command, monai_pass_seconds, warm_seconds

sys.path.insert(0, str(Path(__file__).parents[1]))

VOXEL_MM = {"small": 2, "usual": 1, "large": 0.464}
AGE = 75


class Job(NamedTuple):
    """`python` takes `brainrl.jobs`, a study and a mask; `slicer` a module's logic and a mask's node."""

    study: str
    command: str
    python: object
    module: str
    slicer: object


def outline_hippocampus(logic, _):
    logic.setTarget("hippocampus")
    return logic.outline()


def segmenting(study):
    return Job(
        study,
        "segment {case}",
        lambda jobs, one, _: jobs.segment(one),
        "Localizer",
        lambda logic, _: logic.outline(),
    )


def classifying(task):
    return Job(
        "tumor", f"classify {task} {{case}} --mask {{mask}} --age {AGE}",
        lambda jobs, one, mask: jobs.classify_study(task, one, mask=mask, age=AGE),
        "Classifier", lambda logic, mask: logic.classify(task, mask, AGE),
    )  # fmt: skip


JOBS = {
    "localize": Job(
        "tumor", "localize {case}", lambda jobs, one, _: jobs.localize(one),
        "Localizer", lambda logic, _: logic.localize(),
    ),
    "segment": segmenting("tumor"),
    "segment-raw": segmenting("raw"),
    "localize-hippocampus": Job(
        "t1", "localize {case} --target hippocampus", lambda jobs, one, _: jobs.localize_hippocampus(one),
        "Localizer", lambda logic, _: logic.localize(target="hippocampus"),
    ),
    "segment-hippocampus": Job(
        "t1", "segment {case} --target hippocampus", lambda jobs, one, _: jobs.segment_hippocampus(one),
        "Localizer", outline_hippocampus,
    ),
    "dementia": Job(
        "t1", f"classify dementia {{case}} --age {AGE}",
        lambda jobs, one, _: jobs.classify_dementia(one, age=AGE),
        "Classifier", lambda logic, _: logic.classify("dementia", age=AGE),
    ),
    "grade": classifying("grade"),
    "survival": classifying("survival"),
    "radiomics": Job(
        "tumor", "radiomics {case} {mask}", lambda jobs, one, mask: jobs.study_radiomics(one, mask),
        "Classifier", lambda logic, mask: logic.setMask(mask) or logic.measure(),
    ),
}  # fmt: skip


def write_inputs(tumor_case, t1_case, folder, size):
    """A raw study is synthetic: a made-up skull, bias and movement, and 5 mm slices unless large."""
    import numpy as np
    from degradation import raw_study

    from brainrl.imaging.cases import Case
    from brainrl.imaging.formats.io import read_volume, write_volume
    from brainrl.imaging.geometry import Grid, Volume
    from brainrl.imaging.resample import resample
    from brainrl.imaging.study import load_study

    def write(name, volumes, mask, steps):
        (Path(folder) / name).mkdir()
        for role, one in {**volumes, "seg": mask}.items():
            shape = tuple((np.divide(one.array.shape, steps)).astype(int).tolist())
            moved = resample(one, Grid(shape, one.affine @ np.diag([*steps, 1])), nearest=role == "seg")
            write_volume(
                Volume(moved.array.astype(one.array.dtype), moved.affine),
                Path(folder) / name / f"{role}.nii.gz",
            )

    step = VOXEL_MM[size]
    for name, case in (("t1", t1_case), ("tumor", tumor_case)):
        volumes, mask = load_study(case).volumes, read_volume(Case(name, Path(case)).reference())
        write(name, volumes, mask, [step] * 3)
    raw = raw_study(volumes, 0, slice_mm=1 if size == "large" else 5)
    write(
        "raw", raw.volumes, mask, {"small": (2, 2, 1), "usual": (1, 1, 1), "large": (0.707, 0.707, 1)}[size]
    )


def time_python(name, case):
    """Cold: imports, reading and the job. Warm: from arrays in memory to the result."""
    start, mask = time.perf_counter(), Path(case) / "seg.nii.gz"
    from brainrl import jobs

    JOBS[name].python(jobs, case, mask)
    cold = time.perf_counter() - start
    from brainrl.imaging.study import load_study, load_volume

    study, mask = load_study(case).volumes, load_volume(mask)
    return cold, warm_seconds(lambda: JOBS[name].python(jobs, study, mask))


def time_slicer(name, case):
    """From the logic's call to the nodes. Cold, that includes starting the worker."""
    from slicer_support.application import load_case, running_desktop

    job, seconds = JOBS[name], []
    with running_desktop() as desktop:
        logic = getattr(__import__(f"BrainRL{job.module}"), f"BrainRL{job.module}Logic")()
        for _ in range(3):
            desktop.scene.Clear()
            mask = load_case(Path(case))
            logic.fillVolumes()
            start = time.perf_counter()
            job.slicer(logic, mask).wait()
            seconds.append(time.perf_counter() - start)
    return seconds[0], statistics.mean(seconds[1:])


def in_own_process(function, *arguments):
    call = f"import json, speed; print(json.dumps(speed.{function.__name__}(*{list(map(str, arguments))!r})))"
    run = subprocess.run(
        [sys.executable, "-c", call], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    if run.returncode:
        sys.exit(run.stderr)
    return json.loads(run.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs=2, type=lambda text: Path(text).resolve())
    parser.add_argument("--job", action="append", choices=JOBS)
    parser.add_argument("--size", action="append", choices=VOXEL_MM)
    given = parser.parse_args()
    peer = monai_pass_seconds()
    print(f"One pass of MONAI's network: {peer:.1f} s")
    print(f"brainrl --help: {cold_command('--help', repeats=5)[0]:.2f} s\n")
    print("| Job | Size | Command, s | GB | Times faster | Python cold | Warm | Slicer cold | Warm |")
    print("|---" * 9 + "|", flush=True)
    for size in given.size or VOXEL_MM:
        with tempfile.TemporaryDirectory() as folder:
            in_own_process(write_inputs, *given.cases, folder, size)
            for name in given.job or JOBS:
                case, out = (
                    Path(folder) / JOBS[name].study,
                    Path(folder) / f"{name}{'.csv' * (name == 'radiomics')}",
                )
                arguments = [
                    word.format(case=case, mask=case / "seg.nii.gz") for word in JOBS[name].command.split()
                ]
                seconds, gigabytes = cold_command(
                    *arguments, "--out", out, repeats=3 if size == "usual" else 1
                )
                others = [*in_own_process(time_python, name, case), *in_own_process(time_slicer, name, case)]
                cells = [
                    f"{seconds:.2f}",
                    f"{gigabytes:.2f}",
                    f"{peer / seconds:.1f}",
                    *(f"{one:.2f}" for one in others),
                ]
                print("|", " | ".join([name, size, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
