"""The ground on which the hippocampus paper's agents are compared: a fixed box, from a random start."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from brainrl.bilateral.cases import are_slices, load_cases
from brainrl.bilateral.model import BilateralModel
from brainrl.bilateral.settings import BilateralSettings
from brainrl.bilateral.training import agent_environment, packed, side_dataset
from brainrl.errors import InputError
from brainrl.evaluate.compare.agents import Ground, Trial
from brainrl.imaging.cases import Case
from brainrl.imaging.geometry import mask_bounds
from brainrl.localize.agent import AgentSettings
from brainrl.localize.environment import BoxEnvironment, initial_states
from brainrl.localize.rewards import contains
from brainrl.localize.starts import anywhere, around
from brainrl.localize.views import PLANE_AXES
from brainrl.presets import load_preset
from brainrl.progress import Progress
from brainrl.rl.training import TrainingRun
from brainrl.targets.hippocampus import HIPPOCAMPUS

PROTOCOL = (
    "Every variant searches each side of each case once, from the same random start. Success is the paper's "
    "usable box: one that holds the whole hippocampus. The box is far larger than that, so IoU stays low."
)
BASELINE = "The same fixed box, always on the mean training position"


def agent_of(preset: str) -> AgentSettings:
    return load_preset(HIPPOCAMPUS.name, preset, BilateralSettings).agent


def ground(training: Sequence[Case], splits: dict[str, list[Case]], progress: Progress) -> Ground:
    """The images are those of the paper's preset for this kind of case."""
    is_2d = are_slices(HIPPOCAMPUS, training)
    settings = load_preset(
        HIPPOCAMPUS.name, "hippocampus-2d" if is_2d else "hippocampus-3d", BilateralSettings
    )
    model, cases = BilateralModel(settings, HIPPOCAMPUS), load_cases(HIPPOCAMPUS, training, is_2d, progress)
    model.mean_box.fit(cases, HIPPOCAMPUS.labels)
    unsaved = TrainingRun(checkpoints=Path(), seed=0, steps_scale=1, progress=progress)
    lessons = side_dataset(model, packed(cases, model), len(cases), "practice", unsaved)

    def environment(agent: AgentSettings) -> BoxEnvironment:
        return agent_environment(
            BilateralModel(settings.model_copy(update={"agent": agent}), HIPPOCAMPUS), lessons
        )

    return Ground(
        environment, {split: _trial(model, split, part, progress) for split, part in splits.items()}
    )


def _trial(model: BilateralModel, split: str, cases: Sequence[Case], progress: Progress) -> Trial:
    agent, rng = model.settings.agent, np.random.default_rng(0)
    axes = list(PLANE_AXES[model.plane or "axial"][: agent.environment.dimensions])
    images, starts, patients, baseline = [], [], [], []
    for listed, case in zip(
        cases, load_cases(HIPPOCAMPUS, cases, model.settings.is_2d, progress), strict=True
    ):
        for side in model.look(case.study)[0]:
            if not (reference := case.labels == side.label).any():
                continue
            target, usual = (
                side.oriented_bounds(bounds)[:, axes]
                for bounds in (mask_bounds(reference), model.mean_box.bounds(case.study, side.label))
            )
            images.append(model.facing(side))
            start = anywhere(agent.box_mm[: len(axes)], images[-1].brain.shape, rng)
            starts.append(initial_states(start[None], len(images) - 1, targets=target))
            patients.append(listed.patient)
            baseline.append(around(usual.mean(axis=0), start[1] - start[0]))
    if not starts:
        raise InputError(f"no {split} case has a hippocampus in its reference")
    return Trial(images, np.vstack(starts), np.array(patients), np.array(baseline), contains)
