import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from brainrl.classify.outcomes import Outcomes
from brainrl.evaluate.class_comparison import delong, mcnemar
from brainrl.evaluate.class_scores import Scorer


def scorer(classes, patients, *survival):
    return Scorer(Outcomes(classes, {name: name for name in "abc"[: classes.max() + 1]}, *survival), patients)


def guesses(count, rows=120):
    rng = np.random.default_rng(0)
    classes = np.minimum(np.arange(rows) % (count + 1), count - 1)
    odds = np.exp(np.eye(count)[classes] + rng.normal(size=(rows, count)).round())  # Rounding makes ties.
    return classes, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("count", [2, 3])
def test_the_figures_are_scikit_learns(count):
    classes, probabilities = guesses(count)
    answers = probabilities.argmax(axis=1)
    figures = scorer(classes, np.arange(120)).summary(probabilities[None])
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(classes, answers, average="macro")
    expected = {
        "accuracy": metrics.accuracy_score(classes, answers),
        "balanced_accuracy": metrics.balanced_accuracy_score(classes, answers),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auc": metrics.roc_auc_score(
            classes, probabilities[:, 1] if count == 2 else probabilities, multi_class="ovr"
        ),
        "brier": sum(
            metrics.brier_score_loss(classes == one, probabilities[:, one])
            for one in range(count == 2, count)
        ),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert [list(row.values()) for row in figures["confusion"].values()] == metrics.confusion_matrix(
        classes, answers
    ).tolist()


def test_repeating_a_patients_rows_does_not_narrow_the_intervals():
    classes, probabilities = guesses(2)
    once = scorer(classes, np.arange(120)).summary(probabilities[None])
    rows = np.repeat(np.arange(120), 3)
    assert scorer(classes[rows], rows).summary(probabilities[None, rows])["ci95"] == once["ci95"]
    low, high = once["ci95"]["accuracy"]
    assert high - low == pytest.approx(
        2 * 1.96 * np.sqrt(once["accuracy"] * (1 - once["accuracy"]) / 120), rel=0.15
    )


def test_a_perfect_score_on_few_patients_keeps_a_wide_interval():
    classes = np.array([0, 0, 1, 1, 1, 1])
    figures = scorer(classes, np.arange(6)).summary(np.eye(2)[classes][None])
    assert figures["ci95"]["auc"] == pytest.approx([0.34, 1], abs=0.01)


def test_concordance_counts_only_pairs_whose_order_is_known():
    days, died = np.array([100, 200, 300, 400]), np.array([True, False, True, True])
    # The pairs are (0, 1), (0, 2), (0, 3) and (2, 3): one tie, and three in the right order.
    index = scorer(np.zeros(4, int), np.arange(4), days, died).concordance(np.array([2.0, 0, 2, 1]))
    assert index[0] == pytest.approx(3.5 / 4)


def test_mcnemar_is_the_exact_binomial_test():
    first = np.array([True] * 9 + [False] * 2 + [True] * 20)
    second = np.array([False] * 9 + [True] * 22)
    assert mcnemar(first, second) == pytest.approx(stats.binomtest(2, 11).pvalue)
    assert mcnemar(first, first) == 1


def test_delong_agrees_with_its_definition_by_pairs():
    classes, probabilities = guesses(2)
    positive, first = classes == 1, probabilities[:, 1]
    second = first + np.random.default_rng(1).normal(0, 0.3, 120)
    gaps = np.subtract(
        *(np.sign(np.subtract.outer(one[positive], one[~positive])) / 2 for one in (first, second))
    )
    variance = sum(gaps.mean(axis=axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    assert delong(positive, first, second) == pytest.approx(
        2 * stats.norm.sf(abs(gaps.mean()) / np.sqrt(variance))
    )
    assert delong(positive, first, first) == 1
