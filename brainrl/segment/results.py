"""What outlining returns. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrl.imaging.geometry import Box, Volume
from brainrl.results import Localization
from brainrl.targets import part_named, target_named


@dataclass(frozen=True, eq=False)
class RefinementStep:
    """The mask after one stage. `labels` is a crop of the reference grid, the same crop in every step."""

    name: str
    labels: Volume
    changed_voxels: int
    volumes_ml: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "changed_voxels": self.changed_voxels, "volumes_ml": self.volumes_ml}


@dataclass(frozen=True, eq=False)
class Lesion:
    """The part of the mask that belongs to one finding, drawn box or painted piece.

    `box` fits that part tightly or, if nothing was outlined, is the box that was searched.
    """

    box: Box
    volumes_ml: dict[str, float]

    @property
    def is_empty(self) -> bool:
        return not any(self.volumes_ml.values())


@dataclass(frozen=True, eq=False, kw_only=True)
class Segmentation(Localization):
    """A study's mask. `findings` is empty, and `gradcam` zero, when the user said where to outline.

    `labels` is uint8 on the reference image's grid, and `segments` names its values: `necrosis`, `edema` and
    `enhancing`, or `whole` alone. `volumes_ml` holds those and `core` and `whole`, as far as the sequences
    support them. `steps` runs from the first segmentation to `labels`; without a lesion it is empty.
    A tumor's `labels` is a `Reference`, so it can be given to any job as a mask. `seen_share` is how
    much of it the tumor model's evidence marks.
    """

    labels: Volume
    segments: dict[int, str]
    volumes_ml: dict[str, float]
    lesions: list[Lesion]
    steps: list[RefinementStep]
    seen_share: float = 1.0

    @property
    def kind(self) -> str:
        return target_named(self.target).job("segment")

    @property
    def summary(self) -> str:
        return volumes_text(self.volumes_ml)

    def to_json(self) -> dict[str, Any]:
        return {
            **super().to_json(),
            "segments": {str(value): name for value, name in self.segments.items()},
            "volumes_ml": self.volumes_ml,
            "lesions": [
                {
                    "center_ras_mm": np.round(lesion.box.center_ras_mm, 4).tolist(),
                    "side": self.side(lesion.box),
                    "volumes_ml": lesion.volumes_ml,
                }
                for lesion in self.lesions
            ],
            "refinement": [step.to_json() for step in self.steps],
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class BilateralSegmentation(Segmentation):
    """Labels are 1 left and 2 right. A volume has `volumes_ml`, and a single slice `areas_mm2` instead.

    `asymmetry` is right minus left, as a share of their mean. It is None unless both were outlined.
    """

    areas_mm2: dict[str, float]
    asymmetry: float | None

    @property
    def summary(self) -> str:
        parts = [f"{name} {ml:.2f} mL" for name, ml in self.volumes_ml.items()]
        parts += [f"{name} {mm2:.0f} mm2" for name, mm2 in self.areas_mm2.items()]
        if self.asymmetry is not None:
            parts.append(f"asymmetry {self.asymmetry:+.1%} (right minus left, over their mean)")
        return ", ".join(parts)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "areas_mm2": self.areas_mm2, "asymmetry": self.asymmetry}


def volumes_text(volumes_ml: dict[str, float]) -> str:
    """A small lesion keeps two decimals, so that it does not read as nothing."""
    return ", ".join(
        f"{part_named(part).title} {ml:.{1 if ml >= 1 else 2}f} mL" for part, ml in volumes_ml.items()
    )
