"""The evaluations of a grade or survival model: by cross-validation, or on patients that it has not seen."""

from typing import Any

import numpy as np

from brainrl.classify.baselines import not_installed
from brainrl.classify.cohort import Cohort, RadiomicsCohort
from brainrl.classify.cross_validation import OWN
from brainrl.classify.pipeline import cross_validate_agent
from brainrl.classify.results import SCOPE
from brainrl.classify.settings import ClassifierSettings
from brainrl.classify.stored import StoredModel
from brainrl.evaluate.class_comparison import ClassEvaluation
from brainrl.progress import Progress


def cross_validated(
    cohort: RadiomicsCohort, settings: ClassifierSettings, seed: int, ablation: bool, progress: Progress
) -> ClassEvaluation:
    found, selected = cross_validate_agent(cohort, settings, seed, ablation, progress)
    evaluation = ClassEvaluation.of_folds(cohort, found, **_about(cohort, settings.agent.balanced))
    metrics = evaluation.metrics
    metrics["cross_validation"]["seed"] = seed
    metrics.update(
        features=cohort.feature_names, left_out_columns=cohort.left_out, not_installed=not_installed()
    )
    if settings.selection.optimizers:
        metrics["folds_that_selected"] = dict(selected.most_common())
    if settings.augment != "none" and cohort.augment is None:
        metrics["warnings"].append("augmentation needs images, so this table is used as it is")
    if settings.use_age and np.isnan(cohort.ages).all():
        metrics["warnings"].append("no age was found, so none is used; name its column `age`")
    return evaluation


def held_out(stored: StoredModel, cohort: Cohort) -> ClassEvaluation:
    settings, far = stored.settings, stored.model.is_far(cohort.features)
    majority = np.eye(len(stored.classes))[np.full(len(far), np.argmax(settings.class_shares))]
    probabilities = {
        OWN: stored.model.probabilities(cohort.features)[None],
        ("baselines", "majority_class"): majority[None],
    }
    if stored.age_model:
        probabilities["baselines", "age_alone"] = stored.age_model.probabilities(cohort.ages)[None]
    if stored.class_names != cohort.class_names:
        learned, given = (" and ".join(one.class_names.values()) for one in (stored, cohort))
        cohort.warnings.append(f"the model learned {learned}, and is scored against {given}")
    evaluation = ClassEvaluation.of(
        cohort, probabilities, "held_out", **_about(cohort, settings.agent.balanced)
    )
    evaluation.metrics.update(models={cohort.task: stored.card.summary}, far_from_training=int(far.sum()))
    evaluation.details["far_from_training"] = far.tolist()
    return evaluation


def _about(cohort: Cohort, balanced: bool) -> dict[str, Any]:
    counts = {"patients": cohort.patient_counts, "rows": len(cohort.rows)}
    return {"scope": SCOPE, "class_names": cohort.class_names, **counts, "equal_priors": balanced}
