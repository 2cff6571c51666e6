"""What each per-study job takes and gives. The command line, cohorts and the worker go by this table.

It loads no NumPy until the targets' jobs are asked for, so that help is instant.
"""

import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainrl.cohorts.results import PREDICTIONS_FILE
from brainrl.errors import InputError
from brainrl.storage.files import FEATURES_FILE, REPORT_FILE, RESULT_FILE

if TYPE_CHECKING:
    from brainrl.targets.target import Target

CLASSIFIERS = ("grade", "survival")
# What gives each case of a cohort its own value of an option.
_FOR_EACH_CASE = {"mask": ("mask_pattern",), "age": ("labels", "columns")}
_MAP, _MASK = ("gradcam.nii.gz", "preview.png"), ("segmentation.nii.gz", "preview.png")


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    name: str
    """Also the `kind` of its result."""
    function: str
    """`module:name`. It takes `study`, `out` and `progress`, returns a `Result`, and loads on first use."""
    about: str = ""
    """The help of its command, which is then made from this spec."""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The function's arguments that are part of the job."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The options that name a model folder, each with that model's task."""
    also_shipped: tuple[str, ...] = ()
    """Models that it may use besides: to outline a case that has no mask, or for a single slice."""
    options: tuple[str, ...] = ()
    """The other options that a cohort's cases share."""
    own_options: Mapping[str, tuple[type, str]] = field(default_factory=dict)
    """Such options that no other job has, each with its type and help."""
    study_options: tuple[str, ...] = ()
    """The options that describe one study."""
    mask_pattern: str | None = None
    """Finds each case's mask, where a cohort is given no pattern."""
    files: tuple[str, ...] = ()
    """What it always writes beside `result.json` and `report.html`."""
    table: str = ""
    """A cohort's further table, of each result's `table_row`."""

    @property
    def cohort_options(self) -> set[str]:
        for_cases = [name for option in self.study_options for name in _FOR_EACH_CASE.get(option, ())]
        return {*self.models, *self.options, *self.own_options, *for_cases}

    def check_output(self, out: Path, inputs: Collection[Path]) -> None:
        """Fail before the job, and not after it, if a folder or an input is in the way."""
        from brainrl.storage.making_room import check_room

        check_room(out, (RESULT_FILE, REPORT_FILE, *self.files), inputs)

    def load(self) -> Callable[..., Any]:
        return partial(pkgutil.resolve_name(self.function), **self.fixed)


_OTHER_JOBS = (
    *(
        JobSpec(
            name=task,
            function="brainrl.jobs:classify_study",
            fixed={"task": task},
            models={"model": task},
            also_shipped=("tumor", "segment"),
            options=("device",),
            study_options=("mask", "age"),
            files=(FEATURES_FILE,),
            table=PREDICTIONS_FILE,
        )
        for task in CLASSIFIERS
    ),
    JobSpec(
        name="dementia",
        function="brainrl.jobs:classify_dementia",
        models={"model": "dementia", "hippocampus_model": "hippocampus"},
        also_shipped=("hippocampus-slice",),
        options=("scene", "device"),
        study_options=("age",),
        files=(*_MAP, "aligned.nii.gz"),
        table=PREDICTIONS_FILE,
    ),
    JobSpec(
        name="radiomics",
        function="brainrl.jobs.cohort_cases:measure_case",
        options=("params",),
        study_options=("mask", "case"),
        mask_pattern="seg",
        files=(FEATURES_FILE,),
        table=FEATURES_FILE,
    ),
)
JOBS = {spec.name: spec for spec in _OTHER_JOBS}
"""All but `localize` and `segment`, which every target has."""


def _specs_of(target: "Target") -> Iterator[JobSpec]:
    shipped = (target.slice_model,) if target.bilateral else ()
    spec = partial(JobSpec, fixed={"target": target.name}, also_shipped=shipped)
    models, options = {"model": target.name}, ("min_confidence", "scene", "device")
    yield spec(
        name=target.job("localize"),
        function="brainrl.jobs:localize",
        models=models,
        options=options,
        study_options=("starts",),
        files=_MAP,
    )
    yield spec(
        name=target.job("segment"),
        function="brainrl.jobs:segment",
        models={"model": target.refiner, "tumor_model": target.name} if target.refiner else models,
        options=(*options, "preset") if target.refiner else options,
        study_options=() if target.bilateral else ("boxes", "mask"),
        files=_MASK,
    )


def all_specs() -> dict[str, JobSpec]:
    from brainrl.targets import all_targets

    return {spec.name: spec for target in all_targets().values() for spec in _specs_of(target)} | JOBS


def spec_of(job: str) -> JobSpec:
    if job not in (specs := all_specs()):
        raise InputError(f"no such job; choose one of {', '.join(specs)}", about=job)
    return specs[job]
