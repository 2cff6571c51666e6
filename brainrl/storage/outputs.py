"""Reads what jobs have left in a folder.

An output is a record, such as `result.json`, and the files that came with it. The last job's lies in the
folder itself. Those of other jobs on the same study or cohort lie in its subfolders `result-<kind>`.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.storage.files import (
    CARD_FILE,
    COHORT_FILE,
    METRICS_FILE,
    REPORT_FILE,
    RESULT_FILE,
    digest,
    is_sealed,
)
from brainrl.storage.kinds import kind_of

DIGESTS, IMAGES, CORNERS = "sha256", "image_checksums", "image_corners_ras_mm"
BESIDE = "result-{}"

_FIGURES = r"report\.md|(roc|froc|precision_recall|calibration|confusion|curves|convergence)\.png"
_PICTURES = r"(gradcam|segmentation)\.nii\.gz|(preview|shap)\.png|scene\.mrb"
# The files of each record, where it does not list them. A record may claim one further down.
_USUAL_FILES = {
    CARD_FILE: rf"weights\.safetensors|metrics\.json|{_FIGURES}",
    COHORT_FILE: r"(summary|features|predictions)\.csv|result\.json",
    METRICS_FILE: rf"predictions\.csv|gallery-\w+-\d+\.(png|mrb)|{_FIGURES}",
    RESULT_FILE: rf"{_PICTURES}|(predictions|features)\.csv",
}
RECORDS = tuple(_USUAL_FILES)
# Users have files of these names too. BrainRL's have a `format` number, and one of these keys.
_OWN_KEYS = {
    CARD_FILE: {"task"},
    COHORT_FILE: {"job"},
    METRICS_FILE: {"scope", "task", "model", "validation"},
}


@dataclass(frozen=True, eq=False)
class Output:
    """`content` is the record as stored, and empty if it is damaged.

    `files` are the other files' names, each with its checksum as written, or None if that is not known.
    """

    folder: Path
    record: str
    content: dict[str, Any]
    kind: str
    images: dict[str, int]
    corners_ras_mm: dict[str, np.ndarray]
    files: dict[str, str | None]

    @property
    def names(self) -> set[str]:
        return {self.record, *self.files}

    @property
    def is_record(self) -> bool:
        """A `result.json` counts even if it is damaged, so that its files move with it."""
        has_format = isinstance(self.content.get("format"), int)
        return self.record == RESULT_FILE or (has_format and bool(_OWN_KEYS[self.record] & set(self.content)))

    def is_unedited(self, name: str) -> bool:
        path = self.folder / name
        return is_sealed(path) or (self.files.get(name) is not None and self.files[name] == digest(path))

    @property
    def is_intact(self) -> bool:
        return all(map(self.is_unedited, self.files))


def outputs_in(folder: Path) -> list[Output]:
    """Those in the folder itself, and then those beside them. Of each, the latest come first."""
    beside = [
        output
        for path in folder.glob(BESIDE.format("*"))
        for output in _outputs_at(path)
        if path.name == BESIDE.format(output.kind)
    ]
    return [*_latest_first(_outputs_at(folder)), *_latest_first(beside)]


def results_in(folder: Path) -> list[Output]:
    """The outputs whose record is a `result.json`."""
    return [one for one in outputs_in(folder) if one.record == RESULT_FILE]


def is_own_output(path: Path) -> bool:
    """Whether a job wrote this file, and nobody has edited it since."""
    recorded = {one.files.get(path.name) for one in results_in(path.parent)} - {None}
    return bool(recorded) and digest(path) in recorded


def _outputs_at(folder: Path) -> list[Output]:
    outputs: list[Output] = []
    for record in RECORDS:
        if (folder / record).is_file() and not any(record in one.files for one in outputs):
            output = read_output(folder, record)
            if output.is_record:
                outputs.append(output)
    return outputs


def read_output(folder: Path, record: str) -> Output:
    try:
        content = json.loads((folder / record).read_bytes())
        kind = kind_of(content) if record == RESULT_FILE else str(content.get("job", ""))
        images, files = dict(content.get(IMAGES, {})), dict(content.get(DIGESTS, {}))
        corners = {name: np.array(one, float).reshape(4, 3) for name, one in content.get(CORNERS, {}).items()}
    except (ValueError, TypeError, AttributeError):
        content, kind, images, corners, files = {}, "", {}, {}, {}
    if DIGESTS not in content:
        usual = re.compile(f"{_USUAL_FILES[record]}|{re.escape(REPORT_FILE)}")
        files = dict.fromkeys(path.name for path in folder.iterdir() if usual.fullmatch(path.name))
    # Both become paths, which must not lead out of the folder.
    files = {name: value for name, value in files.items() if Path(name).name == name not in ("", "..")}
    return Output(folder, record, content, kind if kind.isidentifier() else "", images, corners, files)


def _latest_first(outputs: list[Output]) -> list[Output]:
    return sorted(outputs, key=lambda one: (one.folder / one.record).stat().st_mtime_ns, reverse=True)
