"""What the hippocampus jobs return. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass
from typing import Any

from brainrl.segment.results import Segmentation

LEFT, RIGHT = 1, 2
NAMES = {LEFT: "left hippocampus", RIGHT: "right hippocampus"}
SCOPE = "For research only, not for diagnosis. Trained on T1 scans of adults without focal lesions."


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
