"""What each per-study job takes and gives. The command line and cohorts both go by this table."""

import importlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brainrl.cohorts import figures
from brainrl.cohorts.results import FEATURES_FILE, PREDICTIONS_FILE, JobName
from brainrl.errors import InputError
from brainrl.storage.files import REPORT_FILE, RESULT_FILE
from brainrl.storage.making_room import check_room

# What gives each case of a cohort its own value of an option.
_FOR_EACH_CASE = {"mask": ("mask_pattern",), "age": ("labels", "columns")}


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    name: JobName
    """Also the `kind` of its `result.json`."""
    function: str
    """`module:name`, below `brainrl.jobs`. It takes `study`, `out` and `progress`, and loads on first use."""
    fixed: Mapping[str, str] = field(default_factory=dict)
    """The function's arguments that are part of the job."""
    models: Mapping[str, str] = field(default_factory=dict)
    """The options that name a model folder, each with that model's task."""
    also_shipped: tuple[str, ...] = ()
    """Models that it may use besides: to outline a case that has no mask, or for a single slice."""
    options: tuple[str, ...] = ()
    """The other options that a cohort's cases share."""
    study_options: tuple[str, ...] = ()
    """The options that describe one study."""
    files: tuple[str, ...]
    """What it always writes beside `result.json` and `report.html`."""
    summary_row: Callable[[Mapping[str, Any]], dict[str, Any]]
    """A case's cells in `summary.csv`, from its `result.json`."""
    table: str = ""
    """A cohort's further table, if it has one."""
    table_row: Callable[[Any], dict[str, Any]] = lambda result: {}
    """A case's cells there, from what the function returns."""

    @property
    def cohort_options(self) -> set[str]:
        for_cases = [name for option in self.study_options for name in _FOR_EACH_CASE.get(option, ())]
        return {*self.models, *self.options, *for_cases}

    def check_output(self, out: Path, inputs: Collection[Path]) -> None:
        """Fail before the job, and not after it, if a folder or an input is in the way."""
        check_room(out, (RESULT_FILE, REPORT_FILE, *self.files), inputs)

    def run(self, study: Any, out: Path | None, **options: Any) -> Any:
        module, _, name = self.function.partition(":")
        function = getattr(importlib.import_module(f"brainrl.jobs.{module}"), name)
        return function(study=study, out=out, **self.fixed, **options)


_SEARCH = ("min_confidence", "scene", "device")
_MAP, _MASK = ("gradcam.nii.gz", "preview.png"), ("segmentation.nii.gz", "preview.png")
_ESTIMATE: dict[str, Any] = {
    "summary_row": figures.estimate,
    "table": PREDICTIONS_FILE,
    "table_row": lambda result: figures.prediction_row(result.to_json()),
}
_HIPPOCAMPUS: dict[str, Any] = {
    "fixed": {"target": "hippocampus"},
    "models": {"model": "hippocampus"},
    "also_shipped": ("hippocampus-slice",),
    "options": _SEARCH,
}


def _classifier(task: JobName) -> JobSpec:
    return JobSpec(
        name=task,
        function="classifying:classify_study",
        fixed={"task": task},
        models={"model": task},
        also_shipped=("tumor", "segment"),
        options=("device",),
        study_options=("mask", "age"),
        files=(FEATURES_FILE,),
        **_ESTIMATE,
    )


SPECS: dict[str, JobSpec] = {
    spec.name: spec
    for spec in (
        JobSpec(
            name="localize",
            function="localizing:localize",
            models={"model": "tumor"},
            options=_SEARCH,
            study_options=("starts",),
            files=_MAP,
            summary_row=figures.tumor_search,
        ),
        JobSpec(
            name="segment",
            function="segmenting:segment",
            models={"model": "segment", "tumor_model": "tumor"},
            options=(*_SEARCH, "preset"),
            study_options=("boxes", "mask"),
            files=_MASK,
            summary_row=figures.tumor_outline,
        ),
        JobSpec(
            name="localize_hippocampus",
            function="localizing:localize",
            study_options=("starts",),
            files=_MAP,
            summary_row=figures.hippocampus_search,
            **_HIPPOCAMPUS,
        ),
        JobSpec(
            name="segment_hippocampus",
            function="segmenting:segment",
            files=_MASK,
            summary_row=figures.hippocampus_outline,
            **_HIPPOCAMPUS,
        ),
        _classifier("grade"),
        _classifier("survival"),
        JobSpec(
            name="dementia",
            function="classifying_dementia:classify_dementia",
            models={"model": "dementia", "hippocampus_model": "hippocampus"},
            also_shipped=("hippocampus-slice",),
            options=("scene", "device"),
            study_options=("age",),
            files=(*_MAP, "aligned.nii.gz"),
            **_ESTIMATE,
        ),
        JobSpec(
            name="radiomics",
            function="cohort_cases:measure_case",
            options=("params",),
            study_options=("mask", "case"),
            files=(FEATURES_FILE,),
            summary_row=figures.radiomics,
            table=FEATURES_FILE,
            table_row=lambda result: result.row,
        ),
    )
}


def spec_of(job: str) -> JobSpec:
    if job not in SPECS:
        raise InputError(f"no such job; choose one of {', '.join(SPECS)}", about=job)
    return SPECS[job]
