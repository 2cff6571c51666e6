import numpy as np
import pytest
import torch
from torch import nn

from brainrl.errors import Cancelled, InputError
from brainrl.rl.dqn import DQNLearner, DQNSettings
from brainrl.rl.environment import Outcome
from brainrl.rl.heads import QHead, q_values
from brainrl.rl.replay import ReplayBuffer
from brainrl.rl.training import run_training, seeded

CELLS, DISCOUNT = 6, 0.8


class Corridor:
    """Only the far right end pays, so the values elsewhere can only come from bootstrapping."""

    action_count = 2

    def start(self, count, rng):
        return rng.integers(CELLS - 1, size=(count, 1))

    def observe(self, states):
        return (torch.eye(CELLS)[states[:, 0]],)

    def step(self, states, actions):
        after = (states + 2 * actions[:, None] - 1).clip(0)
        arrived = after[:, 0] == CELLS - 1
        return Outcome(after, arrived.astype(float), arrived, np.zeros(len(states), bool))


def learner(dueling=False, **settings):
    with seeded(0):
        network = nn.Sequential(
            nn.Linear(CELLS, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), QHead(32, 2, dueling)
        )
    settings = DQNSettings(
        discount=DISCOUNT, target_period=15, learning_rate=0.01, epsilon_end=0.3, **settings
    )
    return DQNLearner(Corridor(), network, settings)


@pytest.mark.parametrize(
    "variant", [{"double": False}, {"double": True}, {"dueling": True}, {"optimizer": "muon"}], ids=str
)
def test_it_learns_the_optimal_values(variant):
    trained = learner(**variant)
    run_training(trained, 300, stage="corridor")
    values = q_values(trained.network(torch.eye(CELLS)[:-1])).detach()
    assert values.argmax(dim=1).tolist() == [1] * (CELLS - 1)
    assert values[:, 1].tolist() == pytest.approx(DISCOUNT ** np.arange(CELLS - 1)[::-1], abs=0.05)


@pytest.mark.parametrize(("double", "next_value"), [(False, 5), (True, 2)])
def test_double_dqn_lets_the_online_network_choose(double, next_value):
    subject = learner(double=double)
    for network, values in ((subject.network, [0.0, 1.0]), (subject.target, [5.0, 2.0])):
        nn.init.zeros_(network[-1].outputs.weight)
        network[-1].outputs.bias.data = torch.tensor(values)
    batch = {
        "rewards": np.float32([1, 1]),
        "next_states": np.array([[0], [0]]),
        "terminated": np.array([False, True]),
    }
    assert subject.bellman_targets(batch).tolist() == pytest.approx([1 + DISCOUNT * next_value, 1])


def test_epsilon_decays_exponentially():
    settings = DQNSettings(epsilon_start=1, epsilon_end=0.2, epsilon_decay=2)
    assert [settings.epsilon(done) for done in (0, 0.5)] == pytest.approx([1, 0.2 + 0.8 / np.e])


def test_replay_forgets_the_oldest():
    replay = ReplayBuffer(4)
    replay.add(number=np.arange(3))
    replay.add(number=np.arange(3, 6))
    assert set(replay.sample(100, np.random.default_rng(0))["number"]) == {2, 3, 4, 5}


def test_a_cancelled_run_resumes_to_the_same_result(tmp_path):
    def cancel_midway(update):
        if update.done == 23:
            raise Cancelled

    unbroken, resumed, checkpoint = learner(optimizer="muon"), learner(optimizer="muon"), tmp_path / "run.pt"
    curve = run_training(unbroken, 50, stage="corridor")
    with pytest.raises(Cancelled):
        run_training(
            learner(optimizer="muon"), 50, stage="corridor", checkpoint=checkpoint, progress=cancel_midway
        )
    assert torch.load(checkpoint, weights_only=True)["done"] == 23
    assert run_training(resumed, 50, stage="corridor", checkpoint=checkpoint) == curve
    assert all(map(torch.equal, unbroken.network.parameters(), resumed.network.parameters()))
    assert run_training(learner(optimizer="muon"), 50, stage="corridor", seed=1) != curve


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "run.pt").write_bytes(b"not a checkpoint")
    with pytest.raises(InputError, match=r"run\.pt.*damaged"):
        run_training(learner(), 5, stage="corridor", checkpoint=tmp_path / "run.pt")
