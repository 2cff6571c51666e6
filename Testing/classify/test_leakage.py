import numpy as np
import pytest
from classify.cohorts import graded_table, survival_table

from brainrl import jobs
from brainrl.classify import pipeline
from brainrl.classify.labelled_data import training_cohort
from brainrl.classify.records import Records
from brainrl.classify.settings import ClassifierSettings
from brainrl.progress import silent


def cohort_of(task, table, labels=None):
    return training_cohort(task, Records.of(table, labels, None), ClassifierSettings(), None, silent)


@pytest.mark.parametrize(("same_ids", "jitter"), [(True, 0.3), (False, 0.01)])
def test_tripled_rows_with_shuffled_labels_score_at_chance(preset, same_ids, jitter):
    rng = np.random.default_rng(0)
    features = np.repeat(rng.normal(size=(100, 30)), 3, axis=0) + rng.normal(0, jitter, (300, 30))
    table = {
        "case": [f"p{row // 3 if same_ids else row}" for row in range(300)],
        "grade": np.repeat(rng.permutation(["LGG", "HGG"] * 50), 3),
        **{f"f{column}": values for column, values in enumerate(features.T)},
    }
    metrics = jobs.evaluate_classifier("grade", table, preset=preset())
    assert (metrics["cross_validation"]["n"], metrics["rows"]) == (100, 300)
    # A forest that had seen a copy of each test row would score near 1.
    for figures in (metrics["cross_validation"], *metrics["baselines"].values()):
        assert 0.33 < figures["auc"] < 0.67


def test_selection_among_noise_scores_at_chance(preset, few_baselines):
    rng = np.random.default_rng(1)
    table = {"case": range(80), "grade": [0, 1] * 40, **{f"f{n}": rng.normal(size=80) for n in range(200)}}
    selecting = preset('selection = {optimizers = ["hho", "mgto", "zoa"], runs = 1, rounds = 8}')
    assert jobs.evaluate_classifier("grade", table, preset=selecting)["cross_validation"]["auc"] < 0.67


def test_outcomes_ids_and_the_labels_table_give_no_features():
    table = graded_table()
    noise = table["f7"]
    named = [
        "survival_days",
        "event",
        "OS_months",
        "PatientID",
        "Unnamed: 0",
        "WHO grade",
        "diagnostics_Size",
    ]
    table |= dict.fromkeys(named, noise) | {
        "counter": range(90),
        "original_glcm_Id": noise,
        "sex": ["F", "M"] * 45,
    }
    cohort = cohort_of("grade", table, labels={"case": table["case"], "IDH": noise})
    assert cohort.feature_names == [*(f"f{column}" for column in range(8)), "original_glcm_Id"]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda high, rng: 7 - 3 * high,
        lambda high, rng: high + rng.normal(0, 0.05, len(high)),
        lambda high, rng: np.where(high, 4, rng.integers(2, 4, len(high))),
        lambda high, rng: high ^ (np.arange(len(high)) == 4),
        lambda high, rng: np.where(high, rng.normal(size=len(high)), np.nan),
        lambda high, rng: high + rng.random(len(high)),
    ],
)
def test_a_copy_of_the_grade_is_caught_and_named(disguise):
    table = graded_table()
    cohort = cohort_of(
        "grade", table | {"marker": disguise(np.equal(table["grade"], "HGG"), np.random.default_rng(0))}
    )
    assert cohort.left_out == {"copies_outcome": ["marker"]}
    assert "marker" not in cohort.feature_names
    assert cohort.warnings == ["column marker copies the outcome, and is not used"]


@pytest.mark.parametrize(
    "disguise", [lambda days: (days / 30.4).round(), lambda days: -np.log(days), lambda days: days > 500]
)
def test_a_copy_of_the_survival_time_is_caught(disguise):
    table = survival_table()
    cohort = cohort_of("survival", table | {"marker": disguise(np.array(table["survival_days"]))})
    assert cohort.left_out == {"copies_outcome": ["marker"]}


def test_strong_features_and_absent_enhancement_are_not_taken_for_copies():
    table = graded_table()
    high, noise = np.equal(table["grade"], "HGG"), np.array(table["f7"])
    honest = {
        "strong": noise + 3 * high,
        "t1ce_enhancing_original_firstorder_Mean": np.where(high, noise, np.nan),
    }
    assert set(honest) <= set(cohort_of("grade", table | honest).feature_names)


def test_altered_copies_are_made_of_training_patients_only(cases, preset, few_baselines, monkeypatch):
    folds = []
    original = pipeline._answers
    monkeypatch.setattr(pipeline, "_answers", lambda *parts: folds.append(parts[:2]) or original(*parts))
    augmenting = preset('augment = "minority"', 'regions = ["whole"]')
    jobs.evaluate_classifier("grade", cases, preset=augmenting, sequence="t1ce")
    assert len(folds) == 2
    for training, test in folds:
        assert not set(training.patients) & set(test.patients)
        assert np.bincount(training.classes).tolist() == [2 * 4, 4]
        assert np.bincount(test.classes).tolist() == [2, 4]
        assert len(np.unique(np.nan_to_num(training.features), axis=0)) == 12
