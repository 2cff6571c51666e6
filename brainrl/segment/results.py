"""What outlining returns. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrl.imaging.geometry import Box, Volume
from brainrl.results import NO_IMAGE, Json, Localization, rounded
from brainrl.targets import part_named, target_named
from brainrl.targets.target import SIDES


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
    much of it the tumor model's evidence marks. Read back, lesions have no size and steps no mask.
    """

    NOT_PLAIN = (*Localization.NOT_PLAIN, "segments", "lesions", "steps", "labels", "seen_share")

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

    @property
    def summary_row(self) -> dict[str, Any]:
        return super().summary_row | self._size_cells()

    def _size_cells(self) -> dict[str, Any]:
        target = target_named(self.target)
        parts = [part for part in (*target.regions, *target.parts) if part in target.parts]
        return {f"{part}_ml": rounded(self.volumes_ml.get(part), 2) for part in parts}

    @property
    def lines(self) -> list[str]:
        lines = [
            f"{number}. {self.side(lesion.box)}: {volumes_text(lesion.volumes_ml)}"
            for number, lesion in enumerate(self.lesions, 1)
        ]
        return self._with_dismissed(lines + [f"In all: {self.summary}"] * (len(lines) > 1))

    def to_json(self) -> dict[str, Any]:
        return {
            **super().to_json(),
            "segments": {str(value): name for value, name in self.segments.items()},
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

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        return super()._read(content) | {
            "labels": NO_IMAGE,
            "segments": {int(value): name for value, name in content["segments"].items()},
            "lesions": [
                Lesion(Box.aligned(one["center_ras_mm"], np.zeros(3)), one["volumes_ml"])
                for one in content.get("lesions", ())
            ],
            "steps": [RefinementStep(labels=NO_IMAGE, **one) for one in content.get("refinement", ())],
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

    def _size_cells(self) -> dict[str, Any]:
        cells = {
            f"{SIDES[label]}_{unit}": rounded(sizes.get(part), digits)
            for sizes, unit, digits in ((self.volumes_ml, "ml", 2), (self.areas_mm2, "mm2", 0))
            for label, part in target_named(self.target).labels.items()
        }
        return cells | {"asymmetry": rounded(self.asymmetry, 3)}

    @property
    def lines(self) -> list[str]:
        return self._with_dismissed([self.summary] * bool(self.summary))


def volumes_text(volumes_ml: dict[str, float]) -> str:
    """A small lesion keeps two decimals, so that it does not read as nothing."""
    return ", ".join(
        f"{part_named(part).title} {ml:.{1 if ml >= 1 else 2}f} mL" for part, ml in volumes_ml.items()
    )
