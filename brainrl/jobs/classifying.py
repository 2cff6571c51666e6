"""The job that estimates the grade or survival of one study."""

from pathlib import Path

import numpy as np

from brainrl.classify.measuring import check_regions, load_for, measure, placed_on_mask, regions_read
from brainrl.classify.portable import lacks_true_zero
from brainrl.classify.records import check_age
from brainrl.classify.results import Prediction
from brainrl.classify.stored import checked_task, load_model
from brainrl.classify.tumor_check import doubt_about, doubt_from
from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.reference import as_reference
from brainrl.imaging.sequences import BRAIN_MASK, MASK
from brainrl.imaging.study import ImageSource, Study, StudySource
from brainrl.jobs.extracting import file_name, read_labels
from brainrl.jobs.study_files import result_folder
from brainrl.messages import Message
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.segment.results import Segmentation
from brainrl.storage.files import Folder
from brainrl.storage.tables.files import write_table
from brainrl.targets.tumor import TUMOR

FAR = "the case is far from the training data"
SHIFTED = (
    "has negative intensities in the tumor, as after z-scoring; the model needs the scanner's own values"
)


@hides_patient
def classify_study(
    task: str,
    study: StudySource,
    out: Folder | None = None,
    *,
    mask: ImageSource | None = None,
    age: float | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Prediction:
    """Estimate the grade or the survival class of one study.

    A case far from the training data, or a mask in which the tumor model sees no tumor, gets no class:
    `prediction` is None, and `reason` says why.

    Args:
        task: `grade` or `survival`.
        study: A case folder, or a file or `Volume` for each sequence. The shipped models need t1ce and,
            without a mask, t2 or flair.
        out: Where to write `result.json`, `features.csv` and `shap.png`. Without it, nothing is written.
        mask: The tumor, on any grid. Without it, the study is segmented first, on `device`.
        age: In years. Survival models need it.
        model: A model folder, in place of the shipped one.

    Raises:
        InputError: If an input cannot be used, a sequence or region that the model reads is absent, or no
            tumor is found.
    """
    watch = Stopwatch(progress)
    with watch.stage("reading"):
        stored = load_model(checked_task(task), model)
        if age is None and stored.uses_age:
            raise InputError(
                Message.of("this {task} model needs the patient's age; give it with {--age}", task=task)
            )
        check_age(age)
        loaded, recipe = load_for(study, stored.columns, stored.settings.recipe, whole=mask is None)
    own_mask, reason, mask_files = None, None, loaded.mask_files(mask)
    warnings = list(loaded.warnings)
    if mask is None and stored.columns:
        with watch.stage("segmentation"):
            needed, shown = regions_read(stored.columns, recipe), TUMOR.regions_shown(loaded.volumes)
            remedy = Message.of(
                "add {more}, or give {--mask}", more="t2 or flair" if "core" in shown else "t1ce"
            )
            check_regions(needed, shown, f"from {' and '.join(loaded.volumes)} BrainRL", remedy)
            outlined = own_segmentation(loaded, device, progress)
            own_mask, reason = outlined.labels, doubt_from(outlined.seen_share)
            warnings += [one for one in outlined.warnings if one not in warnings]
    with watch.stage("radiomics"):
        row: dict[str, float] = {}
        if stored.columns and (outline := own_mask or mask):  # A model may read the age alone.
            labels = as_reference(read_labels(outline))
            placed = placed_on_mask(study, loaded, labels, stored.columns, recipe)
            row = measure(placed, labels, stored.columns, recipe)
            warnings += [one for one in placed.warnings if one not in warnings]
    with watch.stage("prediction"):
        measured = {name: np.array([value]) for name, value in row.items()}
        if lacks_true_zero(stored.model.names, measured).any():
            raise InputError(f"{SHIFTED}", about=loaded.describe(recipe.sequence or loaded.reference_name))
        ages = np.array([np.nan if age is None else age], float)
        features = stored.features(measured, ages)
        probabilities = stored.model.probabilities(features)[0]
        likeliest = stored.classes[probabilities.argmax()]
        explanation = stored.model.explain(features[0], int(probabilities.argmax()), likeliest)
        far = bool(stored.model.is_far(features)[0])
    if row and mask is not None:
        with watch.stage("checking the mask"):
            reason = doubt_about(labels, study, loaded, device, warnings)
    if far and not reason:
        reason = f"{FAR}; furthest is {stored.model.furthest(features)}"

    def by_class(values: np.ndarray) -> dict[str, float]:
        return dict(zip(stored.classes, values.tolist(), strict=True))

    age_only = stored.age_only(ages)
    mask_name = (
        "segmented by BrainRL" if mask is None else loaded.nameless(file_name(mask, MASK)) or "in memory"
    )
    result = Prediction(
        task=task,
        prediction=None if reason else likeliest,
        reason=reason,
        probabilities=by_class(probabilities),
        cohort_probabilities=by_class(stored.in_cohort(probabilities)),
        class_names=stored.class_names,
        accuracy=stored.accuracy,
        age_only=None if age_only is None or age is None else by_class(age_only[0]),
        far_from_training=far,
        features=dict(zip(stored.model.names, features[0].tolist(), strict=True)),
        explanation=explanation,
        inputs={**loaded.inputs, "mask": mask_name, "age": age},
        models={task: stored.card.summary},
        mask=own_mask,
        warnings=warnings,
        timings_s=watch.seconds,
        scope=stored.card.scope,
    )
    if out is not None:
        _write(Path(out), loaded, result, mask_files)
    return result


def own_segmentation(study: Study, device: str, progress: Progress) -> Segmentation:
    from brainrl.jobs.segmenting import segment  # Most of the engine, which a table does not need.

    brain = {} if study.brain_mask is None else {BRAIN_MASK: study.brain_mask}
    result = segment(study.volumes | brain, device=device, progress=progress)
    if not result.labels.array.any():
        raise InputError(
            Message.of("no tumor was found in this study; if there is one, outline it and give {--mask}")
        )
    return result


def _write(out: Path, study: Study, result: Prediction, mask_files: list[Path]) -> None:
    from brainrl.report.waterfall import write_waterfall  # Loads matplotlib.

    with result_folder(out, study, result.to_json, mask_files) as staging:
        write_table(staging / "features.csv", {name: [value] for name, value in result.features.items()})
        if result.prediction:
            write_waterfall(result, staging / "shap.png")
        if result.mask:
            write_volume(result.mask, staging / "segmentation.nii.gz")
