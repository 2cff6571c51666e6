"""What a cohort costs per study, against the warm time of one study, and whether its memory stays flat.

    python Testing/benchmarks/cohort.py DATA [--job localize] [--studies 60] [--workers N]

Run it on a quiet machine. The cases of DATA are repeated until there are enough. The cohort's time is that
of the whole command, with its start, and both times include writing every output.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from brainrl.cohorts.results import CaseEvent
from brainrl.imaging.cases import list_cases
from brainrl.imaging.finding.layouts import find_sequences
from brainrl.imaging.sequences import SEQUENCES
from brainrl.storage.tables.files import write_table

TARGET = 1.2


def warm_seconds(job, studies, out):
    """The mean over the studies, each run once in a process that has run one before."""
    from brainrl import jobs

    run, seconds = getattr(jobs, job), {}
    run(studies[0], out / "first")
    for number, study in enumerate(studies):
        if str(study) not in seconds:
            start = time.perf_counter()
            run(study, out / str(number))
            seconds[str(study)] = time.perf_counter() - start
    return statistics.mean(seconds[str(study)] for study in studies)


def timed(command, log):
    """The command's seconds, and for each count of finished cases the peak MB of all its processes."""
    peaks, start = {}, time.perf_counter()
    with log.open("w") as errors, psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                megabytes = sum(one.memory_info().rss for one in (run, *run.children(recursive=True))) / 1e6
                finished = sum(bool(CaseEvent.parse(line)) for line in log.read_text().splitlines())
                peaks[finished] = max(megabytes, peaks.get(finished, 0))
            time.sleep(0.2)
    if run.returncode:
        sys.exit(log.read_text())
    return time.perf_counter() - start, peaks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--job", choices=("localize", "segment"), default="localize")
    parser.add_argument("--studies", type=int, default=60)
    parser.add_argument("--workers", help="By default, the command's own choice.")
    given = parser.parse_args()
    found = (case.study for case in list_cases(given.data.absolute()))
    images = (one if isinstance(one, Mapping) else find_sequences(one) for one in found)
    studies = list(itertools.islice(itertools.cycle(images), given.studies))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        columns = {sequence: [str(study.get(sequence, "")) for study in studies] for sequence in SEQUENCES}
        write_table(folder / "cases.csv", {"case": [f"study-{n}" for n in range(len(studies))], **columns})
        command = [sys.executable, "-m", "brainrl", given.job, folder / "cases.csv", "--out", folder / "out"]
        command += ["--workers", given.workers] if given.workers else []
        seconds, peaks = timed(command, folder / "log")
        resumed = timed(command, folder / "log")[0]
        warm = warm_seconds(given.job, studies, folder / "warm")
    each = seconds / len(studies)
    thirds = [
        max((mb for count, mb in peaks.items() if 3 * count // len(studies) == third), default=0)
        for third in range(3)
    ]
    print(f"{given.job}, {len(studies)} studies: {seconds:.1f} s, {each:.2f} s per study")
    print(f"Warm: {warm:.2f} s per study. Ratio: {each / warm:.2f} (target: at most {TARGET})")
    print("Peak memory of all processes, by thirds of the run: {:.0f}, {:.0f} and {:.0f} MB".format(*thirds))
    print(f"Resuming with nothing left to do: {resumed:.1f} s")


if __name__ == "__main__":
    main()
