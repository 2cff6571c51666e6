"""Trains a localizer, stage by stage: evidence, agents, confidence."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import bounds_iou
from brainrl.imaging.labels import SPECK_MM3, components
from brainrl.imaging.reference import NEEDS_WHOLE
from brainrl.imaging.synthetic.augment import Augmentation, PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.localize.agent import Agent
from brainrl.localize.candidates import TRAINING_CANDIDATES
from brainrl.localize.confidence import box_features
from brainrl.localize.environment import targets_of
from brainrl.localize.localizer import Detection, Localizer, brain_slices
from brainrl.localize.practice import PracticeImage, practice_images, training_environment
from brainrl.localize.rewards import MATCH_IOU, is_success, match
from brainrl.localize.starts import around
from brainrl.nets.training import EvidenceTrainer, validation_dice
from brainrl.progress import Progress, track
from brainrl.rl.dqn import DQNLearner
from brainrl.rl.training import Curve, TrainingRun

_VALIDATION_EPISODES = 256
_CALIBRATION_LESIONS = 3
# Confidence must hold for scans as they come, so these stay close to the originals.
_MILD = Augmentation(
    flip_chance=(0.5, 0, 0),
    warp_chance=0.3,
    scale=1.1,
    intensity=0.1,
    noise_sigma=0.2,
    loose_mask_chance=0.05,
)
PLAIN = Augmentation(intensity=0.1, noise_sigma=0.15, flat_contrast_chance=0, thick_slice_chance=0)


def train_localizer(
    localizer: Localizer, training: Sequence[PackedCase], validation: Sequence[PackedCase], run: TrainingRun
) -> dict[str, Curve]:
    """Train `localizer` in place, and return each stage's learning curves."""
    settings, curves = localizer.settings, {}
    if not any(len(case.target_points) for case in training):
        raise InputError("no training case has a tumor in its reference")
    # A mask of the core alone teaches the evidence network, but gives the agents no box.
    with_tumor = [case for case in training if len(case.target_points) and "whole" in case.regions]
    boxed = [case for case in validation if "whole" in case.regions]
    if not (with_tumor and boxed):
        raise InputError(f"no {'validation' if with_tumor else 'training'} case {NEEDS_WHOLE}")
    source = partial(AugmentedDataset, drop_sequences=settings.drop_sequences)
    if (
        localizer.evidence
        and settings.evidence
        and any(case.outlined and len(case.target_points) for case in training)
    ):
        trainer = EvidenceTrainer(
            localizer.evidence, source(training, settings.augmentation), settings.evidence
        )
        validate = partial(validation_dice, localizer.evidence, validation)
        curves["evidence"] = run.stage("evidence network", trainer, settings.evidence.steps, validate)

    def images(name: str, variants: AugmentedDataset, count: int, lesions: int) -> list[PracticeImage]:
        count = max(len(variants.cases), min(count, run.scaled(count)))
        stage = f"Preparing {name} images"
        return practice_images(variants, localizer.evidence, count, lesions, run.seed, stage, run.progress)

    lesions = settings.synthetic_lesions
    some_healthy = [case for case in training if not len(case.target_points)][: len(with_tumor) // 6]
    variants = source(with_tumor + some_healthy, settings.augmentation)
    practice = images("practice", variants, settings.practice_images, lesions)
    if settings.plain_images:
        # On hard images alone, an agent learns to distrust evidence that is sound in most studies.
        plain = AugmentedDataset(with_tumor, PLAIN, drop_sequences=False)
        practice += images("plain practice", plain, settings.plain_images, lesions)
    held_out = images(
        "validation",
        source(boxed, _MILD),
        settings.calibration_images,
        min(lesions, _CALIBRATION_LESIONS),
    )
    if not any(components(one.lesions, SPECK_MM3) for one in practice):
        raise InputError(f"no training case has a lesion of {SPECK_MM3} mm3 or more")
    with_lesions = [one for one in held_out if components(one.lesions, SPECK_MM3)]
    for name, agent in (("volume agent", localizer.volume_agent), ("slice agent", localizer.slice_agent)):
        if agent:
            learner = DQNLearner(
                training_environment(agent.settings, practice, settings.trusted_iou),
                agent.network,
                agent.settings.dqn,
            )
            validate = partial(validate_agent, agent, with_lesions, run.scaled(_VALIDATION_EPISODES, least=4))
            curves[name] = run.stage(name, learner, agent.settings.steps, validate)
    if settings.confidence == "calibrated":
        calibrate(localizer, held_out, run.seed, run.progress)
    return curves


def validate_agent(agent: Agent, held_out: list[PracticeImage], episodes_wanted: int) -> dict[str, float]:
    """Greedy episodes on validation patients, from the same kinds of start as in training."""
    if not held_out:
        return {}
    environment = training_environment(agent.settings, held_out)
    starts = environment.start(episodes_wanted, np.random.default_rng(0))
    starts = starts[targets_of(starts).any(axis=(1, 2))]
    if len(starts) == 0:
        return {}
    episodes = agent.search(environment.images, starts)
    boxes = np.array([episode.box for episode in episodes])
    return {
        "validation_iou": float(bounds_iou(boxes, targets_of(starts)).mean()),
        "validation_success": float(is_success(boxes, targets_of(starts)).mean()),
        "validation_steps": float(np.mean([len(episode.actions) for episode in episodes])),
    }


def calibrate(localizer: Localizer, held_out: list[PracticeImage], seed: int, progress: Progress) -> None:
    rng = np.random.default_rng(seed)
    volume_rows, slice_rows = [], []
    for one in track(held_out, "Calibrating confidence", progress):
        image, sequences = one.image, one.sequences
        lesions = [lesion.bounds for lesion in components(one.lesions, SPECK_MM3)]
        # Users also start agents where there is nothing to find.
        anywhere = np.unravel_index(rng.choice(np.flatnonzero(image.brain)), image.brain.shape)
        for found in (
            localizer.find(image, sequences, TRAINING_CANDIDATES),
            localizer.search_from(image, sequences, [around(np.array(anywhere))]),
        ):
            found.sort(key=lambda detection: -detection.episode.stop_value)
            matched = match([detection.bounds for detection in found], lesions)
            volume_rows += [
                _row(one, detection, lesion is not None)
                for detection, lesion in zip(found, matched, strict=True)
            ]
        for detection in localizer.search_slices(image, sequences, brain_slices(image)[rng.integers(8) :: 8]):
            regions = components(one.lesions[:, :, detection.episode.slice_index])
            hit = any(bounds_iou(detection.episode.box, region.bounds) >= MATCH_IOU for region in regions)
            slice_rows.append(_row(one, detection, hit))
    for calibration, rows in (
        (localizer.volume_calibration, volume_rows),
        (localizer.slice_calibration, slice_rows),
    ):
        calibration.fit(*map(np.array, zip(*rows, strict=True)))


def _row(practice: PracticeImage, detection: Detection, is_lesion: bool) -> tuple[np.ndarray, bool]:
    assert practice.image.evidence is not None
    return box_features(practice.image.evidence, detection.episode, practice.sequences), is_lesion
