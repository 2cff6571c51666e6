"""What agents look for. Each module here that has a `TARGET` gets every job, command and view."""

import importlib
import pkgutil
from functools import cache

from brainrl.errors import InputError
from brainrl.imaging.labels import Part
from brainrl.targets.target import Target


@cache
def all_targets() -> dict[str, Target]:
    """The default comes first."""
    modules = [importlib.import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__)]
    found = [module.TARGET for module in modules if hasattr(module, "TARGET")]
    return {target.name: target for target in sorted(found, key=lambda target: not target.is_default)}


def target_named(name: str) -> Target:
    if name not in all_targets():
        raise InputError(f"no such target; choose one of {', '.join(all_targets())}", about=name)
    return all_targets()[name]


def target_of_job(job: str) -> Target | None:
    """`job` is a job's name, or a result's kind."""
    return next((one for one in all_targets().values() if job in map(one.job, ("localize", "segment"))), None)


def part_named(key: str) -> Part:
    return next(target.parts[key] for target in all_targets().values() if key in target.parts)
