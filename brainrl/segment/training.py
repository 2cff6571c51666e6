"""The refinement agent's two stages: imitation of the reference, then PPO."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from brainrl.devices import device_of
from brainrl.rl import ppo
from brainrl.rl.optimizer import Optimizer, annealed
from brainrl.rl.training import Curve, NetworkTrainer, Trainer, TrainingRun
from brainrl.segment.agent import Refiner, as_regions
from brainrl.segment.environment import RefinementEnvironment
from brainrl.segment.episodes import EpisodeDataset

_DICE_SMOOTHING_VOXELS = 200
_VALIDATION_EPISODES = 16


class _RefinerTrainer(NetworkTrainer):
    def __init__(self, agent: Refiner, source: EpisodeDataset) -> None:
        self.network, self.source, self.settings = agent, source, source.settings
        self.optimizer = Optimizer(agent, self.settings.optimizer, weight_decay=0.02)


class Imitation(_RefinerTrainer):
    """Fits the right action at states that the agent itself reaches."""

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        schedule = self.settings.imitation
        given, truth, known = self.source.draw(schedule.batch, device_of(self.network), rng)
        features = self.network.encode(given.inputs)
        played = self.network.play(
            features, given.prior, given.start, int(rng.integers(self.settings.episode_steps))
        )
        belonging, _ = self.network.judge(features, given.prior, [given.start, *played][-1])
        regions = as_regions(truth).float()
        loss = 4 * functional.binary_cross_entropy_with_logits(
            belonging, regions, known[..., None, None, None]
        )
        loss = loss + 1 - _soft_dice(belonging.sigmoid(), regions, known)
        self.optimizer.minimize(loss, annealed(schedule.learning_rate, step / steps), max_norm=1.0)
        return {"loss": loss.item()}


class Reinforcement(_RefinerTrainer):
    """Plays a batch of episodes with sampled actions, and improves on them with PPO."""

    def update(self, step: int, steps: int, rng: np.random.Generator) -> dict[str, float]:
        schedule, length = self.settings.reinforcement, self.settings.episode_steps
        given, truth, _ = self.source.draw(schedule.batch, device_of(self.network), rng)
        with torch.no_grad():
            policy = partial(self.network.policy, self.network.encode(given.inputs), given.prior)
        played = ppo.collect(policy, RefinementEnvironment(given.start, truth, length), length, schedule)
        episodes = replace(played, observations=(given.inputs, given.prior, *played.observations))
        rate = annealed(schedule.learning_rate, step / steps)
        measured = ppo.improve(self.network, self.optimizer, episodes, rate, schedule, rng)
        return {"reward": played.rewards.sum(dim=1).mean().item(), **measured}


def train_refiner(
    agent: Refiner, source: EpisodeDataset, held_out: EpisodeDataset, run: TrainingRun
) -> dict[str, Curve]:
    validate, settings = partial(validation_agreement, agent, held_out), source.settings
    stages: dict[str, tuple[Trainer, int]] = {
        "imitation": (Imitation(agent, source), settings.imitation.steps),
        "PPO": (Reinforcement(agent, source), settings.reinforcement.steps),
    }
    return {name: run.stage(f"agent by {name}", *stage, validate) for name, stage in stages.items()}


@torch.no_grad()
def validation_agreement(agent: Refiner, source: EpisodeDataset) -> dict[str, float]:
    """Dice over the known regions of the same patches each time, before and after the agent acts."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(_VALIDATION_EPISODES):
        given, truth, known = source.draw(1, device_of(agent), rng)
        played = agent.play(
            agent.encode(given.inputs), given.prior, given.start, source.settings.episode_steps
        )
        ends = (given.start, [given.start, *played][-1])
        scores.append(
            [
                _soft_dice(as_regions(levels).float(), as_regions(truth).float(), known).item()
                for levels in ends
            ]
        )
    before, after = np.mean(scores, axis=0).tolist()
    return {"validation_dice_at_start": before, "validation_dice": after}


def _soft_dice(predicted: Tensor, regions: Tensor, known: Tensor) -> Tensor:
    shared, total = (one.sum(dim=(2, 3, 4)) for one in (2 * predicted * regions, predicted + regions))
    dice = (shared + _DICE_SMOOTHING_VOXELS) / (total + _DICE_SMOOTHING_VOXELS)
    return (dice * known).sum() / known.sum().clamp(min=1)
