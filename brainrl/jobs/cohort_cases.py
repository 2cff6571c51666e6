"""What a cohort's worker does with one case."""

from collections.abc import Mapping
from typing import Any

from brainrl import jobs
from brainrl.cohorts.figures import figures_of, prediction_row
from brainrl.cohorts.results import FEATURES_FILE, CaseOutcome, JobName
from brainrl.cohorts.running import Task
from brainrl.jobs.study_files import result_folder
from brainrl.progress import Progress
from brainrl.results import RESULT_FORMAT
from brainrl.tables.files import write_table

_SHARED = ("scope", "task", "models", "class_names", "accuracy")
_RADIOMICS_SCOPE = "For research only, not for diagnosis."


def run_case(job: JobName, options: Mapping[str, Any], task: Task, progress: Progress) -> CaseOutcome:
    if job == "radiomics":
        result, row = _measure(task, options, progress)
    else:
        result = _run(job, {**options, "progress": progress}, task).to_json()
        row = prediction_row(result) if "prediction" in result else {}
    about = {name: result[name] for name in _SHARED if name in result}
    return CaseOutcome(task.case.name, "done", "", figures_of(job, result), result["warnings"], row, about)


def _run(job: JobName, options: dict[str, Any], task: Task) -> Any:
    study, folder = task.case.study, task.folder
    if job in ("grade", "survival"):
        return jobs.classify_study(job, study, folder, mask=task.mask, age=task.age, **options)
    if job == "dementia":
        return jobs.classify_dementia(study, folder, age=task.age, **options)
    if job == "segment":
        return jobs.segment(study, folder, mask=task.mask, **options)
    return getattr(jobs, job)(study, folder, **options)


def _measure(
    task: Task, options: Mapping[str, Any], progress: Progress
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The case's `result.json`, and its row of features."""
    from brainrl.jobs.extracting import every_region, study_on_mask
    from brainrl.radiomics.parameter_files import SETTINGS_COLUMN, load_parameters

    case, mask = task.case, task.mask or task.case.reference()
    study, labels, mask_files = study_on_mask(case.study, mask)
    parameters = load_parameters(options.get("params"))
    features = every_region(study, labels, parameters, progress)
    settings = parameters.texture_settings.model_dump(exclude_defaults=True)
    row = {SETTINGS_COLUMN: repr(settings), **{name: float(value) for name, value in features.items()}}
    result = {
        "format": RESULT_FORMAT,
        "task": "radiomics",
        "scope": _RADIOMICS_SCOPE,
        "sequences": list(study.volumes),
        "features": len(features),
        "inputs": study.inputs,
        "warnings": study.warnings,
    }
    if task.folder:
        with result_folder(task.folder, study, result.copy, mask_files) as staging:
            write_table(staging / FEATURES_FILE, {"case": [case.name], **{n: [v] for n, v in row.items()}})
    return result, row
