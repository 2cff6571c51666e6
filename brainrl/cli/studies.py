"""How every per-study command runs its job: on one study, or on a cohort."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainrl.cli import cohorts, options
from brainrl.errors import InputError

if TYPE_CHECKING:
    from brainrl.cohorts.results import JobName

_FOR_MANY_INSTEAD = {
    "brain_mask": "; a table of cases has the column brain_mask",
    "age": "; a table gives the ages",
}


def run_job(
    job: "JobName",
    case: Path | None,
    out: Path,
    images: Mapping[str, Path | None],
    *,
    brain_mask: Path | None,
    workers: int | None,
    scheduler: str | None,
    flags: Mapping[str, str] | None = None,
    **named: Any,
) -> Any:
    """Return one study's result. For a cohort, print how it went, and exit.

    `named` are the job's options. `flags` names those that the command line calls otherwise.
    """
    from brainrl.jobs.specs import SPECS

    def flag(name: str) -> str:
        return f"--{(flags or {}).get(name, name).replace('_', '-')}"

    spec, given = SPECS[job], {name: value for name, value in named.items() if value not in (None, [])}
    for name in (name for name in given if name not in (*spec.cohort_options, *spec.study_options)):
        raise InputError(f"{flag(name)} is not an option of {job.replace('_', ' --target ')}")
    if cohorts.names_cohort(case, scheduler, *images.values()):
        if "mask" in given:
            given["mask_pattern"] = str(given.pop("mask"))
        for_one = ["brain_mask"] * bool(brain_mask) + [name for name in given if name in spec.study_options]
        for name in for_one:
            raise InputError(f"{flag(name)} is for one case{_FOR_MANY_INSTEAD.get(name, '')}")
        cohorts.finish(cohorts.run(job, case, out, workers=workers, scheduler=scheduler, **given), out)
    given.pop("columns", None)
    if "labels" in given:
        raise InputError("--labels is for a table or a folder of cases; give one case's age with --age")
    spec.check_output(out, [path for path in (*images.values(), brain_mask, given.get("mask")) if path])
    return spec.run(options.study_source(case, **images, brain_mask=brain_mask), out, **given)
