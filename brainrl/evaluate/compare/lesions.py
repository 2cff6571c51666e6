"""Where the agents of a lesion target are compared: single slices, under the oracle-conditioned protocol."""

from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.evaluate.compare.testbed import FixedEpisodes, Testbed
from brainrl.evaluate.localization import ScanReference, largest_region
from brainrl.imaging.cases import Case
from brainrl.imaging.datasets import load_case
from brainrl.imaging.synthetic.augment import PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.localize.agent import AgentSettings
from brainrl.localize.environment import BoxEnvironment, EnvironmentSettings, initial_states
from brainrl.localize.localizer import Localizer, brain_slices, load_localizer
from brainrl.localize.practice import PracticeImage, practice_images, training_environment
from brainrl.localize.settings import LocalizerSettings
from brainrl.localize.training import PLAIN
from brainrl.presets import load_preset
from brainrl.progress import Progress, track
from brainrl.targets.target import Target

SLICES_PER_SCAN = 16
PROTOCOL = (
    "Oracle-conditioned: the reference picks the slices, so this measures refinement and not detection. "
    f"Every variant searches the same {SLICES_PER_SCAN} evenly spaced axial slices of each scan, among those "
    "with one dominant region, from the whole brain. Success is IoU >= 0.5 and center error <= 5 mm. "
    "The evidence network was trained beforehand, outside the budget."
)
BASELINE = "The box around the evidence's largest region"


def testbed(
    target: Target, model: Path, training: Sequence[Case], splits: dict[str, list[Case]], progress: Progress
) -> Testbed:
    """`model` gives the evidence network, and nothing else."""
    localizer, _ = load_localizer(model, "cpu", target)
    if localizer.evidence is None:
        raise InputError("has no evidence network, which the comparison needs", about=model)
    dataset = _dataset(target, localizer, training, progress)
    episodes = {
        split: _episodes(target, localizer, split, cases, progress) for split, cases in splits.items()
    }
    listed = lru_cache(partial(training_environment, practice=dataset))

    def environment(settings: AgentSettings) -> BoxEnvironment:
        # Listing every slice's lesions takes seconds, and variants that start alike can share the list.
        starts = settings.model_dump(exclude={"steps", "environment", "network", "dqn"})
        alike = type(settings)(**starts, environment=EnvironmentSettings(dimensions=2))
        trusted_iou = localizer.settings.trusted_iou if settings.environment.views.evidence else 1.0
        shared = listed(alike, trusted_iou=trusted_iou)
        return BoxEnvironment(settings.environment, shared.images, shared.sampler)

    return Testbed(environment, episodes)


def agent_of(target: Target, preset: str, training: Sequence[Case]) -> AgentSettings:
    return load_preset(target.name, preset, LocalizerSettings).slice_agent


def _dataset(
    target: Target, localizer: Localizer, training: Sequence[Case], progress: Progress
) -> list[PracticeImage]:
    """Each training case gives one augmented image, the same for every variant and seed."""
    images: list[PracticeImage] = []
    for number, case in enumerate(track(training, "Preparing training images", progress)):
        source = AugmentedDataset([PackedCase.of(load_case(case))], PLAIN, drop_sequences=False)
        images += practice_images(source, localizer.evidence, 1, 0, seed=number)
    if not any(one.lesions.any() for one in images):
        raise InputError(f"no training case has a {target.name} in its reference")
    return images


def _episodes(
    target: Target, localizer: Localizer, split: str, cases: Sequence[Case], progress: Progress
) -> FixedEpisodes:
    images, starts, patients, baseline = [], [], [], []
    for number, listed in enumerate(track(cases, f"Preparing {split} images", progress)):
        case = load_case(listed)
        image, _ = localizer.look(case.study)
        assert image.evidence is not None
        images.append(image)
        searches = [largest_region(image.evidence[:, :, index], index) for index in brain_slices(image)]
        dominant = [one for one in ScanReference.of("", case).score_slices(searches) if one.dominant]
        count = min(SLICES_PER_SCAN, len(dominant))
        for one in (dominant[(2 * n + 1) * len(dominant) // (2 * count)] for n in range(count)):
            index, boxes = one.search.index, one.search.boxes
            starts.append(initial_states(image.brain_bounds(index)[None], number, index, one.target))
            patients.append(listed.patient)
            baseline.append(boxes[-1] if len(boxes) else np.full((2, 2), np.nan))
    if not starts:
        raise InputError(f"no {split} case has a slice with one dominant {target.name} region")
    return FixedEpisodes(images, np.vstack(starts), np.array(patients), np.array(baseline))
