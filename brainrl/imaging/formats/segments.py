"""The named segments of a mask, from every format that names them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.formats.channels import label_names
from brainrl.imaging.formats.io import check_file, stem_of
from brainrl.imaging.formats.itk_files import read_with_itk
from brainrl.imaging.formats.nifti import is_nifti, read_nifti
from brainrl.imaging.geometry import Volume
from brainrl.storage.tables.table import Table

# Before 2017, BraTS had four labels, and its 3 did not enhance.
_OLD_BRATS_NAME = re.compile(r"vsd\..*\.ot\.", re.IGNORECASE)
_OLD_BRATS_LABELS = {"necrosis": (1,), "edema": (2,), "non-enhancing tumor": (3,), "enhancing tumor": (4,)}


@dataclass(frozen=True, eq=False)
class Segment:
    """Where `layer` holds one of `values`. `number` is its label in the file; `coded` its DICOM meaning."""

    name: str
    number: int
    layer: Volume
    values: tuple[int, ...]
    coded: str = ""

    @property
    def mask(self) -> np.ndarray:
        return np.isin(self.layer.array, self.values)


def read_segment_file(path: Path) -> Volume | list[Segment]:
    """The segments of a file or, if nothing names them, its plain label map."""
    check_file(path)
    layers, fields = (read_nifti(path), {}) if is_nifti(path) else read_with_itk(path, layered=True)
    if "Segment0_ID" in fields:
        return _slicer_segments(path, layers, fields)
    names = _OLD_BRATS_LABELS if _OLD_BRATS_NAME.match(path.name) else label_names(path) or _bids_names(path)
    named = {value for values in names.values() for value in values}
    if names and (others := set(np.unique(layers[0].array)) - {0, *named}):
        cause = f"has the value {min(others):g}, which its data set's list of labels lacks"
        raise InputError(cause, about=path)
    return [Segment(name, values[0], layers[0], values) for name, values in names.items()] or layers[0]


def _slicer_segments(path: Path, layers: list[Volume], fields: dict[str, str]) -> list[Segment]:
    """Overlapping segments lie in separate layers. Before Slicer 4.11, each had its own."""
    segments: list[Segment] = []
    while (prefix := f"Segment{len(segments)}_") + "ID" in fields:
        try:
            value = int(fields.get(f"{prefix}LabelValue", 1))
            layer = layers[int(fields.get(f"{prefix}Layer", len(segments) if len(layers) > 1 else 0))]
        except (ValueError, IndexError) as error:
            raise InputError("the header's list of segments is damaged", about=path) from error
        name = fields.get(f"{prefix}Name", fields[f"{prefix}ID"])
        segments.append(Segment(name, value if len(layers) == 1 else len(segments) + 1, layer, (value,)))
    return segments


def _bids_names(path: Path) -> dict[str, tuple[int, ...]]:
    """From the table beside a BIDS `dseg` file, or from the `dseg.tsv` of its pipeline."""
    if not stem_of(path).lower().endswith("_dseg"):
        return {}
    shared = (folder / "dseg.tsv" for folder in path.absolute().parents[:4])
    sidecar = next(filter(Path.is_file, (path.with_name(f"{stem_of(path)}.tsv"), *shared)), None)
    if sidecar is None:
        return {}
    table = Table.load(sidecar)
    if not ((index := table.find("index")) and (name := table.find("name"))):
        raise InputError("needs the columns index and name", about=sidecar)
    pairs = zip(table.texts(name), table.numbers(index), strict=True)
    return {text: (int(value),) for text, value in pairs if value > 0}
