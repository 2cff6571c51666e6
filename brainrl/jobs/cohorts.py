"""The job that runs any per-study job on a cohort."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from brainrl.classify.results import Columns, TablePrediction, TableSource
from brainrl.cohorts.folders import note_images, write_summary
from brainrl.cohorts.results import PREDICTIONS_FILE, CaseEvent, CaseOutcome, CohortResult, column_names
from brainrl.cohorts.running import Task, run_tasks
from brainrl.cohorts.sources import case_checksum
from brainrl.errors import InputError
from brainrl.jobs import cohort_plans
from brainrl.jobs.specs import JobSpec, all_specs, spec_of
from brainrl.progress import Progress, silent
from brainrl.storage.files import COHORT_FILE, COHORT_RECORDS, REPORT_FILE, RESULT_FILE, SUMMARY_FILE, Folder
from brainrl.storage.making_room import check_room
from brainrl.storage.outputs import BESIDE
from brainrl.storage.tables.files import write_table

_ALWAYS_WRITTEN = (SUMMARY_FILE, COHORT_FILE, REPORT_FILE)
_SHARED = ("scope", "task", "models", "class_names", "accuracy")
_DEFAULTS = {"min_confidence": 0.5, "scene": False, "device": "auto", "columns": Columns()}


def run_cohort(
    job: str,
    data: Folder,
    out: Folder | None = None,
    *,
    mask_pattern: str | None = None,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_case: Callable[[CaseEvent], None] = lambda event: None,
    progress: Progress = silent,
    **options: Any,
) -> CohortResult:
    """Run `job` on every case, into `out/<case>/`. Call it again to resume.

    A case that fails is named in the result's `failed`, and the others go on.

    Args:
        job: `localize` or `segment`, also with `_<target>`; `grade`, `survival`, `dementia` or `radiomics`.
        data: A folder of cases, a DICOM archive, or a table from `scan`.
        out: Also gets `summary.csv` and `report.html`, and `predictions.csv` or `features.csv`. Without it,
            nothing is written.
        mask_pattern: Finds each case's mask: `seg` for its own reference, or such as `*_mask.nii.gz`.
        labels: A table of ages. By default the data's own table, or a `cases.csv` in or beside the folder.
        workers: Local processes. By default, by cores and memory. With 1, the cases run in this process.
        scheduler: The address of a Dask scheduler, in place of local workers.
        on_case: Called as each case ends.
        options: Those of the job's own function that all cases share, such as `model`. Others are refused.

    Raises:
        InputError: If the data, an option or a model cannot be used. Then no case has run.
    """
    spec, named = spec_of(job), options | {"mask_pattern": mask_pattern, "columns": columns}
    given = {name: value for name, value in named.items() if value not in (None, _DEFAULTS.get(name))}
    for name in (*given, *["labels"] * (labels is not None)):
        if name not in spec.cohort_options:
            raise InputError(f"not an option of the job {job}", about=name)
    if workers is not None and (workers < 1 or scheduler is not None):
        raise InputError(
            "--workers needs to be 1 or more, and is not for --scheduler, whose cluster has its own"
        )
    own = {name: value for name, value in given.items() if name in options}
    options, settings = cohort_plans.checked_options(spec, own, is_local=scheduler is None)
    source, folder = Path(data).absolute(), None if out is None else Path(out).absolute()
    cases, ages = cohort_plans.cases_and_ages(spec, source, options.get("model"), labels, columns)
    taken = {*_ALWAYS_WRITTEN, RESULT_FILE, COHORT_RECORDS}
    taken |= {name for one in all_specs().values() for name in (one.table, BESIDE.format(one.name))}
    for case in (case for case in cases if case.name.casefold() in taken):
        raise InputError("the cohort's own file has this name; rename the case", about=case.name)
    inputs = [Path(one) for one in (source, labels, given.get("params")) if isinstance(one, str | Path)]
    if folder:
        check_room(folder, [*_ALWAYS_WRITTEN, *filter(None, [spec.table])], inputs)
    pattern = mask_pattern or spec.mask_pattern
    tasks = [Task(job, case, folder, settings, pattern, age) for case, age in zip(cases, ages, strict=True)]
    return run_tasks(
        partial(run_case, spec, options), tasks, partial(_write_tables, folder, inputs),
        workers=workers, scheduler=scheduler, on_case=on_case, progress=progress,
    )  # fmt: skip


def run_case(spec: JobSpec, options: Mapping[str, Any], task: Task, progress: Progress) -> CaseOutcome:
    own = {"mask": task.mask, "age": task.age, "case": task.case.name}
    own = {name: value for name, value in own.items() if name in spec.study_options}
    if task.folder:
        note_images(task.folder, case_checksum(task.case, None, []), all_specs())
    result = spec.load()(study=task.case.study, out=task.folder, progress=progress, **options, **own)
    about = {name: value for name, value in result.to_json().items() if name in _SHARED}
    cells, row = result.summary_row, result.table_row
    return CaseOutcome(task.case.name, "done", "", cells, result.warnings, row, about)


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
    predictions.write(folder)


def _write_tables(out: Path | None, inputs: list[Path], result: CohortResult) -> None:
    def add_table(staging: Path) -> None:
        if (table := spec_of(result.job).table) == PREDICTIONS_FILE:
            write_predictions(staging, predictions_of(result))
        elif table:
            write_table(staging / table, result.features)

    if out:
        write_summary(out, result, inputs, add_table)
