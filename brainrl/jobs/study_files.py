"""The files that a job on one study leaves in its output folder."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.study import Study
from brainrl.report.pages import add_report
from brainrl.report.preview import write_preview
from brainrl.results import Localization, Result
from brainrl.segment.results import Segmentation
from brainrl.storage.files import Folder
from brainrl.storage.outputs import CORNERS, IMAGES
from brainrl.storage.staging import staged_output
from brainrl.targets import part_named

_GRADCAM_NOTE = "BrainRL Grad-CAM. For research only, not for diagnosis."


@contextmanager
def result_folder(
    out: Folder, study: Study, result: Result, more_inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a staging folder for pictures and images. `result.json` and `report.html` then join them."""
    page = partial(add_report, out=Path(out), case_id=study.nameless(Path(out).resolve().name))
    with staged_output(Path(out), [*study.files, *more_inputs], finish=page) as staging:
        yield staging
        result.write(staging, **{IMAGES: study.checksums, CORNERS: study.corners_ras_mm})


def write_findings(
    out: Folder,
    study: Study,
    prepared: PreparedStudy,
    result: Localization,
    scene: bool,
    more_inputs: Iterable[Path] = (),
) -> None:
    """A search's Grad-CAM or, for a `Segmentation`, its mask."""
    with result_folder(out, study, result, more_inputs) as folder, ThreadPoolExecutor(1) as pool:
        if isinstance(result, Segmentation):
            compressing = pool.submit(write_volume, result.labels, folder / "segmentation.nii.gz")
            if study.is_dicom and result.labels.array.any():
                _write_dicom_seg(folder / "segmentation.dcm", study, result)
        else:
            compressing = pool.submit(write_volume, result.gradcam, folder / "gradcam.nii.gz", _GRADCAM_NOTE)
        write_preview(folder / "preview.png", prepared, result)
        compressing.result()
        if scene:
            write_scene(folder / "scene.mrb", study, result)


def _write_dicom_seg(path: Path, study: Study, result: Segmentation) -> None:
    from brainrl.imaging.dicom_export import write_dicom_seg  # Slow to import.

    parts = {label: part_named(key) for label, key in result.segments.items()}
    try:
        write_dicom_seg(path, study, result.labels, parts)
    except InputError as error:
        result.warnings.append(f"No DICOM SEG was written: {error.cause}.")


def write_scene(path: Path, study: Study, result: Localization | DementiaPrediction) -> None:
    try:
        from brainrl.scene.bundle import write_bundle
    except ModuleNotFoundError as error:
        raise InputError(
            "--scene needs Slicer's libraries: install BrainRL with its `scene` extra"
        ) from error
    write_bundle(path, study.volumes, result)
