import numpy as np
import pytest
import torch
from torch import nn

from brainrl.errors import Cancelled
from brainrl.rl.environment import Outcome
from brainrl.rl.heads import QHead, policy_of, q_values
from brainrl.rl.ppo_learner import PPOLearner, PPOLearnerSettings
from brainrl.rl.training import run_training, seeded


class Waiting:
    """Taking pays 0.2 in the first state and 1 in the second, so it is better to wait one step."""

    action_count = 2

    def start(self, count, rng):
        return np.zeros((count, 1), int)

    def observe(self, states):
        return (torch.eye(2)[states[:, 0]],)

    def step(self, states, actions):
        takes, waited = actions == 1, states[:, 0] == 1
        return Outcome(np.ones_like(states), takes * np.where(waited, 1, 0.2), takes, waited & ~takes)


def learner(in_parts):
    with seeded(0):
        network = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), QHead(16, 2, in_parts=in_parts))
    return PPOLearner(
        Waiting(), network, PPOLearnerSettings(horizon=4, epochs=2, minibatches=2, learning_rate=0.03)
    )


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_q_network_trained_by_ppo_acts_well_greedily(in_parts):
    trained = learner(in_parts)
    run_training(trained, 50, stage="waiting")
    outputs = trained.network(torch.eye(2)).detach()
    logits, values = policy_of(outputs)
    assert q_values(outputs).argmax(dim=1).tolist() == logits.argmax(dim=1).tolist() == [0, 1]
    assert values.tolist() == pytest.approx([1, 1], abs=0.15)


def test_it_resumes_as_an_unbroken_run(tmp_path):
    def cancel(update):
        if update.done == 3:
            raise Cancelled

    unbroken, resumed = learner(True), learner(True)
    run_training(unbroken, 6, stage="")
    with pytest.raises(Cancelled):
        run_training(learner(True), 6, stage="", checkpoint=tmp_path / "run.pt", progress=cancel)
    run_training(resumed, 6, stage="", checkpoint=tmp_path / "run.pt")
    assert torch.equal(unbroken.network(torch.eye(2)), resumed.network(torch.eye(2)))
