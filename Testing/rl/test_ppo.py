import numpy as np
import pytest
import torch
from torch import nn

from brainrl.rl import ppo
from brainrl.rl.optimizer import Optimizer
from brainrl.rl.training import seeded

CELLS = 6


class Corridor:
    """The far end pays well, five steps away. The near end pays a little at once."""

    def __init__(self, episodes):
        self.cell = torch.ones(episodes, dtype=torch.long)

    def observe(self):
        return (nn.functional.one_hot(self.cell, CELLS + 1).float(),)

    def step(self, actions):
        moved = self.cell + 2 * actions - 1
        ended = (moved == 0) | (moved == CELLS)
        self.cell = torch.where(ended, 1, moved)
        return (moved == CELLS) + 0.05 * (moved == 0), ended


class Naming:
    """Each of many agents is paid for naming the color that it sees."""

    def __init__(self):
        self.colors = torch.randint(3, (8, 50))

    def observe(self):
        return (nn.functional.one_hot(self.colors, 3).float(),)

    def step(self, actions):
        rewards, self.colors = (actions == self.colors).float(), torch.randint(3, self.colors.shape)
        return rewards, torch.ones(len(actions), dtype=torch.bool)


class Table(nn.Linear):
    def forward(self, observation):
        outputs = super().forward(observation).movedim(-1, 1)
        return outputs[:, :-1], outputs[:, -1]


def trained(policy, environment, rounds, settings, steps=16):
    optimizer, rng = Optimizer(policy, "adam"), np.random.default_rng(0)
    for _ in range(rounds):
        experience = ppo.collect(policy, environment, steps, settings).by_step()
        ppo.improve(policy, optimizer, experience, 0.03, settings, rng)
    return experience


def test_learns_to_pass_up_a_small_reward_for_a_distant_one():
    with seeded(0):
        policy = Table(CELLS + 1, 3)
        trained(policy, Corridor(32), 25, ppo.PPOSettings(discount=0.9))
    logits, values = policy(torch.eye(CELLS + 1)[1:-1])
    assert (logits.softmax(dim=1)[:, 1] > 0.9).all()
    assert values.tolist() == pytest.approx([0.9**n for n in reversed(range(CELLS - 1))], abs=0.1)


def test_learns_with_many_agents_in_each_state():
    with seeded(0):
        experience = trained(Table(3, 4), Naming(), 20, ppo.PPOSettings(), steps=2)
    assert experience.rewards.mean() > 0.95


def test_clipping_holds_the_policy_near_the_one_that_acted():
    def moved(clip):
        with seeded(0):
            policy, settings = (
                Table(3, 4),
                ppo.PPOSettings(clip=clip, epochs=30, minibatches=1, entropy_weight=0),
            )
            before = policy(torch.eye(3))[0].softmax(dim=1)
            trained(policy, Naming(), 1, settings, steps=2)
        return (policy(torch.eye(3))[0].softmax(dim=1) - before).abs().max()

    assert moved(0.05) < moved(100) / 2


def test_advantages_stop_at_an_episode_s_end_and_bootstrap_at_a_cut():
    rewards, values = torch.tensor([[1.0, 2, 3]]), torch.tensor([[0.5, 1, 2]])
    settings = ppo.PPOSettings(discount=0.5, trace_decay=1)
    ended = torch.tensor([[False, True, False]])
    advantages = ppo.estimate_advantages(rewards, values, torch.tensor([10.0]), ended, settings)
    assert (advantages + values).tolist() == [[2, 2, 8]]


def test_actions_follow_their_probabilities_and_forbidden_ones_never_come():
    logits = torch.tensor([ppo.FORBIDDEN, 0, np.log(3), ppo.FORBIDDEN]).float().expand(20_000, 4)
    with seeded(0):
        actions, log_probabilities = ppo.sample(logits)
    assert set(actions.tolist()) == {1, 2}
    assert (actions == 2).float().mean() == pytest.approx(0.75, abs=0.01)
    torch.testing.assert_close(log_probabilities.exp(), torch.where(actions == 2, 0.75, 0.25))
