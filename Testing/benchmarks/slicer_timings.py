"""Measures what the Slicer side adds to the engine. Run it on a quiet Linux machine.

    python Testing/benchmarks/slicer_timings.py DATA/original/BraTS19_2013_3_1

It exits with status 1 if a target is missed.
"""

import argparse
import ctypes
import gc
import statistics
import sys
import time
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).parents[1]))

from slicer_support.application import load_case, running_desktop
from slicer_support.driving import rows, settle
from slicer_support.samples import add_roi

from brainrl.imaging.geometry import mask_bounds
from brainrl.scene.volumes import read_volume

WARM_UP_STUDIES = 2
# The allocator alone moves the worker by 45 MB between jobs. One leaked volume would add 18 MB a study.
LEAK_MB = 1


def spin(done):
    """Slicer's event loop, which holds the interpreter lock while idle. Returns its longest pause."""
    longest = 0.0
    while not done():
        start = time.perf_counter()
        slicer.app.processEvents()
        longest = max(longest, time.perf_counter() - start)
        ctypes.PyDLL(None).usleep(2000)
    return longest


def resident_mb(pid="self"):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def search(panel):
    """Seconds from the button to the filled table beyond the engine's own, and the window's longest pause."""
    start = time.perf_counter()
    panel.ui.findButton.click()
    pressing = time.perf_counter() - start
    pause = spin(lambda: panel.review.ui.findingsTable.rowCount or not panel.logic.workers.review.jobs)
    assert rows(panel.review.ui.findingsTable), panel.status.ui.messageLabel.text
    seconds = time.perf_counter() - start
    return seconds - sum(panel.logic.run.record["timings_s"].values()), max(pause, pressing)


def playback_ms(panel):
    """Of a search from the whole brain, since an agent on a good candidate stops at once."""
    flair = read_volume(panel.logic.volumes["flair"])
    panel.logic.searchFrom(add_roi(flair.grid.box(mask_bounds(flair.array > 0)))).wait()
    settle()
    slider, times = panel.replay.player.ui.stepSlider, []
    for step in range(slider.maximum):
        start = time.perf_counter()
        slider.value = step
        slicer.app.processEvents()
        times.append(1000 * (time.perf_counter() - start))
    return times


def cancel_s(panel):
    """For a job that never looks at its progress callback."""
    job = panel.logic.submit("timeit:timeit", stmt="while True: pass")
    running_at = time.perf_counter() + 0.5
    spin(lambda: time.perf_counter() > running_at)
    start = time.perf_counter()
    panel.status.ui.cancelButton.click()
    spin(lambda: job.done)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--studies", type=int, default=20)
    options = parser.parse_args()
    with running_desktop() as desktop:
        start = time.perf_counter()
        __import__("BrainRLLocalizer")
        loading = time.perf_counter() - start
        panel, searches, steps, memory, nodes = desktop.open("BrainRLLocalizer"), [], [], [], []
        spin(lambda: not panel.logic.workers.review.jobs)
        for _ in range(WARM_UP_STUDIES + options.studies):
            load_case(options.case)
            settle()
            searches.append(search(panel))
            steps += playback_ms(panel)
            desktop.scene.Clear()
            settle()
            gc.collect()
            memory.append((resident_mb(), resident_mb(panel.logic.workers.review.pid)))
            nodes.append(desktop.scene.GetNumberOfNodes())
        added, pauses = zip(*searches[WARM_UP_STUDIES:], strict=True)
        ours, workers = zip(*memory[WARM_UP_STUDIES:], strict=True)
        figures = [
            ("Importing the module (s)", loading, None),
            ("Button to nodes, beyond the engine, median (s)", statistics.median(added), 0.5),
            ("Longest pause of the window, median (s)", statistics.median(pauses), None),
            ("Playback step without drawing the slices, median (ms)", statistics.median(steps), 30),
            ("Cancelling a stuck job (s)", cancel_s(panel), 2),
            ("Nodes left behind", nodes[-1] - nodes[0], 0),
            ("Files left behind", len(list(desktop.scratch.glob("[!.]*"))), 0),
            ("Growth of Slicer's memory (MB a study)", growth(ours), LEAK_MB),
            ("Growth of the worker's memory (MB a study)", growth(workers), LEAK_MB),
        ]
    for name, value, limit in figures:
        print(f"{name:56} {value:8.2f}" + ("" if limit is None else f"   target {limit}"))
    print(f"Over {len(added)} studies and {len(steps)} steps. torch imported: {'torch' in sys.modules}")
    return any(limit is not None and value > limit for _, value, limit in figures) or "torch" in sys.modules


def growth(sizes):
    """Between the lows of the two halves: the allocator's caches come and go, a leak does not."""
    half = len(sizes) // 2
    return (min(sizes[half:]) - min(sizes[:half])) / half


if __name__ == "__main__":
    sys.exit(main())
