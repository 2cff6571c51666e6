"""The job that estimates dementia from one T1 volume or coronal slice."""

from pathlib import Path

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import StudySource
from brainrl.jobs.localizing import read_beside_torch
from brainrl.jobs.study_files import result_folder, write_scene
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.report.dementia_preview import write_preview
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.storage.files import Folder
from brainrl.targets.hippocampus import HIPPOCAMPUS


@hides_patient
@falls_back_to_cpu
def classify_dementia(
    study: StudySource,
    out: Folder | None = None,
    *,
    age: float | None = None,
    model: Path | str | None = None,
    hippocampus_model: Path | str | None = None,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> DementiaPrediction:
    """Estimate whether a T1 image looks like that of a person with dementia, or of a control.

    Args:
        study: A case folder, or `{"t1": file or Volume}`. From a volume, the slice is chosen by alignment.
        out: Where to write `result.json`, `preview.png`, and what the classifier read as `aligned.nii.gz`
            with its `gradcam.nii.gz`. Without it, nothing is written.
        age: In years. The shipped model needs it, and refuses one under 60. Far beyond the oldest person in
            training, `prediction` is None, and `reason` says so.
        model: A dementia model folder, in place of the shipped one.
        hippocampus_model: The model that finds the crops, in place of the shipped one.
        scene: Also write `scene.mrb`. It needs the `scene` extra.

    Raises:
        InputError: If an input cannot be used, or if the image does not show both hippocampi.
    """
    stopwatch = Stopwatch(progress)
    loaded, prepared = read_beside_torch(HIPPOCAMPUS, study, stopwatch)
    from brainrl.classify.dementia.predicting import predict_dementia

    result = predict_dementia(loaded, prepared, age, model, hippocampus_model, device, stopwatch)
    if out is not None:
        with result_folder(out, loaded, result) as staging:
            write_volume(result.image, staging / "aligned.nii.gz")
            write_volume(result.gradcam, staging / "gradcam.nii.gz")
            write_preview(staging / "preview.png", result)
            if scene:
                write_scene(staging / "scene.mrb", loaded, result)
    return result
