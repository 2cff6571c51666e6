"""The speed peer, one pass of the network in MONAI's BraTS bundle, and the timers that benchmarks share.

Needs `pip install monai`. Random weights take the same time as trained ones.
"""

import os
import statistics
import subprocess
import sys
import time

_ONE_PASS = """
import time, torch
from monai.networks.nets import SegResNet

network = SegResNet(
    blocks_down=[1, 2, 2, 4], blocks_up=[1, 1, 1], init_filters=16, in_channels=4, out_channels=3
)
study = torch.randn(1, 4, 240, 240, 160)
with torch.inference_mode():
    network.eval()(study[..., :32, :32, :32])
    start = time.perf_counter()
    network(study)
print(time.perf_counter() - start)
"""


def monai_pass_seconds():
    """Wall seconds of the forward pass alone, in a process of its own."""
    return float(subprocess.run([sys.executable, "-c", _ONE_PASS], check=True, stdout=subprocess.PIPE).stdout)


def warm_seconds(function, repeats=3):
    """Median wall seconds of a function that has run before."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def cold_command(*arguments, repeats=3):
    """Median wall seconds and peak gigabytes of a `brainrl` command. Linux only."""
    seconds, gigabytes = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "brainrl", *map(str, arguments)], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        if status:
            raise SystemExit(f"brainrl {arguments[0]} failed")
        gigabytes.append(usage.ru_maxrss * 1024 / 1e9)
    return statistics.median(seconds), max(gigabytes)
