"""The job that estimates dementia from one T1 volume or coronal slice."""

from pathlib import Path

from brainrl.classify.dementia.results import CLASSES, SEQUENCE, TASK, DementiaPrediction
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import StudySource
from brainrl.jobs.localizing import read_beside_torch
from brainrl.jobs.study_files import result_folder, write_scene
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.report.dementia_preview import write_preview
from brainrl.rl.fallback import device_warnings, falls_back_to_cpu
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
    from brainrl.bilateral.model import load_bilateral
    from brainrl.classify.dementia.gradcam import gradcam
    from brainrl.classify.dementia.model import checked_age, load_dementia, why_too_old
    from brainrl.classify.dementia.networks import Inputs
    from brainrl.classify.dementia.samples import read_sample
    from brainrl.classify.dementia.training import probabilities

    network, card = load_dementia(model, device)
    settings, years = network.settings, checked_age(age, network.settings)
    finder, finder_card = load_bilateral(HIPPOCAMPUS, hippocampus_model, settings.is_2d, device)
    with stopwatch.stage("hippocampus"):
        sample = read_sample(prepared, loaded.reference, finder, loaded.describe(SEQUENCE))
    with stopwatch.stage("prediction"):
        inputs = Inputs.of([sample], [years], settings)
        shares = probabilities(network, inputs)[0]
        heat = gradcam(network, sample, inputs, of_dementia=bool(shares.argmax()))
    reason = why_too_old(years, settings, card)
    result = DementiaPrediction(
        prediction=None if reason else CLASSES[shares.argmax()],
        reason=reason,
        probabilities=dict(zip(CLASSES, shares.tolist(), strict=True)),
        accuracy=card.figures.get("accuracy", ""),
        image=Volume(sample.intensity, sample.frame.affine, loaded.reference.forms),
        gradcam=Volume(heat, sample.frame.affine, loaded.reference.forms),
        crops={
            name: sample.frame.box(sample.crop_bounds(label, settings.crop_mm))
            for label, name in HIPPOCAMPUS.labels.items()
        },
        sizes={name: float(sample.own(label).sum()) for label, name in HIPPOCAMPUS.labels.items()},
        inputs={**loaded.inputs, "age": age},
        models={TASK: card.summary, "localizer": finder_card.summary},
        preprocessing=sample.steps,
        warnings=[*sample.warnings, *device_warnings()],
        timings_s=stopwatch.seconds,
        scope=card.scope,
    )
    if out is not None:
        with result_folder(out, loaded, result.to_json) as staging:
            write_volume(result.image, staging / "aligned.nii.gz")
            write_volume(result.gradcam, staging / "gradcam.nii.gz")
            write_preview(staging / "preview.png", result)
            if scene:
                write_scene(staging / "scene.mrb", loaded, result)
    return result
