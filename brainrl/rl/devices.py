"""Where networks run, and in which precision."""

import torch

from brainrl.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    if not available.get(name):
        usable = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f"device {name} is not available here; choose one of auto, {usable}")
    return torch.device(name)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def fast_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it would be slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=wanted and torch.cuda.is_bf16_supported())
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)  # Absent before torch 2.5.
    return torch.autocast("cpu", torch.bfloat16, enabled=wanted and device.type == "cpu" and has_bfloat16())
