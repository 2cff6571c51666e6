from types import SimpleNamespace

import numpy as np
import pytest
import torch

from brainrl.rl.training import run_training, seeded
from brainrl.segment.agent import KEEP, LOWER, RAISE, Refiner, RefinerInput, action_logits
from brainrl.segment.environment import RefinementEnvironment
from brainrl.segment.settings import SegmentSettings
from brainrl.segment.training import Imitation, Reinforcement, validation_agreement

SHAPE = (8, 8, 8)


def row(*depths):
    return torch.tensor(depths, dtype=torch.uint8).view(1, -1, 1, 1)


def played(agent, scene, steps=3):
    return [scene.start, *agent.play(agent.encode(scene.inputs), scene.prior, scene.start, steps)]


def test_a_voxel_is_paid_for_moving_toward_the_reference():
    environment = RefinementEnvironment(row(0, 0, 2, 2, 1), row(1, 0, 1, 3, 3), steps=2)
    rewards, ended = environment.step(row(RAISE, RAISE, LOWER, LOWER, KEEP).long())
    assert rewards.flatten().sign().tolist() == [1, -1, 1, -1, 0]
    assert environment.observe()[0].flatten().tolist() == [1, 1, 1, 1, 1]
    assert not ended.any()
    back, ended = environment.step(row(LOWER, LOWER, RAISE, RAISE, KEEP).long())
    torch.testing.assert_close(back, -rewards)
    assert ended.all()


def test_no_voxel_can_leave_the_range_of_depths():
    chances = action_logits(torch.zeros(1, 3, 2, 1, 1), row(0, 3)).softmax(dim=1)[0, :, :, 0, 0]
    assert chances.T.tolist() == [[0, 0.5, 0.5], [0.5, 0.5, 0]]


@pytest.mark.parametrize("level_count", [1, 3])
def test_an_untrained_agent_follows_the_advice_inside_the_brain(level_count):
    brain = torch.arange(8).view(-1, 1, 1).expand(SHAPE) < 6
    start, advice = torch.zeros(SHAPE, dtype=torch.uint8), torch.full((3, *SHAPE), 0.9)
    depths = played(
        Refiner([16, 16]), RefinerInput.of(torch.zeros(4, *SHAPE), brain, start, level_count, advice), 5
    )
    assert [int(levels.max()) for levels in depths] == list(range(level_count + 1))
    assert torch.equal(depths[-1][0], (brain * level_count).to(torch.uint8))


def bright_blocks(count, device, rng):
    """Synthetic: the tumor is where the image is bright, and the start is unrelated to it."""
    truth, start = torch.from_numpy(
        rng.integers(0, 2, (2, count, 2, 2, 2)).repeat(4, 2).repeat(4, 3).repeat(4, 4)
    )
    brain = torch.ones(SHAPE, dtype=torch.bool)
    scenes = [
        RefinerInput.of((2.0 * one - 1).expand(4, *SHAPE), brain, first.to(torch.uint8), 1)
        for one, first in zip(truth, start, strict=True)
    ]
    return RefinerInput.batch(scenes), truth.to(torch.uint8), torch.ones(count, 3)


@pytest.mark.parametrize("lesson", [Imitation, Reinforcement])
def test_either_lesson_alone_teaches_the_agent(lesson):
    fast = {"learning_rate": 0.01, "batch": 4}
    settings = SegmentSettings(optimizer="adam", imitation=fast, reinforcement=fast, episode_steps=2)
    with seeded(0):
        agent = Refiner([16, 16])
    source = SimpleNamespace(draw=bright_blocks, settings=settings)
    before = validation_agreement(agent, source)
    assert before["validation_dice"] == before["validation_dice_at_start"]
    run_training(lesson(agent, source), 40, stage="")
    scene, truth, _ = bright_blocks(8, None, np.random.default_rng(99))
    assert (scene.start == truth).float().mean() < 0.65
    assert (played(agent, scene)[-1] == truth).float().mean() > 0.97
