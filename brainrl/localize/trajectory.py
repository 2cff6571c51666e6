"""From an agent's episode to a finding: its boxes in the user's space, its actions and its Grad-CAM."""

from dataclasses import dataclass

import numpy as np

from brainrl.imaging.geometry import PLANE_AXES, Grid
from brainrl.localize.agent import Agent
from brainrl.localize.environment import boxes_of
from brainrl.localize.gradcam import gradcams, paint, placed, within_brain
from brainrl.localize.localizer import Detection
from brainrl.localize.views import SearchImage
from brainrl.results import Finding, Step


@dataclass(frozen=True, eq=False)
class Answer:
    """What one agent came to, and the image that it searched."""

    label: str
    agent: Agent
    image: SearchImage
    detection: Detection

    def finding(self, grid: Grid, canvas: np.ndarray, every_step: bool) -> Finding:
        """Also paints the last step's Grad-CAM on `canvas`, which lies on `grid`."""
        agent, image, detection = self.agent, self.image, self.detection
        episode, plane, settings = detection.episode, detection.plane or "axial", agent.settings.environment
        names = settings.action_set.names(PLANE_AXES[plane])
        boxes = boxes_of(episode.states)
        windows = [detection.in_volume(window) for window in settings.views.windows(boxes)]
        explained = slice(0 if every_step else -1, None)
        cams = gradcams(agent, image.facing(plane), episode.states[explained], episode.actions[explained])
        cams = np.ascontiguousarray(cams.transpose(0, *1 + np.argsort(PLANE_AXES[plane])))
        paint(canvas, cams[-1], windows[-1])
        stored = [
            placed(within_brain(cam, window, image.brain), window, grid)
            for cam, window in zip(cams if every_step else [], windows, strict=False)
        ]
        steps = [
            Step(
                box=grid.box(detection.in_volume(box)),
                action=names[episode.actions[number]],
                q_values=episode.q_values[number],
                gradcam=stored[number] if every_step else None,
            )
            for number, box in enumerate(boxes)
        ]
        return Finding(self.label, detection.confidence, steps, names, detection.plane)
