"""What a search returns. NumPy only, so that Slicer can import it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brainrl.imaging.geometry import Box, Volume
from brainrl.targets import target_named
from brainrl.targets.tumor import TUMOR

RESULT_FORMAT = 1
# A finding's label. The second answers a start of the user's from which the agent came to no lesion.
LESION, NOTHING_HERE = "lesion", "nothing here"


@dataclass(frozen=True, eq=False)
class Start:
    """Where the user starts an agent: a point, or a box if `box.size_mm` is not all zero.

    With `plane` (axial, coronal or sagittal) the agent stays on the slice through the box's center.
    """

    box: Box
    plane: str | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """The box that the agent saw, its value for every action, and the action that it took.

    `gradcam` covers the box and its margin only, and is scaled from 0 to 1.
    """

    box: Box
    action: str
    q_values: np.ndarray
    gradcam: Volume | None = None

    def to_json(self) -> dict[str, Any]:
        return {**_placement(self.box), "action": self.action, "q_values": _rounded(self.q_values)}


@dataclass(frozen=True, eq=False)
class Finding:
    """One agent's search. `actions` names the entries of each step's `q_values`."""

    label: str
    confidence: float
    trajectory: list[Step]
    actions: list[str]
    plane: str | None = None

    @property
    def box(self) -> Box:
        return self.trajectory[-1].box

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "confidence": round(self.confidence, 4),
            **_placement(self.box),
            "axes_ras": _rounded(self.box.axes_ras, 8),
            "plane": self.plane,
            "actions": self.actions,
            "trajectory": [step.to_json() for step in self.trajectory],
        }


@dataclass(frozen=True, eq=False)
class Localization:
    """The findings of one study, most confident first.

    `gradcam` lies on the reference image's grid. `midline_ras_mm` is the brain's center, which tells sides.
    It is None when the images do not show both sides. `rightward_ras` is the midline plane's normal in a head
    that lies askew. `prepared` holds, on request, the "brain mask" and each sequence as the networks read it.
    `dismissed` holds what the search had found, and outlining then left empty. `brain` is the brain's mask.
    """

    findings: list[Finding]
    gradcam: Volume
    midline_ras_mm: np.ndarray | None
    reference: str
    inputs: dict[str, str]
    models: dict[str, Any]
    preprocessing: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    timings_s: dict[str, float] = field(default_factory=dict)
    scope: str = TUMOR.scope
    rightward_ras: np.ndarray | None = None
    prepared: dict[str, Volume] = field(default_factory=dict)
    dismissed: list[Finding] = field(default_factory=list)
    brain: Volume | None = None
    target: str = TUMOR.name

    @property
    def kind(self) -> str:
        return target_named(self.target).job("localize")

    def side(self, box: Box) -> str:
        return side_of(box, self.midline_ras_mm, self.rightward_ras)

    def name(self, finding: Finding) -> str:
        return finding_name(finding.label, self.side(finding.box))

    def to_json(self) -> dict[str, Any]:
        return {
            "format": RESULT_FORMAT,
            "scope": self.scope,
            "inputs": self.inputs,
            "reference": self.reference,
            "models": self.models,
            "preprocessing": self.preprocessing,
            "warnings": self.warnings,
            "timings_s": {stage: round(seconds, 4) for stage, seconds in self.timings_s.items()},
            **{
                key: [{**finding.to_json(), "side": self.side(finding.box)} for finding in findings]
                for key, findings in (("findings", self.findings), ("dismissed", self.dismissed))
            },
        }


@dataclass(frozen=True, eq=False)
class Denoised:
    """A float32 volume on the input's grid. `noise_sigma` is in the input's intensity units."""

    volume: Volume
    noise_sigma: float


def finding_name(label: str, side: str) -> str:
    """The label, and the side unless the label tells it."""
    return label if label.startswith(("left ", "right ")) else f"{label}, {side}"


def side_of(box: Box, midline_ras_mm: np.ndarray | None, rightward_ras: np.ndarray | None = None) -> str:
    """`left`, `right`, or `midline` for a box whose middle fifth holds the brain's center plane."""
    if midline_ras_mm is None:
        return "side unknown"
    rightward_ras = np.eye(3)[0] if rightward_ras is None else rightward_ras
    offset_mm = (box.center_ras_mm - midline_ras_mm) @ rightward_ras
    if abs(offset_mm) <= np.ptp(box.corners_ras_mm @ rightward_ras) / 10:
        return "midline"
    return "right" if offset_mm > 0 else "left"


def _placement(box: Box) -> dict[str, Any]:
    return {"center_ras_mm": _rounded(box.center_ras_mm), "size_mm": _rounded(box.size_mm)}


def _rounded(values: np.ndarray, digits: int = 4) -> Any:
    return np.round(np.asarray(values, float), digits).tolist()
