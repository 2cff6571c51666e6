"""From a prepared study and a hint of where its tumors are to the mask after every stage."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from brainrl.imaging.geometry import as_slices
from brainrl.imaging.labels import SPECK_MM3, components
from brainrl.imaging.prepare import PreparedStudy
from brainrl.imaging.sequences import SEQUENCES
from brainrl.localize.evidence import EvidenceNet
from brainrl.progress import Stopwatch
from brainrl.rl.devices import device_of
from brainrl.segment.agent import Refiner, Scene
from brainrl.segment.denoise import denoise, noise_sigma
from brainrl.segment.hints import Hint
from brainrl.segment.labels import deepest, depth_from
from brainrl.segment.markov import first_segmentation
from brainrl.segment.settings import Chain
from brainrl.segment.windows import pieces_touching, windows_around


@dataclass(frozen=True, eq=False)
class Outline:
    """Depths on the prepared grid: the start, each of the agent's steps, and the mask without its specks.

    `without_evidence` says that the evidence network saw no tumor at some place that the hint points to.
    """

    start: np.ndarray
    steps: list[np.ndarray]
    final: np.ndarray
    start_names: list[str]
    without_evidence: bool
    denoised: list[str]


@dataclass(frozen=True, eq=False)
class Outliner:
    agent: Refiner
    evidence_network: EvidenceNet
    chain: Chain

    def outline(
        self, study: PreparedStudy, evidence: np.ndarray | None, hint: Hint, watch: Stopwatch | None = None
    ) -> Outline:
        """`evidence` is the evidence network's answer for `study`, which a wavelet chain does not read."""
        watch, seed = watch or Stopwatch(), (hint.depth > 0) & study.brain
        evidence = evidence if self.chain.start == "evidence" else None
        reach = seed
        if evidence is not None and hint.kind != "box":
            reach = seed | pieces_touching(evidence[0] >= 0.5, seed)
        # The last one is the final mask. A window whose agent stops early holds its mask from then on.
        masks = np.zeros((self.chain.steps + 2, *seed.shape), np.uint8)
        start_names, longest, without_evidence = {}, 0, False
        with watch.stage("denoise"):
            sigmas = self._noise_to_remove(study) if seed.any() else {}
        for window in map(as_slices, windows_around(reach, self.agent.stride)):
            brain, marked = study.brain[window], Hint(hint.kind, hint.depth[window] * study.brain[window])
            with watch.stage("denoise"):
                image = _denoised(study.image[window], brain, sigmas)
            with watch.stage("first segmentation"):
                seen = None if evidence is None else evidence[:, *window]
                seen = self._evidence_at(marked, seen, image, brain)
                name, start = _start(marked, seen, image, brain, study.sequences)
            with watch.stage("refine"):
                played = self._play(image, brain, start, seen, study.sequences)
                played = [_within(marked, depth) for depth in played]
                for index in range(self.chain.steps + 1):
                    masks[index][window] = played[min(index, len(played) - 1)]
                masks[-1][window] = self._tidied(played[-1], played[0], marked)
            start_names[name], longest = True, max(longest, len(played))
            without_evidence |= evidence is not None and seen is None
        return Outline(
            masks[0], list(masks[1:longest]), masks[-1], list(start_names), without_evidence, list(sigmas)
        )

    def _noise_to_remove(self, study: PreparedStudy) -> dict[str, float]:
        names = study.sequences if self.chain.denoise else ()
        sigmas = {name: noise_sigma(study.image[..., SEQUENCES.index(name)], study.brain) for name in names}
        return {name: sigma for name, sigma in sigmas.items() if sigma > self.chain.denoise_above}

    def _evidence_at(
        self, hint: Hint, evidence: np.ndarray | None, image: np.ndarray, brain: np.ndarray
    ) -> np.ndarray | None:
        """The mean over mirrored views, or None if the network sees nothing where the hint points."""
        if evidence is None or np.count_nonzero(evidence[0][hint.depth > 0] >= 0.5) < _fewest_seen(hint):
            return None
        total = evidence.copy()
        for axes in map(tuple, self.chain.mirrors):
            view = self.evidence_network.probabilities(
                np.flip(image, axes).copy(), np.flip(brain, axes).copy()
            )
            total += np.flip(view, tuple(axis + 1 for axis in axes))
        return total / (1 + len(self.chain.mirrors))

    @torch.no_grad()
    def _play(
        self,
        image: np.ndarray,
        brain: np.ndarray,
        start: np.ndarray,
        evidence: np.ndarray | None,
        sequences: tuple[str, ...],
    ) -> list[np.ndarray]:
        """The start as far as the sequences support it, and the depths after each step."""
        x, y, z = brain.shape
        padding = [n for size in (z, y, x) for n in (0, -size % self.agent.stride)]

        def padded(array: np.ndarray) -> torch.Tensor:
            tensor = torch.from_numpy(array)
            return functional.pad(tensor, padding) if any(padding) else tensor

        seen = None if evidence is None else padded(evidence)
        scene = Scene.of(
            padded(np.moveaxis(image, -1, 0)), padded(brain), padded(start), seen, deepest(sequences)
        )
        scene, depths = scene.to(device_of(self.agent)), [scene.start]
        if self.chain.steps:
            depths += self.agent.play(
                self.agent.encode(scene.inputs), scene.prior, scene.start, self.chain.steps
            )
        return [depth[0, :x, :y, :z].cpu().numpy() for depth in depths]

    def _tidied(self, depth: np.ndarray, start: np.ndarray, hint: Hint) -> np.ndarray:
        """Without pieces that the hint does not touch, and without specks."""
        seed = hint.depth > 0
        depth = depth * pieces_touching(depth > 0, seed, self.chain.smallest_island_mm3)
        if hint.kind == "finding":
            # Whether a finding is a lesion is for its confidence and the reader to say: it keeps a mask.
            for box in components(seed):
                where = as_slices(box.bounds)
                if not depth[where][box.mask].any():
                    depth[where] = np.where(box.mask, start[where], depth[where])
        return depth


def _fewest_seen(hint: Hint) -> float:
    return max(1, min(SPECK_MM3, np.count_nonzero(hint.depth) / 50))


def _denoised(image: np.ndarray, brain: np.ndarray, sigmas: dict[str, float]) -> np.ndarray:
    image = image.copy()
    for name, sigma in sigmas.items():
        channel = image[..., SEQUENCES.index(name)]
        channel[:] = denoise(channel, sigma) * brain
    return image


def _start(
    hint: Hint, evidence: np.ndarray | None, image: np.ndarray, brain: np.ndarray, sequences: tuple[str, ...]
) -> tuple[str, np.ndarray]:
    if hint.kind == "painted piece":
        return "painted mask", hint.depth
    if evidence is not None:
        return "evidence map", depth_from(evidence >= 0.5)
    return "wavelet segmentation", first_segmentation(image, brain, hint.depth > 0, sequences)


def _within(hint: Hint, depth: np.ndarray) -> np.ndarray:
    return depth * (hint.depth > 0) if hint.kind == "box" else depth
