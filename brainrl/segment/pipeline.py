"""From a prepared study and a prompt of where its tumors are to the mask after every stage."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from brainrl.devices import device_of
from brainrl.imaging.geometry import Grid, as_slices
from brainrl.imaging.labels import REGIONS, SPECK_MM3, components
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.sequences import SEQUENCES
from brainrl.nets.evidence import per_axis
from brainrl.papers.denoise import denoise, noise_sigma
from brainrl.papers.markov import first_segmentation
from brainrl.progress import Stopwatch
from brainrl.segment.agent import Refiner, RefinerInput
from brainrl.segment.levels import level_count, levels_from
from brainrl.segment.prompts import FINDING, Prompt
from brainrl.segment.settings import PipelineSettings
from brainrl.segment.windows import pieces_touching, windows_around
from brainrl.targets.target import Target

_SUREST_LOGIT = 6.0
_STRAY_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Outline:
    """Levels on the prepared grid: the start, each of the agent's steps, and the mask without its specks.

    `without_evidence` says that the evidence network saw no tumor at some place that was outlined.
    """

    start: np.ndarray
    steps: list[np.ndarray]
    final: np.ndarray
    start_names: list[str]
    without_evidence: bool
    denoised: list[str]

    @property
    def last(self) -> np.ndarray:
        """The agent's own answer."""
        return [self.start, *self.steps][-1]


@dataclass(frozen=True, eq=False)
class SegmentationPipeline:
    """Without an `agent`, the start is only cleaned up. Without `parts_learned`, evidence tells no parts."""

    target: Target
    agent: Refiner | None
    chain: PipelineSettings
    parts_learned: bool = True

    def regions(self, sequences: Collection[str]) -> tuple[str, ...]:
        return self.target.regions_shown(sequences, self.parts_learned or self.chain.start != "evidence")

    def outline(
        self,
        study: PreparedStudy,
        evidence: np.ndarray | None,
        prompt: Prompt,
        watch: Stopwatch | None = None,
    ) -> Outline:
        """`evidence` is the evidence network's answer for `study`, which a wavelet pipeline does not read."""
        watch, prompt = watch or Stopwatch(), replace(prompt, levels=prompt.levels * study.brain)
        evidence = evidence if self.chain.start == "evidence" else None
        tumor = _seen_tumor(prompt, evidence)
        masks = np.zeros((1 + self.chain.steps, *tumor.shape), np.uint8)
        start_names, longest, without_evidence = {}, 0, False
        denoised = study.sequences if self.chain.denoise and prompt.levels.any() else ()
        sigmas = {
            name: noise_sigma(study.image[..., SEQUENCES.index(name)], study.brain) for name in denoised
        }
        for window in map(
            as_slices, windows_around(_reach(prompt, tumor), self.agent.stride if self.agent else 1)
        ):
            brain = np.ascontiguousarray(study.brain[window])
            marked = replace(prompt, levels=prompt.levels[window])
            with watch.stage("denoise"):
                image = _denoised(study.image[window], brain, sigmas)
            with watch.stage("first segmentation"):
                seen = evidence[:, *window] if evidence is not None and tumor[window].any() else None
                name, start = _start(marked, seen, image, brain, study.sequences)
            with watch.stage("refine"):
                played = self._play(image, brain, start, seen, study.sequences)
            for index, mask in enumerate(masks):
                # An agent that stops early holds its mask from then on.
                mask[window] = _within(marked, played[min(index, len(played) - 1)])
            start_names[name], longest = True, max(longest, len(played))
            without_evidence |= evidence is not None and seen is None and bool(masks[-1][window].any())
        with watch.stage("refine"):
            final = self._tidied(masks[-1], masks[0], tumor, prompt, study.grid)
        return Outline(
            masks[0], list(masks[1:longest]), final, list(start_names), without_evidence, list(sigmas)
        )

    @torch.no_grad()
    def _play(
        self,
        image: np.ndarray,
        brain: np.ndarray,
        start: np.ndarray,
        evidence: np.ndarray | None,
        sequences: tuple[str, ...],
    ) -> list[np.ndarray]:
        """The start as far as the sequences support it, and the levels after each step."""
        count = min(level_count(sequences), len(self.target.regions))
        if self.agent is None:
            return [start.clip(max=count) * brain]
        x, y, z = brain.shape
        strides = per_axis(self.agent.stride, self.agent.is_2d)
        padding = [n for size, stride in zip((z, y, x), strides, strict=True) for n in (0, -size % stride)]

        def padded(array: np.ndarray) -> torch.Tensor:
            tensor = torch.from_numpy(array)
            return functional.pad(tensor, padding) if any(padding) else tensor

        advice = None
        if evidence is not None:
            weights = torch.tensor(self.chain.evidence_weights[: len(evidence)]).view(-1, 1, 1, 1)
            advice = padded(evidence).logit().clamp_(-_SUREST_LOGIT, _SUREST_LOGIT).mul_(weights)
        given = RefinerInput.of(
            padded(np.moveaxis(image, -1, 0)), padded(brain), padded(start), count, advice
        )
        given, history = given.to(device_of(self.agent)), [given.start]
        if self.chain.steps:
            history += self.agent.play(
                self.agent.encode(given.inputs), given.prior, given.start, self.chain.steps
            )
        return [levels[0, :x, :y, :z].cpu().numpy() for levels in history]

    def _tidied(
        self, last: np.ndarray, start: np.ndarray, tumor: np.ndarray, prompt: Prompt, grid: Grid
    ) -> np.ndarray:
        """Without pieces that the prompt does not touch, and without specks, unless a speck is the lesion."""
        final = last * pieces_touching(last > 0, prompt.levels > 0, self.chain.smallest_island_mm3)
        for box in prompt.boxes:
            where = as_slices(grid.bounds_of(box).round().clip(0, grid.shape))
            if not final[where].any():
                final[where] = last[where] * tumor[where]
            if not final[where].any() and prompt.kind == "finding":
                # Whether a finding is a lesion is for its confidence and the reader to say: it keeps a mask.
                final[where] = start[where]
        return without_stray_enhancement(final, self.chain.least_enhancing_mm3)


def cleaned(levels: np.ndarray, chain: PipelineSettings) -> np.ndarray:
    """The pipeline's clean-up for a mask that has no prompt: without specks and stray enhancement."""
    kept = levels * pieces_touching(levels > 0, levels > 0, chain.smallest_island_mm3)
    return without_stray_enhancement(kept, chain.least_enhancing_mm3)


def without_stray_enhancement(levels: np.ndarray, least_mm3: int) -> np.ndarray:
    """A trace of enhancement in a large tumor is mostly vessels, and counts as core."""
    levels = levels.copy()
    for piece in components(levels > 0):
        part = levels[as_slices(piece.bounds)]
        enhancing = (part == len(REGIONS)) & piece.mask
        if np.count_nonzero(enhancing) < min(least_mm3, _STRAY_SHARE * piece.voxels):
            part[enhancing] -= 1
    return levels


def _seen_tumor(prompt: Prompt, evidence: np.ndarray | None) -> np.ndarray:
    """What the evidence network takes for tumor at the prompt. A speck in a large box does not count."""
    if evidence is None:
        return np.zeros(prompt.levels.shape, bool)
    smallest = min(SPECK_MM3, int(np.count_nonzero(prompt.levels)) // 50)
    return pieces_touching(evidence[0] >= 0.5, prompt.levels > 0, smallest)


def _reach(prompt: Prompt, tumor: np.ndarray) -> np.ndarray:
    """Where the agent works: at the tumor that is seen, and all over a mark in which none is."""
    reach = _within(prompt, tumor).copy()
    for mark in components(prompt.levels > 0):
        where = as_slices(mark.bounds)
        if prompt.kind == "painted piece" or not tumor[where][mark.mask].any():
            reach[where] |= mark.mask
    return reach


def _denoised(image: np.ndarray, brain: np.ndarray, sigmas: dict[str, float]) -> np.ndarray:
    image = image.copy()
    for name, sigma in sigmas.items():
        channel = image[..., SEQUENCES.index(name)]
        channel[:] = denoise(channel, sigma) * brain
    return image


def _start(
    prompt: Prompt,
    evidence: np.ndarray | None,
    image: np.ndarray,
    brain: np.ndarray,
    sequences: tuple[str, ...],
) -> tuple[str, np.ndarray]:
    if prompt.kind == "painted piece":
        return "painted mask", prompt.levels
    if evidence is not None:
        return "evidence map", levels_from(evidence >= 0.5)
    return "wavelet segmentation", first_segmentation(image, brain, prompt.levels > 0, sequences)


def _within(prompt: Prompt, levels: np.ndarray) -> np.ndarray:
    if prompt.kind != "box":
        return levels
    return levels * ((prompt.levels > 0) | pieces_touching(levels > 0, prompt.levels == FINDING))
