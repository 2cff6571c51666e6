"""Whether Grad-CAM tells the truth: its peak, a deletion test and a randomized-weights test."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import stats

from brainrl.devices import device_of, single_threaded
from brainrl.evaluate.intervals import mean, proportion
from brainrl.imaging.geometry import as_slices
from brainrl.localize.agent import Agent, Episode
from brainrl.localize.environment import boxes_of
from brainrl.localize.gradcam import gradcams, paint
from brainrl.localize.localizer import Detection
from brainrl.localize.views import SearchImage
from brainrl.rl.heads import q_values
from brainrl.rl.training import seeded

DELETED_SHARES = (0.02, 0.05, 0.1, 0.2)
_RANDOM_MAPS, _RANDOM_AGENTS, _SEARCH_STEPS = 2, 3, 2
_CORRELATED_VOXELS = 5000
_SHARES = ("peak_in_lesion", "blank")
PROTOCOL = (
    "Within the brain in the window that the agent saw. `findings` are the last steps of the reported "
    "findings; `search_steps` are two earlier steps of a search from the whole brain. Chance is the lesion's "
    "share of the window. Deletion blanks the image and the evidence in the map's hottest 2, 5, 10 and 20% "
    "of voxels, and gives the mean fall of the action's Q-value; a random map is the same map with its "
    "cells shuffled. Correlations are Spearman's, with the maps of agents whose weights are random."
)


class GradcamChecks:
    """For a 3D agent."""

    def __init__(self, agent: Agent, seed: int) -> None:
        self.agent, self.rng = agent, np.random.default_rng(seed)
        with seeded(seed):
            self.untrained = [Agent(agent.settings).eval() for _ in range(_RANDOM_AGENTS)]
        self.rows: defaultdict[str, list[tuple[str, dict[str, float]]]] = defaultdict(list)

    @single_threaded()
    def add_scan(
        self,
        patient: str,
        image: SearchImage,
        lesions: np.ndarray,
        findings: Sequence[Detection],
        whole_brain: Episode,
    ) -> None:
        moves = len(whole_brain.actions) - 1
        earlier = {(2 * n + 1) * moves // (2 * _SEARCH_STEPS) for n in range(_SEARCH_STEPS if moves else 0)}
        steps = [("findings", one.episode, -1) for one in findings]
        for group, episode, step in steps + [("search_steps", whole_brain, step) for step in sorted(earlier)]:
            if checked := self._check(image, lesions, episode.states[[step]], episode.actions[[step]]):
                self.rows[group].append((patient, checked))

    def _check(
        self, image: SearchImage, lesions: np.ndarray, state: np.ndarray, action: np.ndarray
    ) -> dict[str, float]:
        window = self.agent.settings.environment.views.windows(boxes_of(state))[0]
        where = as_slices(window.clip(0, image.brain.shape))
        brain = image.brain[where]
        if not brain.any():
            return {}

        def in_brain(cam: np.ndarray) -> np.ndarray:
            canvas = np.zeros(image.brain.shape, np.float32)
            paint(canvas, cam, window)
            return canvas[where][brain]

        def fall(heat: np.ndarray) -> float:
            return self._deletion(image, where, heat, state, action)

        cam = gradcams(self.agent, image, state, action)[0]
        heat, in_lesion = in_brain(cam), lesions[where][brain]
        shuffled = [self.rng.permutation(cam.ravel()).reshape(cam.shape) for _ in range(_RANDOM_MAPS)]
        own, random = fall(heat), float(np.mean([fall(in_brain(one)) for one in shuffled]))
        sample = self.rng.integers(len(heat), size=_CORRELATED_VOXELS)
        others = [in_brain(gradcams(one, image, state, action)[0])[sample] for one in self.untrained]
        # A blank map has no correlation, and counting it as none would flatter the test.
        alike = [
            abs(stats.spearmanr(heat[sample], one).statistic)
            for one in others
            if np.ptp(one) and np.ptp(heat[sample])
        ]
        peak = {"peak_in_lesion": heat.any() and in_lesion[heat.argmax()], "peak_by_chance": in_lesion.mean()}
        return {
            **{name: float(value) for name, value in peak.items() if in_lesion.any()},
            "blank": float(not heat.any()),
            "deletion_fall": own,
            "deletion_fall_of_random_maps": random,
            "deletion_lead": own - random,
            **({"correlation_with_random_weights": float(np.mean(alike))} if alike else {}),
        }

    def _deletion(
        self,
        image: SearchImage,
        where: tuple[slice, ...],
        heat: np.ndarray,
        state: np.ndarray,
        action: np.ndarray,
    ) -> float:
        assert image.evidence is not None
        voxels, evidence, brain = image.voxels.copy(), image.evidence.copy(order="K"), image.brain[where]
        # Ties, as among the cold voxels, are broken at random and not by position.
        ranked = heat + self.rng.random(len(heat)) * 1e-9
        deleted, values = np.zeros(brain.shape, bool), []
        for least in np.quantile(ranked, 1 - np.array(DELETED_SHARES)):
            deleted[brain] = ranked > least
            voxels[where][deleted] = evidence[where][deleted] = 0
            values.append(self._value(SearchImage(voxels, image.brain, evidence), state, action))
        return self._value(image, state, action) - float(np.mean(values))

    @torch.no_grad()
    def _value(self, image: SearchImage, state: np.ndarray, action: np.ndarray) -> float:
        observation = (
            part.to(device_of(self.agent)) for part in self.agent.environment([image]).observe(state)
        )
        return float(q_values(self.agent.network(*observation))[0, action[0]])

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"protocol": PROTOCOL}
        for group, rows in self.rows.items():
            for name in dict.fromkeys(name for _, row in rows for name in row):
                values, patients = zip(
                    *((row[name], patient) for patient, row in rows if name in row), strict=True
                )
                estimate = mean(values, patients)
                # Every resample of a unanimous share is unanimous, so Wilson's interval stands in.
                is_unanimous = name in _SHARES and len(set(values)) == 1
                figures.setdefault(group, {})[name] = proportion(values) if is_unanimous else estimate
        return figures
