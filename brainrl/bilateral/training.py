"""Trains a bilateral model, stage by stage: evidence, the box agent, confidence, the outlining agent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from brainrl.bilateral.counterexamples import template_slices, textures
from brainrl.bilateral.model import BilateralModel, cropped
from brainrl.bilateral.sides import Side, sides_of
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import PLANE_AXES, as_slices, bounds_iou, mask_bounds
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.synthetic.augment import Augmentation, PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.localize.confidence import box_features
from brainrl.localize.environment import BoxEnvironment
from brainrl.localize.practice import practice_images
from brainrl.localize.rewards import SUCCESS_IOU, contains
from brainrl.localize.starts import TrainingStarts
from brainrl.nets.training import EvidenceTrainer, validation_dice
from brainrl.rl.dqn import DQNLearner
from brainrl.rl.training import Curve, TrainingRun
from brainrl.segment.episodes import EpisodeDataset
from brainrl.segment.training import train_refiner

_ROOM_TO_TURN_MM = 8
_TEXTURES = {True: 40, False: 4}
_VALIDATION_SHARE = 0.25
_POOR = Augmentation(
    flip_chance=(0.5, 0.15, 0.15),
    rotation_degrees=30,
    noise_sigma=0.8,
    flat_contrast_chance=0.6,
    thick_slice_chance=0.6,
)

SideDataset = list[tuple[Side, np.ndarray]]
"""Sides of augmented cases, each with its reference box, filled."""


def train_model(
    model: BilateralModel,
    training: Sequence[LabelledCase],
    validation: Sequence[LabelledCase],
    run: TrainingRun,
) -> dict[str, Curve]:
    """Train `model` in place, and return each stage's learning curves."""
    settings, curves = model.settings, {}
    learned, held_out = packed(training, model), packed(validation, model)
    if model.evidence and settings.evidence:
        others = packed(_without_target(model, run.seed), model)
        source = AugmentedDataset(learned + others, settings.augmentation, drop_sequences=False)
        trainer = EvidenceTrainer(model.evidence, source, settings.evidence)
        validate = partial(validation_dice, model.evidence, held_out)
        curves["evidence"] = run.stage("evidence network", trainer, settings.evidence.steps, validate)
        held_out += packed(
            list(
                textures(
                    model.target.sequences[0],
                    _TEXTURES[settings.is_2d] // 2,
                    settings.is_2d,
                    np.random.default_rng(1),
                )
            ),
            model,
        )

    count = min(settings.practice_images, run.scaled(settings.practice_images, least=2))
    learned_sides = side_dataset(model, _outlined(learned), count, "practice", run)
    sides = side_dataset(
        model, held_out, max(len(held_out), round(count * _VALIDATION_SHARE)), "validation", run
    )
    learner = DQNLearner(agent_environment(model, learned_sides), model.agent.network, settings.agent.dqn)
    curves["agent"] = run.stage(
        "box agent", learner, settings.agent.steps, partial(validate_agent, model, sides)
    )
    if model.evidence:
        _calibrate(model, sides + _poor_sides(model, _outlined(held_out), count, run))
    if model.refiner and settings.outlining:
        sources = (
            EpisodeDataset(_outlined(part) or _outlined(learned), settings.outlining)
            for part in (learned, held_out)
        )
        curves |= train_refiner(model.refiner, next(sources), next(sources), run)
    return curves


def packed(cases: Sequence[LabelledCase], model: BilateralModel) -> list[PackedCase]:
    result = []
    for case in cases:
        bounds = model.field_bounds(case.study, _ROOM_TO_TURN_MM)
        result.append(
            PackedCase.of(
                replace(case, study=cropped(case.study, bounds), labels=case.labels[as_slices(bounds)])
            )
        )
    return result


def side_dataset(
    model: BilateralModel,
    cases: list[PackedCase],
    count: int,
    name: str,
    run: TrainingRun,
    augmentation: Augmentation | None = None,
) -> SideDataset:
    # Interpolation would wear off the thin tips and specks that a reference box encloses.
    nearest = model.settings.augmentation.model_copy(update={"interpolate": False})
    source = AugmentedDataset(cases, augmentation or nearest, drop_sequences=False)
    images = practice_images(
        source, model.evidence, count, 0, run.seed, f"Preparing {name} images", run.progress
    )
    return [
        (side, side.own_box(one.lesions))
        for one in images
        for side in sides_of(one.image, model.anatomy.min_mm3)
    ]


def agent_environment(model: BilateralModel, learned_sides: SideDataset) -> BoxEnvironment:
    settings, order = model.settings.agent, PLANE_AXES[model.plane or "axial"]
    images = [model.facing(side) for side, _ in learned_sides]
    starts = TrainingStarts(
        settings, images, [mask.transpose(order) for _, mask in learned_sides], trusted_iou=1
    )
    return BoxEnvironment(settings.environment, images, starts)


def validate_agent(model: BilateralModel, sides: SideDataset) -> dict[str, float]:
    sides = [(side, mask) for side, mask in sides if mask.any()]
    if not sides:
        return {}
    found = model.search([side for side, _ in sides])
    boxes = np.array([one.bounds for one in found])
    targets = np.array([mask_bounds(mask) for _, mask in sides])
    return {
        "validation_iou": float(bounds_iou(boxes, targets).mean()),
        "validation_contained": float(contains(boxes, targets).mean()),
        "validation_steps": float(np.mean([len(one.episode.actions) for one in found])),
    }


def _poor_sides(model: BilateralModel, cases: list[PackedCase], count: int, run: TrainingRun) -> SideDataset:
    """Poor scans and other contrasts, in which the evidence is a fragment. Confidence must know those."""
    signs = np.array([*[-1] * len(SEQUENCES), 1], np.int8)
    inverted = [replace(case, voxels=case.voxels * signs) for case in cases]
    return [
        side
        for some in filter(None, (cases, inverted))
        for side in side_dataset(model, some, max(1, count // 3), "calibration", run, _POOR)
    ]


def _calibrate(model: BilateralModel, sides: SideDataset) -> None:
    features, is_right = [], []
    for (side, mask), found in zip(sides, model.search([side for side, _ in sides]), strict=True):
        evidence = model.facing(side).evidence
        assert evidence is not None
        features.append(box_features(evidence, found.episode, model.target.sequences))
        is_right.append(mask.any() and bounds_iou(found.bounds, mask_bounds(mask)) >= SUCCESS_IOU)
    model.calibration.fit(np.array(features), np.array(is_right))


def _without_target(model: BilateralModel, seed: int) -> list[LabelledCase]:
    is_2d, range_mm = model.settings.is_2d, model.anatomy.template_range_mm
    return [
        *textures(model.target.sequences[0], _TEXTURES[is_2d], is_2d, np.random.default_rng([seed, 2])),
        *(template_slices(range_mm) if is_2d and range_mm else ()),
    ]


def _outlined(cases: list[PackedCase]) -> list[PackedCase]:
    return [case for case in cases if len(case.target_points)]
