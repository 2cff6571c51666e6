"""What the dementia job returns. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass
from typing import Any

from brainrl.classify.results import ClassEstimate, Columns
from brainrl.imaging.geometry import Box, Volume
from brainrl.imaging.sequences import SEQUENCES
from brainrl.results import NO_IMAGE, Json, box_from_json
from brainrl.targets.hippocampus import HIPPOCAMPUS

SEQUENCE = HIPPOCAMPUS.sequences[0]
CHANNEL = SEQUENCES.index(SEQUENCE)
TASK = "dementia"
CLASSES = ("control", "dementia")
SCOPE = (
    "For research only, not for diagnosis. It reads the look of the hippocampus, not a person's memory, "
    "and assumes a brain without focal lesions."
)


@dataclass(frozen=True)
class DementiaColumns(Columns):
    diagnosis: str | None = None


@dataclass(frozen=True, eq=False)
class DementiaPrediction(ClassEstimate):
    """`probabilities` take both `CLASSES` as equally likely beforehand.

    `image` is the slice (for a 3D model, the volume) that the classifier read, and `gradcam` the map of
    `prediction` on it. They, and each hippocampus's `crops`, lie where they belong in the user's image.
    `sizes` are each hippocampus's pixels in the template-scaled space, not the person's millimeters.
    Where `prediction` is None, `reason` says why: show neither the probabilities nor the map.
    """

    NOT_PLAIN = ("crops", "sizes", "image", "gradcam")
    class_names, age_only = {name: name for name in CLASSES}, None

    prediction: str | None
    probabilities: dict[str, float]
    accuracy: str
    image: Volume
    gradcam: Volume
    crops: dict[str, Box]
    sizes: dict[str, float]
    inputs: dict[str, Any]
    models: dict[str, Any]
    preprocessing: list[str]
    warnings: list[str]
    timings_s: dict[str, float]
    scope: str = SCOPE
    reason: str | None = None

    @property
    def kind(self) -> str:
        return TASK

    def to_json(self) -> dict[str, Any]:
        crops = [
            {
                "label": label,
                **{name: values.round(4).tolist() for name, values in vars(box).items()},
                "template_scaled_size": round(self.sizes[label], 1),
            }
            for label, box in self.crops.items()
        ]
        return super().to_json() | {"task": TASK, "crops": crops}

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        return {
            "image": NO_IMAGE,
            "gradcam": NO_IMAGE,
            "crops": {one["label"]: box_from_json(one) for one in content["crops"]},
            "sizes": {one["label"]: one["template_scaled_size"] for one in content["crops"]},
        }
