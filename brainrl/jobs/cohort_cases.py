"""What a cohort's worker does with one case."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brainrl.cohorts.folders import note_images
from brainrl.cohorts.results import FEATURES_FILE, CaseOutcome
from brainrl.cohorts.running import Task
from brainrl.cohorts.sources import case_checksum
from brainrl.imaging.study import ImageSource, StudySource
from brainrl.jobs.specs import SPECS
from brainrl.jobs.study_files import result_folder
from brainrl.progress import Progress, silent
from brainrl.results import RESULT_FORMAT
from brainrl.storage.tables.files import write_table

_SHARED = ("scope", "task", "models", "class_names", "accuracy")
_RADIOMICS_SCOPE = "For research only, not for diagnosis."


def run_case(options: Mapping[str, Any], task: Task, progress: Progress) -> CaseOutcome:
    spec, own = SPECS[task.job], {"mask": task.mask, "age": task.age, "case": task.case.name}
    own = {name: value for name, value in own.items() if name in spec.study_options}
    if task.folder:
        note_images(task.folder, case_checksum(task.case, None, []))
    returned = spec.run(task.case.study, task.folder, progress=progress, **options, **own)
    result = returned.to_json()
    about = {name: result[name] for name in _SHARED if name in result}
    return CaseOutcome(
        task.case.name,
        "done",
        "",
        spec.summary_row(result),
        result["warnings"],
        spec.table_row(returned),
        about,
    )


@dataclass(frozen=True)
class MeasuredCase:
    result: dict[str, Any]
    row: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return self.result


def measure_case(
    study: StudySource,
    out: Path | None,
    *,
    mask: ImageSource,
    case: str,
    params: Path | Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> MeasuredCase:
    """The radiomics of one case, written as a result folder."""
    from brainrl.jobs.extracting import every_region, study_on_mask
    from brainrl.measure.radiomics.parameter_files import SETTINGS_COLUMN, load_parameters

    loaded, labels, mask_files = study_on_mask(study, mask)
    parameters = load_parameters(params)
    features = every_region(loaded, labels, parameters, progress)
    settings = parameters.texture_settings.model_dump(exclude_defaults=True)
    row = {SETTINGS_COLUMN: repr(settings), **{name: float(value) for name, value in features.items()}}
    result = {
        "format": RESULT_FORMAT,
        "task": "radiomics",
        "scope": _RADIOMICS_SCOPE,
        "sequences": list(loaded.volumes),
        "features": len(features),
        "inputs": loaded.inputs,
        "warnings": loaded.warnings,
    }
    if out:
        with result_folder(out, loaded, result.copy, mask_files) as staging:
            write_table(staging / FEATURES_FILE, {"case": [case], **{n: [v] for n, v in row.items()}})
    return MeasuredCase(result, row)
