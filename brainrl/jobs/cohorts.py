"""The job that runs any per-study job on a cohort."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from brainrl.classify.results import Columns, TablePrediction, TableSource
from brainrl.cohorts.folders import write_summary
from brainrl.cohorts.results import (
    FEATURES_FILE,
    PREDICTIONS_FILE,
    SUMMARY_FILE,
    CaseEvent,
    CohortResult,
    JobName,
    column_names,
)
from brainrl.cohorts.running import Task, run_tasks
from brainrl.errors import InputError
from brainrl.imaging.sequences import MASK
from brainrl.jobs import cohort_plans
from brainrl.jobs.cohort_cases import run_case
from brainrl.jobs.specs import SPECS, spec_of
from brainrl.progress import Progress, silent
from brainrl.storage.files import COHORT_FILE, COHORT_RECORDS, REPORT_FILE, RESULT_FILE, Folder, write_json
from brainrl.storage.kinds import PREDICTIONS
from brainrl.storage.making_room import check_room
from brainrl.storage.outputs import BESIDE
from brainrl.storage.tables.files import write_table

_ALWAYS_WRITTEN = (SUMMARY_FILE, COHORT_FILE, REPORT_FILE)
_OWN_NAMES = (
    *_ALWAYS_WRITTEN,
    FEATURES_FILE,
    PREDICTIONS_FILE,
    RESULT_FILE,
    COHORT_RECORDS,
    *map(BESIDE.format, SPECS),
)
_DEFAULTS = {"min_confidence": 0.5, "scene": False, "device": "auto", "columns": Columns()}


def run_cohort(
    job: JobName,
    data: Folder,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    tumor_model: Path | str | None = None,
    hippocampus_model: Path | str | None = None,
    preset: str | Path | None = None,
    params: Path | str | Mapping[str, Any] | None = None,
    min_confidence: float = 0.5,
    scene: bool = False,
    mask_pattern: str | None = None,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    on_case: Callable[[CaseEvent], None] = lambda event: None,
    progress: Progress = silent,
) -> CohortResult:
    """Run `job` on every case, into `out/<case>/`. Call it again to resume.

    A case that fails is named in the result's `failed`, and the others go on. The options up to `scene` are
    those of the job's own function, and one that it does not have is refused.

    Args:
        job: `localize`, `segment`, `localize_hippocampus`, `segment_hippocampus`, `grade`, `survival`,
            `dementia` or `radiomics`.
        data: A folder of cases, a DICOM archive, or a table from `scan`.
        out: Also gets `summary.csv` and `report.html`, and `predictions.csv` or `features.csv`. Without it,
            nothing is written.
        mask_pattern: Finds each case's mask: `seg` for its own reference, or such as `*_mask.nii.gz`.
        labels: A table of ages. By default the data's own table, or a `cases.csv` in or beside the folder.
        workers: Local processes. By default, by cores and memory. With 1, the cases run in this process.
        scheduler: The address of a Dask scheduler, in place of local workers.
        on_case: Called as each case ends.

    Raises:
        InputError: If the data, an option or a model cannot be used. Then no case has run.
    """
    named = {
        "model": model, "tumor_model": tumor_model, "hippocampus_model": hippocampus_model, "preset": preset,
        "params": params, "min_confidence": min_confidence, "scene": scene, "device": device,
        "mask_pattern": mask_pattern, "columns": columns,
    }  # fmt: skip
    given = {name: value for name, value in named.items() if value not in (None, _DEFAULTS.get(name))}
    spec = spec_of(job)
    for name in (
        name for name in (*given, *["labels"] * (labels is not None)) if name not in spec.cohort_options
    ):
        raise InputError(f"not an option of the job {job}", about=name)
    if workers is not None and (workers < 1 or scheduler is not None):
        raise InputError(
            "--workers needs to be 1 or more, and is not for --scheduler, whose cluster has its own"
        )
    own = {name: value for name, value in given.items() if name not in ("mask_pattern", "columns")}
    options, settings = cohort_plans.checked_options(spec, own, is_local=scheduler is None)
    source, folder = Path(data).absolute(), None if out is None else Path(out).absolute()
    cases, ages = cohort_plans.cases_and_ages(job, source, options.get("model"), labels, columns)
    for case in (case for case in cases if case.name.casefold() in _OWN_NAMES):
        raise InputError("the cohort's own file has this name; rename the case", about=case.name)
    inputs = [Path(one) for one in (source, labels, params) if isinstance(one, str | Path)]
    if folder:
        check_room(folder, [*_ALWAYS_WRITTEN, *filter(None, [spec.table])], inputs)
    pattern = mask_pattern or (MASK if job == "radiomics" else None)
    tasks = [Task(job, case, folder, settings, pattern, age) for case, age in zip(cases, ages, strict=True)]
    return run_tasks(
        partial(run_case, options), tasks, partial(_write_tables, folder, inputs),
        workers=workers, scheduler=scheduler, on_case=on_case, progress=progress,
    )  # fmt: skip


def predictions_of(result: CohortResult) -> TablePrediction:
    """A classified cohort as one table. A case with no estimate has an empty prediction and a warning."""
    empty = {"prediction": "", "prediction_name": "", "far_from_training": False, "reason": ""}
    rows = [one.row | ({"reason": one.cause} if one.cause else {}) for one in result.cases]
    names = column_names([{"prediction": ""}, *rows])
    columns = {"case": [one.case for one in result.cases]} | {
        name: [empty.get(name, float("nan")) if row.get(name) is None else row[name] for row in rows]
        for name in dict.fromkeys(["prediction", *names])
    }
    warnings = [f"{one.case}: {one.cause}" for one in result.failed]
    warnings += reasons_listed({one.case: one.row.get("reason") for one in result.cases})
    about, classes = result.about, [name.removeprefix("p_") for name in names if name.startswith("p_")]
    class_names = about.get("class_names", {name: name for name in classes})
    return TablePrediction(
        result.job, columns, class_names, about.get("accuracy", ""), about.get("models", {}), warnings,
        about.get("scope", ""),
    )  # fmt: skip


def reasons_listed(reasons: Mapping[str, str | None]) -> list[str]:
    """A warning for each reason why some of the cases have no estimate."""
    if not any(reasons.values()):
        return []
    from brainrl.classify.cohort import listed  # Slow to import.

    return [
        f"{listed([case for case in reasons if reasons[case] == reason])}: not classified, {reason}"
        for reason in dict.fromkeys(filter(None, reasons.values()))
    ]


def write_predictions(folder: Path, predictions: TablePrediction) -> None:
    write_table(folder / PREDICTIONS_FILE, predictions.columns)
    write_json(folder / RESULT_FILE, {"kind": PREDICTIONS} | predictions.to_json())


def _write_tables(out: Path | None, inputs: list[Path], result: CohortResult) -> None:
    def add_table(staging: Path) -> None:
        if (table := SPECS[result.job].table) == PREDICTIONS_FILE:
            write_predictions(staging, predictions_of(result))
        elif table:
            write_table(staging / table, result.features)

    if out:
        write_summary(out, result, inputs, add_table)
