"""What every job's result shares, and what a search returns. NumPy only, so that Slicer can import it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from brainrl.imaging.geometry import Box, Volume
from brainrl.storage.files import RESULT_FILE, write_json
from brainrl.storage.kinds import kind_of
from brainrl.targets import target_named, target_of_job
from brainrl.targets.target import SIDES
from brainrl.targets.tumor import TUMOR

RESULT_FORMAT = 1
# A finding's label. The second answers a start of the user's from which the agent came to no lesion.
LESION, NOTHING_HERE = "lesion", "nothing here"
NO_IMAGE = Volume(np.zeros((1, 1, 1), np.float32), np.eye(4))
"""In a result that was read back, in place of each image that was not given."""

Json = Mapping[str, Any]


class Result:
    """What a job returns: a dataclass with at least the fields below.

    `result.json` holds each field as it is, except those in `NOT_PLAIN`. A subclass stores these in
    `to_json` and reads them in `_read`, or leaves them out.
    """

    NOT_PLAIN: ClassVar[tuple[str, ...]] = ()
    __dataclass_fields__: ClassVar[dict[str, Any]]

    scope: str
    warnings: list[str]
    models: dict[str, Any]

    @property
    def kind(self) -> str:
        """The name of the job that made it."""
        raise NotImplementedError

    @property
    def summary_row(self) -> dict[str, Any]:
        """Its cells in a cohort's `summary.csv`, rounded well above what the number of threads can change."""
        return {}

    @property
    def table_row(self) -> dict[str, Any]:
        """Its cells in the further table of a cohort, if its job has one."""
        return {}

    @property
    def lines(self) -> list[str]:
        """What the command line prints of it, before its warnings."""
        return [f"{name}: {value}" for name, value in self.summary_row.items()]

    def to_json(self) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in self._plain_fields()}
        if "timings_s" in plain:
            plain["timings_s"] = {stage: round(seconds, 4) for stage, seconds in plain["timings_s"].items()}
        return {"format": RESULT_FORMAT, "scope": plain["scope"], **plain}

    def write(self, folder: Path, **more: Any) -> None:
        write_json(folder / RESULT_FILE, {"kind": self.kind, **self.to_json(), **more})

    @classmethod
    def from_json(cls, content: Json, **given: Any) -> Self:
        """What an earlier version did not store has its default. `given` are fields, such as images."""
        plain = {name: content[name] for name in cls._plain_fields() if name in content}
        return cls(**plain | cls._read(content) | given)

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        return {}

    @classmethod
    def _plain_fields(cls) -> list[str]:
        return [one.name for one in fields(cls) if one.name not in cls.NOT_PLAIN]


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
        return {**_placement(self.box), "action": self.action, "q_values": _listed(self.q_values)}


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
            "axes_ras": _listed(self.box.axes_ras, 8),
            "plane": self.plane,
            "actions": self.actions,
            "trajectory": [step.to_json() for step in self.trajectory],
        }

    @classmethod
    def from_json(cls, content: Json) -> "Finding":
        """Its steps have no Grad-CAM."""
        steps = [
            Step(box_from_json({**content, **step}), step["action"], np.array(step["q_values"], float))
            for step in content["trajectory"]
        ]
        return cls(content["label"], content["confidence"], steps, content["actions"], content["plane"])


@dataclass(frozen=True, eq=False)
class Localization(Result):
    """The findings of one study, most confident first.

    `gradcam` lies on the reference image's grid. `midline_ras_mm` is the brain's center, which tells sides.
    It is None when the images do not show both sides. `rightward_ras` is the midline plane's normal in a head
    that lies askew. `prepared` holds, on request, the "brain mask" and each sequence as the networks read it.
    `dismissed` holds what the search had found, and outlining then left empty. `brain` is the brain's mask.
    `stored_sides` gives the side of each center in a result that was read back, since files keep no midline.
    """

    NOT_PLAIN: ClassVar[tuple[str, ...]] = (
        *("findings", "dismissed", "target"),
        *("gradcam", "prepared", "brain", "midline_ras_mm", "rightward_ras", "stored_sides"),
    )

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
    stored_sides: dict[tuple[float, ...], str] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return target_named(self.target).job("localize")

    def side(self, box: Box) -> str:
        stored = self.stored_sides.get(tuple(box.center_ras_mm))
        return stored or side_of(box, self.midline_ras_mm, self.rightward_ras)

    def name(self, finding: Finding) -> str:
        return finding_name(finding.label, self.side(finding.box))

    @property
    def summary_row(self) -> dict[str, Any]:
        """Of the most confident finding or, for a bilateral target, of each side's."""
        cells: dict[str, Any]
        if (target := target_named(self.target)).bilateral:
            found = {one.label: one.confidence for one in self.findings}
            cells = {f"{SIDES[n]}_confidence": rounded(found.get(key), 2) for n, key in target.labels.items()}
        else:
            places = ("center_r_mm", "center_a_mm", "center_s_mm", "width_mm", "length_mm", "height_mm")
            cells = dict.fromkeys(("confidence", "side", *places))
            for top in self.findings[:1]:
                lengths = (rounded(mm, 1) for mm in (*top.box.center_ras_mm, *top.box.size_mm))
                cells |= {"confidence": rounded(top.confidence, 2), "side": self.side(top.box)}
                cells |= zip(places, lengths, strict=True)
        return {"findings": len(self.findings), **cells, "dismissed": len(self.dismissed)}

    @property
    def lines(self) -> list[str]:
        read = ", ".join(f"{name} ({file})" for name, file in self.inputs.items())
        found = [f"{n}. {self.name(one)}, {_described(one)}" for n, one in enumerate(self.findings, 1)]
        return [f"Read {read}", *self._with_dismissed(found)]

    def _with_dismissed(self, lines: list[str]) -> list[str]:
        dismissed = (f"Dismissed: {self.side(one.box)}, {_described(one)}" for one in self.dismissed)
        return [*(lines or ["No finding."]), *dismissed]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            key: [{**finding.to_json(), "side": self.side(finding.box)} for finding in findings]
            for key, findings in (("findings", self.findings), ("dismissed", self.dismissed))
        }

    @classmethod
    def _read(cls, content: Json) -> dict[str, Any]:
        target, dismissed = target_of_job(kind_of(content)) or TUMOR, content.get("dismissed", ())
        findings = [Finding.from_json(one) for one in content["findings"]]
        centers = {one.label: one.box.center_ras_mm for one in findings}
        is_pair = target.bilateral and set(centers) >= set(target.parts)
        placed = (*content["findings"], *dismissed, *content.get("lesions", ()))
        return {
            "target": target.name,
            "findings": findings,
            "dismissed": [Finding.from_json(one) for one in dismissed],
            "gradcam": NO_IMAGE,
            "midline_ras_mm": np.mean([centers[key] for key in target.parts], axis=0) if is_pair else None,
            "stored_sides": {tuple(one["center_ras_mm"]): one["side"] for one in placed if "side" in one},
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


def box_from_json(content: Json) -> Box:
    return Box(*(np.array(content[one.name], float) for one in fields(Box)))


def rounded(value: Any, digits: int) -> Any:
    """A cell of a table, which may be empty or text. Adding zero keeps out `-0.0`."""
    return round(float(value), digits) + 0.0 if isinstance(value, float | np.floating) else value


def millimeters(lengths: Iterable[float], separator: str = " x ") -> str:
    return separator.join(f"{length:.0f}" for length in lengths)


def _described(finding: Finding) -> str:
    size, center = millimeters(finding.box.size_mm), millimeters(finding.box.center_ras_mm, ", ")
    return f"{size} mm at RAS ({center}), confidence {finding.confidence:.2f}"


def _placement(box: Box) -> dict[str, Any]:
    return {"center_ras_mm": _listed(box.center_ras_mm), "size_mm": _listed(box.size_mm)}


def _listed(values: np.ndarray, digits: int = 4) -> Any:
    return np.round(np.asarray(values, float), digits).tolist()
