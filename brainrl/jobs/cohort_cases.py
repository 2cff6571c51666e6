"""The radiomics of one case of a cohort."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brainrl.imaging.study import ImageSource, StudySource
from brainrl.jobs.extracting import every_region, study_on_mask
from brainrl.jobs.study_files import result_folder
from brainrl.measure.radiomics.parameter_files import SETTINGS_COLUMN, load_parameters
from brainrl.measure.results import Radiomics
from brainrl.progress import Progress, silent
from brainrl.storage.files import FEATURES_FILE
from brainrl.storage.tables.files import write_table


def measure_case(
    study: StudySource,
    out: Path | None,
    *,
    mask: ImageSource,
    case: str,
    params: Path | Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Radiomics:
    loaded, labels, mask_files = study_on_mask(study, mask)
    parameters = load_parameters(params)
    features = every_region(loaded, labels, parameters, progress)
    settings = parameters.texture_settings.model_dump(exclude_defaults=True)
    row = {SETTINGS_COLUMN: repr(settings), **{name: float(value) for name, value in features.items()}}
    about: dict[str, Any] = {"inputs": loaded.inputs, "warnings": loaded.warnings}
    result = Radiomics(figures=row, features=len(features), sequences=list(loaded.volumes), **about)
    if out:
        with result_folder(out, loaded, result, mask_files) as staging:
            write_table(staging / FEATURES_FILE, {"case": [case], **{n: [v] for n, v in row.items()}})
    return result
