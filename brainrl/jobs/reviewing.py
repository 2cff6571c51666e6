"""The jobs behind Slicer's Cohort tab, its worklist and its Report button."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from brainrl import jobs
from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.cohorts.results import CaseEvent
from brainrl.errors import InputError
from brainrl.imaging.cases import is_cohort, list_cases
from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.formats.nifti_forms import apart_mm
from brainrl.imaging.geometry import Volume
from brainrl.imaging.resample import resample
from brainrl.imaging.sequences import BRAIN_MASK
from brainrl.imaging.study import StudySource, load_study
from brainrl.localize.studies import read_for
from brainrl.progress import Progress, Update, silent
from brainrl.report import dementia_preview, preview
from brainrl.report.pages import write_report
from brainrl.report.panels import Outlines
from brainrl.results import RESULT_FORMAT, Localization
from brainrl.reviews import (
    RESULT_FILE,
    Review,
    findings_folder,
    read_result,
    read_review,
    run_id,
    write_review,
)
from brainrl.segment.results import Segmentation
from brainrl.storage.files import free_path, write_json
from brainrl.storage.outputs import CORNERS, IMAGES
from brainrl.storage.staging import recover, staged_output
from brainrl.storage.standing import SAME_PLACE_MM, lie_alike
from brainrl.stored_results import reading, result_from_json
from brainrl.targets import target_named


def run_cases(
    job: Any, data: Path, on_case: Callable[[CaseEvent], None], progress: Progress, **options: Any
) -> None:
    """`run_cohort`, for several cases only. The panel reads the outcome from the cohort's summary."""
    progress(Update("Listing the cases"))
    if not is_cohort(data) or not list_cases(data):
        raise InputError("is not a folder or table of several cases; load one study under Study", about=data)
    jobs.run_cohort(job, data, on_case=on_case, progress=progress, **options)


def scan(root: Path, out: Path, rules: Path | None, progress: Progress) -> Path:
    """Returns the table's path, since Slicer could not import the class of the job's own result."""
    jobs.scan(root, out, rules=rules, progress=progress)
    return out


def open_case(data: Path, out: Path, case: str, progress: Progress = silent) -> dict[str, Any]:
    """One case of a cohort, with no search: its `study`, its `result` with that `run`'s ID, and `review`.

    A result keeps no path, so the images come from `data`, and must have the voxels and the grid it read.
    """
    progress(Update("Reading the case"))
    recover(out / case)
    folder = findings_folder(out / case)
    result = read_result(folder)
    with reading(result, Path(case)):
        found = result_from_json(result)
    if not isinstance(found, Localization):
        raise InputError("its result has no findings to review", about=case)
    listed = next((one for one in list_cases(data) if one.name == case), None)
    if listed is None:
        raise InputError(
            f"has no case {case}; choose the cases that these results were made from", about=data
        )
    study = load_study(listed.study)
    is_outline = isinstance(found, Segmentation)
    stored = read_volume(folder / ("segmentation.nii.gz" if is_outline else "gradcam.nii.gz"))
    has_voxels = IMAGES in result and result[IMAGES].items() <= study.checksums.items()
    is_in_place = lie_alike(result.get(CORNERS, {}), study.corners_ras_mm)
    if not (has_voxels and is_in_place and _lies_on(stored, study.volumes[found.reference])):
        raise InputError("these are not the images that its result was made from; run it again", about=case)
    volumes = {name: volume for name, volume in study.volumes.items() if name in found.inputs}
    volumes |= {BRAIN_MASK: study.brain_mask} if study.brain_mask else {}
    found = result_from_json(result, **{"labels" if is_outline else "gradcam": stored})
    return {"study": volumes, "result": found, "run": run_id(result), "review": read_review(folder)}


def refresh_reports(out: Path, case: str) -> Path:
    """Rebuild a reviewed case's page, which is returned, and the cohort's."""
    page = write_report(out / case, case)
    write_report(out)
    return page


def report_findings(
    folder: Path,
    study: StudySource,
    found: Localization,
    review: Review,
    *,
    outline: dict[str, Any] | None = None,
    labels: Volume | None = None,
    case_id: str = "",
    progress: Progress = silent,
) -> Path:
    """Write the page of a reviewed run as a new file in `folder`. `outline` is what an outline adds to it.

    `labels` numbers that outline's segments from 1, in their order.
    """
    progress(Update("Drawing the report"))
    target = target_named(found.target)
    prepared = read_for(target, study)[1]
    found = replace(found, midline_ras_mm=prepared.center_ras_mm, rightward_ras=prepared.rightward_ras)
    outlines = None
    if outline and labels is not None:
        segments = target.segments(outline["volumes_ml"])
        parts = dict(enumerate(segments.values(), 1))
        outlines = Outlines.of_parts(resample(labels, prepared.grid, nearest=True).array, parts)
    with staged_output(folder) as staging:
        preview.write_preview(staging / "preview.png", prepared, found, outlines)
        write_json(
            staging / RESULT_FILE,
            found.to_json() | (outline or {}) | {"kind": target.job("segment" if outline else "localize")},
        )
        write_review(staging, replace(review, run=run_id(read_result(staging))))
        return _page_alone(staging, folder, case_id)


def report_estimate(
    folder: Path, estimate: dict[str, Any], shown: DementiaPrediction | None = None, case_id: str = ""
) -> Path:
    """The same for an estimate, given as in `result.json`. A dementia estimate also has a picture."""
    with staged_output(folder) as staging:
        if shown:
            dementia_preview.write_preview(staging / "preview.png", shown)
        write_json(staging / RESULT_FILE, {**estimate, "format": RESULT_FORMAT, "kind": estimate["task"]})
        return _page_alone(staging, folder, case_id)


def _lies_on(stored: Volume, image: Volume) -> bool:
    """NIfTI holds no shear, so the mask of a tilted stack is stored at right angles."""
    return any(
        stored.array.shape == grid.shape and apart_mm(stored.affine, grid.affine, grid.shape) < SAME_PLACE_MM
        for grid in (image.grid, image.grid.unsheared())
    )


def _page_alone(staging: Path, folder: Path, case_id: str) -> Path:
    """Under a name of its own, so that it replaces no other patient's page."""
    name = free_path(folder, "BrainRL-report-{}.html").name
    page = write_report(staging, case_id).rename(staging / name)
    for part in [one for one in staging.iterdir() if one != page]:
        part.unlink()
    return folder / name
