"""Where networks run, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from brainrl.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        # MPS only on request: the torch of Slicer on macOS lacks some 3D operations there.
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available.get(name):
        usable = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f"device {name} is not available here; choose one of auto, {usable}")
    return torch.device(name)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


@contextmanager
def single_threaded() -> Iterator[None]:
    """For many tiny operations, where waking other threads costs more than their help saves."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated, bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    in_hardware = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)  # Absent from older torch.
    return device.type == "cpu" and in_hardware()


def fast_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    kind = "cuda" if device.type == "cuda" else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=wanted and has_fast_bfloat16(device))
