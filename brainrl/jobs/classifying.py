"""The jobs that estimate grade or survival: for one study, a table, or a folder of cases."""

from functools import partial
from pathlib import Path

from brainrl.classify.image_cohort import Outliner
from brainrl.classify.measuring import StudyMeasurer
from brainrl.classify.predicting import predict_rows, predict_study
from brainrl.classify.records import Records, check_age
from brainrl.classify.results import Columns, Prediction, TablePrediction
from brainrl.classify.stored import checked_task, load_model
from brainrl.errors import InputError
from brainrl.imaging.cases import BOXES_SUFFIX, Case
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.reference import Reference, as_reference
from brainrl.imaging.sequences import BRAIN_MASK, MASK
from brainrl.imaging.study import ImageSource, Study, StudySource, load_study
from brainrl.jobs.cohorts import predictions_of, reasons_listed, run_cohort, write_predictions
from brainrl.jobs.extracting import file_name
from brainrl.jobs.study_files import result_folder
from brainrl.measure.radiomics.regions import read_labels
from brainrl.messages import Message
from brainrl.progress import Progress, Stopwatch, Update, silent
from brainrl.segment.results import Segmentation
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output
from brainrl.storage.tables import TableSource
from brainrl.storage.tables.files import write_table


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
        stored = load_model(task, model)
        if age is None and stored.uses_age:
            raise InputError(
                Message.of("this {task} model needs the patient's age; give it with {--age}", task=task)
            )
        check_age(age)
        measurer = StudyMeasurer(study, stored.columns, stored.settings.recipe, whole=mask is None)
    loaded, mask_files = measurer.study, measurer.study.mask_files(mask)
    outline = partial(_segmented, device=device, progress=progress) if mask is None else mask
    result = predict_study(stored, measurer, outline, age, device, watch)
    if mask is not None:
        result.inputs["mask"] = loaded.nameless(file_name(mask, MASK)) or "in memory"
    if out is not None:
        from brainrl.report.plots import write_waterfall

        with result_folder(out, loaded, result, mask_files) as staging:
            write_table(staging / "features.csv", {name: [value] for name, value in result.features.items()})
            if result.prediction:
                write_waterfall(result, staging / "shap.png")
            if result.mask:
                write_volume(result.mask, staging / "segmentation.nii.gz")
    return result


def classify_table(
    task: str,
    table: TableSource,
    out: Folder | None = None,
    *,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    model: Path | str | None = None,
    progress: Progress = silent,
) -> TablePrediction:
    """Estimate the class of every row of a table of features.

    `labels` is a second table, joined by case, that may hold the ages. `out` gets `predictions.csv` and
    `result.json`.
    """
    stored = load_model(task, model)
    progress(Update("prediction"))
    records, card = Records.of(table, labels, columns), stored.card
    rows = predict_rows(stored, records)
    warnings = reasons_listed(dict(zip(rows["case"], rows["reason"], strict=True)))
    result = TablePrediction(
        task, rows, stored.class_names, stored.accuracy, {task: card.summary}, warnings, card.scope
    )
    progress(Update("prediction", 1))
    if out is not None:
        with staged_output(Path(out), records.files) as staging:
            write_predictions(staging, result)
    return result


def classify_cohort(
    task: str,
    data: Folder,
    out: Folder | None = None,
    *,
    mask_pattern: str | None = None,
    labels: TableSource | None = None,
    columns: Columns | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> TablePrediction:
    """`run_cohort` for grade or survival, with the result as the table that `predictions.csv` holds.

    `mask_pattern`, such as `*_seg.nii.gz`, finds each case's mask in its folder, and `seg` takes the case's
    own reference. Ages come from `labels`, the table, or a `cases.csv` in or beside the folder. A case that
    fails gets a warning, and the others go on.
    """
    result = run_cohort(
        checked_task(task), data, out, mask_pattern=mask_pattern, labels=labels,
        columns=columns, model=model, device=device, workers=workers, scheduler=scheduler, progress=progress,
    )  # fmt: skip
    predictions = predictions_of(result)
    if len(result.failed) == len(result.cases):
        raise InputError(f"no case could be classified; {predictions.warnings[0]}")
    return predictions


def case_outliner(always_segment: bool, progress: Progress) -> Outliner:
    """Gives a case's own mask or, where it has none, our segmentation."""

    def outline(case: Case) -> Reference:
        if not always_segment and any(not path.name.endswith(BOXES_SUFFIX) for path in case.references()):
            return as_reference(read_labels(case.reference()))
        return as_reference(read_labels(_segmented(load_study(case.study), "auto", progress).labels))

    return outline


def _segmented(study: Study, device: str, progress: Progress) -> Segmentation:
    from brainrl.jobs.segmenting import segment  # Most of the engine, which a table does not need.

    brain = {} if study.brain_mask is None else {BRAIN_MASK: study.brain_mask}
    result = segment(study.volumes | brain, device=device, progress=progress)
    if not result.labels.array.any():
        raise InputError(
            Message.of("no tumor was found in this study; if there is one, outline it and give {--mask}")
        )
    return result
