"""What is particular to a thing that agents look for. NumPy only, so that Slicer can import it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from brainrl.imaging.labels import Part
from brainrl.imaging.reference import WHOLE_ONLY

LEFT, RIGHT = 1, 2
SIDES = {LEFT: "left", RIGHT: "right"}
_SIDE_COLORS = {LEFT: (255, 70, 70), RIGHT: (70, 230, 110)}


@dataclass(frozen=True, kw_only=True)
class Bilateral:
    """A structure that lies once in each hemisphere. An agent starts in each. Masks are 1 left, 2 right."""

    below_center_mm: float = 0
    """How far it lies below the brain's center."""
    min_mm3: float = 0
    """Less evidence than this is a fragment, as in a scan of another contrast."""
    max_voxel_mm: float = float("inf")
    """Coarser images are searched, but not measured."""
    freesurfer: tuple[int, ...] = ()
    """FreeSurfer's labels of the left and the right one."""
    name_starts: tuple[str, ...] = ()
    """How a word in the name of a user's segment may begin."""
    template_range_mm: tuple[float, float] | None = None
    """In ICBM152, coronal slices outside these anterior positions do not show it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """Inside the engine a voxel has a level: how many of the target's nested `regions` hold it."""

    name: str
    """Also the `task` of its models, and the folder of its presets and of its shipped model."""
    plural: str
    scope: str
    sequences: tuple[str, ...]
    parts: Mapping[str, Part]
    """By the key that files keep. No two targets share a key."""
    regions: tuple[str, ...] = WHOLE_ONLY
    bilateral: Bilateral | None = None
    """Without it, the target is lesions: any number of them, anywhere in the brain."""
    refiner: str | None = None
    """The task of a model that outlines it, if its own model does not."""
    is_default: bool = False

    @property
    def labels(self) -> dict[int, str]:
        """The part that each value of a mask stands for."""
        return {part.label: key for key, part in self.parts.items() if part.label}

    @property
    def models(self) -> tuple[str, ...]:
        """The tasks of the models that find and outline it."""
        return (self.name, self.refiner) if self.refiner else (self.name,)

    @property
    def slice_model(self) -> str:
        """The folder of a bilateral target's shipped model for single slices."""
        return f"{self.name}-slice"

    def job(self, verb: str) -> str:
        """The name of its `localize` or `segment` job, which is also the `kind` of that job's result."""
        return verb if self.is_default else f"{verb}_{self.name}"

    def regions_shown(self, sequences: Collection[str], parts_learned: bool = True) -> tuple[str, ...]:
        """Those that can be outlined in these sequences."""
        return self.regions

    def segments(self, regions: Collection[str]) -> dict[int, str]:
        """The `labels` of a mask that has only these regions."""
        return self.labels

    def labels_of(self, levels: np.ndarray, regions: Collection[str]) -> np.ndarray:
        """The mask of lesions with these levels."""
        return (levels > 0) * np.uint8(min(self.labels))

    def volumes_ml(self, labels: np.ndarray, voxel_mm3: float, regions: Collection[str]) -> dict[str, float]:
        counts = np.bincount(labels[labels > 0], minlength=max(self.labels) + 1)
        return {
            part: round(float(counts[list(values)].sum()) * voxel_mm3 / 1000, 3)
            for part, values in self.measured(regions).items()
        }

    def measured(self, regions: Collection[str]) -> dict[str, tuple[int, ...]]:
        """The parts that get a volume, each with its labels."""
        return {part: (label,) for label, part in self.segments(regions).items()}

    def search_limits(self, sequences: Collection[str]) -> list[str]:
        """What a result must say about the sequences that it lacks."""
        return []

    def outline_limits(self, sequences: Collection[str], regions: Collection[str]) -> list[str]:
        return []


def sided_parts(name: str, code: tuple[str, str]) -> dict[str, Part]:
    """The parts of a bilateral target."""
    return {
        f"{side} {name}": Part(f"{side} {name}", _SIDE_COLORS[label], code, label, side, is_anatomy=True)
        for label, side in SIDES.items()
    }
