"""One function per job. The command line and Slicer's worker only call these.

They load on first use, so that a job pays for no other job's imports. `__init__.pyi` lists them. Each target
also has `train_<target>`, `evaluate_<target>`, `localize_<target>` and `segment_<target>`, and a
`JobSpec` adds its function under its name.
"""

from functools import partial
from typing import Any

import lazy_loader

from brainrl.jobs.specs import JOBS

_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    verb, _, subject = name.partition("_")
    if name not in __all__ and verb in ("train", "evaluate", "localize", "segment"):
        from brainrl.targets import all_targets

        if target := all_targets().get(subject):
            kind = "bilateral" if target.bilateral else "lesions"
            function = _listed(f"{verb}_{kind}" if verb in ("train", "evaluate") else verb)
            job = partial(function, target=subject)
            job.__doc__ = function.__doc__
            return job
    return JOBS[name].load() if name in JOBS and name not in __all__ else _listed(name)
