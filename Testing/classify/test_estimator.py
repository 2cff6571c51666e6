from typing import get_args

import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import check_estimator

from brainrl.classify.committee import PatientQNetwork
from brainrl.classify.environment import PatientEnvironment
from brainrl.classify.estimator import DQNClassifier
from brainrl.classify.model import NormalScores
from brainrl.classify.settings import ClassifierSettings, LearnerSettings, Variant
from brainrl.presets import load_preset, preset_names


def overlapping(count, seed):
    """One class in four, and the true log-odds under equal priors."""
    rng = np.random.default_rng(seed)
    rare = rng.random(count) < 0.25
    features = rng.normal(size=(count, 4)) + np.outer(rare - 0.5, [1.5, 0, 0, 0])
    return features, rare, 1.5 * features[:, 0]


def test_it_is_a_scikit_learn_classifier():
    check_estimator(
        DQNClassifier(members=1, passes=5, learner=LearnerSettings(learning_rate=0.03)), on_skip=None
    )


@pytest.mark.parametrize("variant", get_args(Variant))
def test_each_variant_learns_from_the_rewards_of_its_own_actions_alone(variant):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=300)
    features = 3 * np.eye(3)[classes] + rng.normal(size=(300, 3))
    learner = LearnerSettings(discount=0.5, known_reward_weight=0, learning_rate=0.01, target_period=20)
    agent = DQNClassifier(variant, members=1, passes=20, learner=learner).fit(features[:200], classes[:200])
    assert agent.score(features[200:], classes[200:]) > 0.88


@pytest.mark.parametrize("balanced", [True, False])
def test_probabilities_are_close_to_the_true_ones(balanced):
    agent = DQNClassifier(members=3, passes=10, balanced=balanced).fit(*overlapping(1500, 0)[:2])
    features, _, log_odds = overlapping(1000, 1)
    true = 1 / (1 + np.exp(-log_odds) * (1 if balanced else 3))
    assert np.abs(agent.predict_proba(features)[:, 1] - true).mean() < 0.05


def test_the_context_weight_mixes_value_and_advantage():
    network = PatientQNetwork(2, 3, "duel_context_attn", 4, None)
    network.head.weight.data.zero_()
    network.head.bias.data = torch.tensor([1.0, 2.0, 6.0, 8.0, float(np.log(1 / 3))])
    expected = 0.25 * 8 + 0.75 * np.array([-2, -1, 3])
    np.testing.assert_allclose(network(torch.ones(1, 2)).detach()[0], expected, rtol=1e-5)


def test_rewards_are_weighted_by_the_patients_class():
    environment = PatientEnvironment(np.eye(2), np.array([0, 1]), np.array([3.0, 0.5]), np.zeros(2), length=2)
    outcome = environment.step(np.array([[0, 0], [0, 0], [1, 1]]), np.array([0, 1, 1]))
    assert outcome.rewards.tolist() == [3, -3, 0.5]
    assert outcome.states[:, 0].tolist() == [1, 1, 0]
    assert outcome.terminated.tolist() == [False, False, True]


def test_normal_scores_tame_tails_and_mark_recurring_gaps():
    skewed = np.exp(5 * np.random.default_rng(0).normal(size=400))
    gappy = np.where(np.arange(400) < 50, np.nan, skewed)
    features = np.column_stack([skewed, gappy, gappy, np.ones(400), np.full(400, np.nan)])
    scaling = NormalScores.fit(features)
    scores = scaling.transform(features)
    assert scores[:, 0].std() == pytest.approx(1, abs=0.05)
    assert not scores[:50, 1].any() and not scores[:, 3:5].any()
    assert scaling.sources.tolist() == [0, 1, 2, 3, 4, 1]
    assert (scores[:, 5] > 0).tolist() == np.isnan(gappy).tolist()


@pytest.mark.parametrize("task", ["grade", "survival"])
def test_the_presets_load_and_the_papers_has_its_settings(task):
    presets = {name: load_preset(task, name, ClassifierSettings) for name in preset_names(task)}
    paper, learner = presets["gliosurvqnet"], presets["gliosurvqnet"].agent.learner
    assert (learner.discount, learner.batch, learner.learning_rate, paper.agent.passes) == (
        0.99,
        16,
        0.001,
        50,
    )
    assert (paper.selection.optimizers, paper.selection.runs) == (("hho", "mgto", "zoa"), 10)
    assert presets["default"].agent.learner.discount == 0
