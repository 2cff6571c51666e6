"""Goes on without the GPU when its memory runs out. Importing this does not import torch."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CPU_NOTE = "The GPU ran out of memory, so the job ran on the CPU."
# Apple's GPUs and NVIDIA's libraries raise a plain RuntimeError.
_SIGNS = ("out of memory", "_STATUS_ALLOC_FAILED")
_notes: ContextVar[tuple[str, ...]] = ContextVar("notes", default=())


def device_warnings() -> tuple[str, ...]:
    """What a job under `falls_back_to_cpu` adds to its result's warnings."""
    return _notes.get()


def falls_back_to_cpu(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a job with the keyword `device`: run it again on the CPU.

    Jobs write only when they are done, and training resumes from its checkpoint, so a second run is safe.
    """

    @functools.wraps(job)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return job(*arguments, **options)
        except RuntimeError as error:
            import torch

            is_memory = isinstance(error, torch.cuda.OutOfMemoryError) or any(s in str(error) for s in _SIGNS)
            if not is_memory or options.get("device") == "cpu":
                raise
        torch.cuda.empty_cache()  # Out here, the traceback no longer holds the failed run's tensors.
        options["device"] = "cpu"
        token = _notes.set((CPU_NOTE,))
        try:
            return job(*arguments, **options)
        finally:
            _notes.reset(token)

    return guarded
