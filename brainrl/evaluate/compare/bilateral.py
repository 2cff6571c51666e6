"""Where the agents of a bilateral target are compared: a fixed box, from a random start."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brainrl.bilateral.cases import are_slices, load_cases
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.settings import BilateralSettings, preset_for
from brainrl.bilateral.training import agent_environment, packed, side_dataset
from brainrl.errors import InputError
from brainrl.evaluate.compare.testbed import FixedEpisodes, Testbed
from brainrl.evaluate.compare.variants import VariantGrid
from brainrl.imaging.cases import Case
from brainrl.imaging.geometry import PLANE_AXES, mask_bounds
from brainrl.localize.agent import AgentSettings
from brainrl.localize.environment import BoxEnvironment, initial_states
from brainrl.localize.rewards import contains
from brainrl.localize.starts import anywhere, around
from brainrl.presets import load_preset
from brainrl.progress import Progress
from brainrl.rl.training import TrainingRun
from brainrl.targets.target import Target

PROTOCOL = (
    "Every variant searches each side of each case once, from the same random start. Success is the paper's "
    "usable box: one that holds the whole {name}. The box is far larger than that, so IoU stays low."
)
BASELINE = "The same fixed box, always on the mean training position"


def agent_of(target: Target, preset: str, training: Sequence[Case]) -> AgentSettings:
    if preset == "default":
        return preset_for(target, preset, are_slices(target, training)).agent
    return load_preset(target.name, preset, BilateralSettings).agent


def testbed(
    target: Target,
    grid: VariantGrid,
    training: Sequence[Case],
    splits: dict[str, list[Case]],
    progress: Progress,
) -> Testbed:
    is_2d = are_slices(target, training)
    settings = preset_for(target, grid.slice_preset if is_2d else grid.volume_preset, is_2d)
    model, cases = BilateralModel(settings, target), load_cases(target, training, is_2d, progress)
    model.mean_box.fit(cases, target.labels)
    unsaved = TrainingRun(checkpoints=Path(), seed=0, steps_scale=1, progress=progress)
    dataset = side_dataset(model, packed(cases, model), len(cases), "practice", unsaved)

    def environment(agent: AgentSettings) -> BoxEnvironment:
        changed = settings.model_copy(update={"agent": agent})
        return agent_environment(BilateralModel(changed, target), dataset)

    episodes = {split: _episodes(target, model, split, part, progress) for split, part in splits.items()}
    return Testbed(environment, episodes)


def _episodes(
    target: Target, model: BilateralModel, split: str, cases: Sequence[Case], progress: Progress
) -> FixedEpisodes:
    agent, rng = model.settings.agent, np.random.default_rng(0)
    axes = list(PLANE_AXES[model.plane or "axial"][: agent.environment.dimensions])
    images, starts, patients, baseline = [], [], [], []
    loaded = load_cases(target, cases, model.settings.is_2d, progress)
    for listed, case in zip(cases, loaded, strict=True):
        for side in model.look(case.study)[0]:
            if not (reference := case.labels == side.label).any():
                continue
            own, usual = (
                side.oriented_bounds(bounds)[:, axes]
                for bounds in (mask_bounds(reference), model.mean_box.bounds(case.study, side.label))
            )
            images.append(model.facing(side))
            start = anywhere(agent.box_mm[: len(axes)], images[-1].brain.shape, rng)
            starts.append(initial_states(start[None], len(images) - 1, targets=own))
            patients.append(listed.patient)
            baseline.append(around(usual.mean(axis=0), start[1] - start[0]))
    if not starts:
        raise InputError(f"no {split} case has a {target.name} in its reference")
    return FixedEpisodes(images, np.vstack(starts), np.array(patients), np.array(baseline), contains)
