"""A stored model's estimates: for one study, or for every row of a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from brainrl.classify.measuring import StudyMeasurer
from brainrl.classify.portable import feature_matrix, lacks_true_zero
from brainrl.classify.records import Records
from brainrl.classify.results import OWN_MASK, Prediction
from brainrl.classify.stored import FAR, StoredModel
from brainrl.classify.table_features import read_measured
from brainrl.classify.tumor_check import doubt_about, doubt_from
from brainrl.errors import InputError
from brainrl.imaging.reference import as_reference
from brainrl.imaging.study import ImageSource, Study
from brainrl.measure.radiomics.regions import read_labels
from brainrl.messages import Message
from brainrl.progress import Stopwatch
from brainrl.segment.results import Segmentation
from brainrl.targets.tumor import TUMOR

_SHIFTED = (
    "has negative intensities in the tumor, as after z-scoring; the model needs the scanner's own values"
)


def predict_study(
    stored: StoredModel,
    measurer: StudyMeasurer,
    mask: ImageSource | Callable[[Study], Segmentation],
    age: float | None,
    device: str,
    watch: Stopwatch,
) -> Prediction:
    """`mask` is the tumor, or else what segments it."""
    study, model = measurer.study, stored.model
    row: dict[str, float] = {}
    own_mask, reason, warnings = None, None, list(study.warnings)
    if stored.columns:  # A model may read the age alone.
        if callable(mask):
            with watch.stage("segmentation"):
                shown = TUMOR.regions_shown(study.volumes)
                remedy = Message.of(
                    "add {more}, or give {--mask}", more="t2 or flair" if "core" in shown else "t1ce"
                )
                measurer.check_regions(shown, f"from {' and '.join(study.volumes)} BrainRL", remedy)
                outlined = mask(study)
            mask = own_mask = outlined.labels
            reason = doubt_from(outlined.seen_share)
            warnings += outlined.warnings
        with watch.stage("radiomics"):
            labels = as_reference(read_labels(mask))
            row, motion = measurer.measure(labels)
            warnings += motion
    with watch.stage("prediction"):
        if lacks_true_zero(model.names, row).any():
            raise InputError(_SHIFTED, about=study.describe(measurer.recipe.sequence or study.reference_name))
        ages = np.array([age], float)
        features = feature_matrix(model.names, row, ages)
        probabilities, far = model.probabilities(features)[0], bool(model.is_far(features)[0])
        likeliest = stored.classes[probabilities.argmax()]
        explanation = model.explain(features[0], int(probabilities.argmax()), likeliest)
    if row and own_mask is None:
        with watch.stage("checking the mask"):
            reason = doubt_about(labels, measurer.source, study, device, warnings)
    if far and not reason:
        reason = f"{FAR}; furthest is {model.furthest(features)}"
    by_age = None if stored.age_model is None or age is None else stored.age_model.probabilities(ages)[0]
    return Prediction(
        task=stored.card.task,
        prediction=None if reason else likeliest,
        reason=reason,
        probabilities=stored.by_class(probabilities),
        cohort_probabilities=stored.by_class(stored.in_cohort(probabilities)),
        class_names=stored.class_names,
        accuracy=stored.accuracy,
        age_only=None if by_age is None else stored.by_class(by_age),
        far_from_training=far,
        features=dict(zip(model.names, features[0].tolist(), strict=True)),
        explanation=explanation,
        inputs={**study.inputs, "mask": OWN_MASK, "age": age},
        models={stored.card.task: stored.card.summary},
        mask=own_mask,
        warnings=list(dict.fromkeys(warnings)),
        timings_s=watch.seconds,
        scope=stored.card.scope,
    )


def predict_rows(stored: StoredModel, records: Records) -> dict[str, list[Any]]:
    """The columns of `predictions.csv`. A row with a reason gets no estimate."""
    if stored.uses_age:
        records.need("age")
    measured, model = read_measured(records.table, stored.columns, stored.settings.recipe), stored.model
    cases, ages = records.cases, records.ages()
    features = feature_matrix(model.names, measured, ages)
    empty = np.isnan(list(measured.values())).all(axis=0) if measured else np.isnan(ages)
    causes = {
        f"the case {_SHIFTED}": np.broadcast_to(lacks_true_zero(model.names, measured), len(cases)),
        "the case has no feature values": empty,
        "the case has no age, which this model needs": np.isnan(ages) & stored.uses_age,
        FAR: model.is_far(features),
    }
    reasons = np.select(list(causes.values()), list(causes), "")
    probabilities = np.where((reasons == "")[:, None], model.probabilities(features), np.nan)
    answers = np.where(reasons == "", np.take(stored.classes, probabilities.argmax(axis=1)), "").tolist()
    return {
        "case": cases,
        "prediction": answers,
        **stored.by_class(probabilities, "p_"),
        "prediction_name": [stored.class_names.get(answer, "") for answer in answers],
        "far_from_training": (reasons == FAR).tolist(),
        **(stored.by_class(stored.age_model.probabilities(ages), "age_only_p_") if stored.age_model else {}),
        "reason": reasons.tolist(),
    }
