"""The jobs that find and outline the two hippocampi in one T1 volume or coronal slice."""

import importlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from brainrl.bilateral.images import is_single_slice, read_t1
from brainrl.bilateral.results import BilateralSegmentation
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import Study, StudySource
from brainrl.jobs.study_files import write_findings
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.results import Localization, Start
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder


@hides_patient
@falls_back_to_cpu
def localize_hippocampus(
    study: StudySource,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    starts: Sequence[Start] = (),
    min_confidence: float = 0.5,
    step_gradcams: bool = False,
    keep_prepared: bool = False,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Localization:
    """Find the left and the right hippocampus. Where there is none, a warning says why.

    Args:
        study: A case folder, or `{"t1": file or Volume}`: a T1 volume, or one stripped coronal slice.
        out: Where to write `result.json`, `gradcam.nii.gz`, `preview.png` and `report.html`, if anywhere.
        model: A model folder, in place of the shipped model for this kind of image.
        starts: Search only from these points or boxes. Each gives one finding, which may be `nothing here`.
        min_confidence: Leave out less confident findings.
        step_gradcams: Give every step of every trajectory its Grad-CAM.
        keep_prepared: Return the brain mask and the prepared image in `prepared`.
        scene: Also write `scene.mrb`. It needs the `scene` extra.

    Raises:
        InputError: If the study, a start or the model cannot be used.
    """
    stopwatch = Stopwatch(progress)
    loaded, prepared = read_t1_beside_torch(study, stopwatch)
    from brainrl.bilateral.findings import as_localization, search
    from brainrl.bilateral.model import load_hippocampus

    network, card = load_hippocampus(model, is_single_slice(prepared.grid), device)
    searched = search(network, prepared, stopwatch, starts, min_confidence)
    result = as_localization(network, card, loaded, searched, stopwatch, step_gradcams or scene)
    if out is not None:
        write_findings(out, loaded, prepared, result, scene)
    return replace(result, prepared=prepared.volumes()) if keep_prepared else result


@hides_patient
@falls_back_to_cpu
def segment_hippocampus(
    study: StudySource,
    out: Folder | None = None,
    *,
    model: Path | str | None = None,
    min_confidence: float = 0.5,
    keep_prepared: bool = False,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> BilateralSegmentation:
    """Find and outline both hippocampi, and measure their sizes and asymmetry.

    The arguments are those of `localize_hippocampus`. `out` gets `segmentation.nii.gz`, with 1 left and
    2 right, in place of the Grad-CAM.
    """
    stopwatch = Stopwatch(progress)
    loaded, prepared = read_t1_beside_torch(study, stopwatch)
    from brainrl.bilateral.findings import as_localization, search
    from brainrl.bilateral.model import load_hippocampus
    from brainrl.bilateral.outlining import measured, outline

    network, card = load_hippocampus(model, is_single_slice(prepared.grid), device)
    searched = search(network, prepared, stopwatch, min_confidence=min_confidence)
    found = as_localization(network, card, loaded, searched, stopwatch)
    drawn = outline(network, searched, stopwatch)
    with stopwatch.stage("measure"):
        result = measured(found, searched, drawn, loaded.reference.grid)
    if out is not None:
        write_findings(out, loaded, prepared, result, scene)
    return replace(result, prepared=prepared.volumes()) if keep_prepared else result


def read_t1_beside_torch(study: StudySource, stopwatch: Stopwatch) -> tuple[Study, PreparedStudy]:
    """Importing torch takes as long as reading a study, so the two share the time."""
    with ThreadPoolExecutor(1) as pool, stopwatch.stage("prepare"):
        reading = pool.submit(read_t1, study)
        importlib.import_module("torch")
        return reading.result()
