import numpy as np
import pytest
from sklearn.svm import LinearSVC

from brainrl.classify.cross_validation import balancing_weights, patient_folds
from brainrl.papers.feature_selection import (
    BatchedSVM,
    SelectionSettings,
    SubsetFitness,
    leading_share,
    search,
    select_features,
)
from brainrl.papers.swarms import OPTIMIZERS


def problem(count=2, rows=150, columns=20):
    rng = np.random.default_rng(0)
    classes = np.minimum(np.arange(rows) % (count + 1), count - 1)
    features = rng.normal(size=(rows, columns)) + 0.4 * rng.normal(size=(rows, 1))
    features[:, :3] += classes[:, None] * [1.2, -1.2, 1.2]
    return features - features.mean(axis=0), classes


def weights_and_folds(classes):
    return balancing_weights(classes, 2)[classes], patient_folds(classes, np.arange(150), 5, 0)


@pytest.mark.parametrize("count", [2, 3])
def test_the_batched_svms_are_scikit_learns(count):
    features, classes = problem(count)
    training = patient_folds(classes, np.arange(150), 3, 0)[:, None] != np.arange(3)
    subsets = np.random.default_rng(1).random((4, 20)) < 0.5
    weights = BatchedSVM(features, classes, balancing_weights(classes, count)[classes], training, 0.05).solve(
        subsets
    )
    for fold, number in [(0, 0), (2, 3)]:
        rows, subset = training[:, fold], subsets[number]
        svm = LinearSVC(C=0.05).fit(
            features[rows][:, subset], classes[rows], balancing_weights(classes, count)[classes[rows]]
        )
        np.testing.assert_allclose(weights[:-1][subset, :, fold, number], svm.coef_.T, atol=0.02)
        np.testing.assert_allclose(weights[-1, :, fold, number], svm.intercept_, atol=0.02)
        assert not weights[:-1][~subset, :, fold, number].any()


def test_fitness_is_the_error_on_unseen_folds():
    features, classes = problem()
    fitness = SubsetFitness(features, classes, *weights_and_folds(classes), 0.02)
    signal, noise, nothing = fitness(np.array([np.arange(20) < 3, np.arange(20) >= 3, np.zeros(20, bool)]))
    assert signal < 0.25
    assert 0.4 < noise < 0.65
    assert nothing == 1


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_optimizer_beats_as_many_random_guesses(optimizer):
    wanted, tried = np.random.default_rng(0).random(40) < 0.5, []

    def wrong_share(subsets):
        tried.append(len(subsets))
        return (subsets != wanted).mean(axis=1)

    runs = [
        search(optimizer, wrong_share, 40, SelectionSettings(rounds=150), np.random.default_rng(seed))
        for seed in range(5)
    ]
    for subset, errors in runs:
        assert errors == sorted(errors, reverse=True)
        assert errors[-1] == (subset != wanted).mean()
    guesses = np.random.default_rng(1).binomial(40, 0.5, (50, sum(tried) // 5)) / 40
    assert np.mean([errors[-1] for _, errors in runs]) < guesses.min(axis=1).mean()


def test_two_of_three_vote_and_shap_keep_the_informative_features():
    features, classes = problem()
    settings = SelectionSettings(optimizers=("hho", "mgto", "zoa"), rounds=10)
    selection = select_features(features, classes, *weights_and_folds(classes), settings)
    np.testing.assert_array_equal(selection.voted, sum(selection.by_optimizer.values()) >= 2)
    assert selection.kept[:3].all()
    assert selection.kept.sum() < selection.voted.sum() < 20
    np.testing.assert_array_equal(
        selection.kept, select_features(features, classes, *weights_and_folds(classes), settings).kept
    )


def test_the_leading_share_is_the_fewest_that_reach_it():
    assert leading_share(np.array([1.0, 6, 0.5, 2.5]), 0.9).tolist() == [True, True, False, True]
    assert leading_share(np.array([1.0, 6, 0.5, 2.5]), 0.6).tolist() == [False, True, False, False]
