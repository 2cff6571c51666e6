"""Which files of an output folder a new run may replace, and which it has to set aside.

A `result.json` holds the checksums of the files that came with it. By those, a later result knows the files
of another study, and any that were edited. A model with other weights is set aside too.
"""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.swap import free_path

RESULT, EARLIER, IMAGES = "result.json", "earlier-{}", "image_checksums"
_REVIEW, _REPORT, _WEIGHTS, _DIGESTS = "review.json", "report.html", "weights.safetensors", "sha256"
_REPEATS = {"scene.mrb": RESULT, "segmentation.dcm": "segmentation.nii.gz"}
# What may belong to a result that does not list its files.
_USUAL_OUTPUTS = (
    "gradcam.nii.gz", "segmentation.nii.gz", "preview.png", "scene.mrb", "predictions.csv", "features.csv",
    "shap.png",
)  # fmt: skip


def settle(new: Path, out: Path, inputs: Collection[Path]) -> tuple[list[str], dict[str, Any] | None]:
    """The entries of `out` to set aside for those of `new`, and the new result with its checksums.

    Raises:
        InputError: If an input, or a folder of the user's, is in the way.
    """
    names = sorted(entry.name for entry in new.iterdir())
    earlier, earlier_images = _earlier_result(out) if RESULT in names else ({}, {})
    replaced = [name for name in names if (out / name).exists()]
    for target in (out / name for name in replaced):
        if target.is_dir() and target.name not in earlier:
            raise InputError(f"{target}: a folder of this name is in the way; choose another output folder")
        if _holds_input(target, inputs):
            raise InputError(f"{target}: the output would replace this input; choose another output folder")
    if RESULT not in names:
        is_retrained = _WEIGHTS in replaced and _digest(out / _WEIGHTS) != _digest(new / _WEIGHTS)
        return replaced * is_retrained, None
    content = json.loads((new / RESULT).read_bytes())
    digests = {name: _digest(new / name) for name in names if name != RESULT}
    same_study = _agree(earlier_images, content.get(IMAGES, {}))
    # Another job's files on the same images still hold, unless they repeat one that is now replaced.
    staying = {
        name: digest
        for name, digest in earlier.items()
        if same_study and (out / name).exists() and _REPEATS.get(name, name) not in names
    }
    # Another study's result is set aside whole, and so is one that BrainRL cannot vouch for.
    is_foreign = (bool(earlier_images) and not same_study) or None in earlier.values()
    kept = []
    for entry in out.iterdir():
        is_lost = entry.name in digests and (is_foreign or earlier.get(entry.name) != _digest(entry))
        is_left_over = entry.name in earlier and entry.name not in staying | digests
        # A review is of the earlier findings, and goes where they go.
        if is_lost or entry.name == _REVIEW or (is_left_over and not _holds_input(entry, inputs)):
            kept.append(entry.name)
    return kept + [RESULT] * bool(kept or is_foreign), content | {_DIGESTS: staying | digests}


def set_aside(out: Path, inputs: Collection[Path]) -> None:
    """Move the result in `out`, if there is one, with its files and its review to `earlier-N`."""
    if (out / RESULT).is_file():
        names = {*_earlier_result(out)[0], _REPORT, _REVIEW}
        files = [one for one in out.iterdir() if one.name in names and not _holds_input(one, inputs)]
        (earlier := free_path(out, EARLIER)).mkdir()
        for entry in [out / RESULT, *files]:
            entry.replace(earlier / entry.name)


def is_own_output(path: Path) -> bool:
    """Whether a job wrote this file, and nobody has edited it since."""
    recorded = _earlier_result(path.parent)[0].get(path.name)
    return recorded is not None and recorded == _digest(path)


def _earlier_result(out: Path) -> tuple[dict[str, str | None], dict[str, int]]:
    """The checksums of its files, and of the images that it was made from."""
    if not (out / RESULT).is_file():
        return {}, {}
    try:
        content = json.loads((out / RESULT).read_bytes())
        return dict(content[_DIGESTS]), dict(content.get(IMAGES, {}))
    except (ValueError, KeyError, TypeError):
        return dict.fromkeys(_USUAL_OUTPUTS), {}


def _agree(first: dict[str, int], second: dict[str, int]) -> bool:
    shared = first.keys() & second.keys()
    return bool(shared) and all(first[name] == second[name] for name in shared)


def _digest(entry: Path) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, [entry, *sorted(entry.rglob("*"))]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _holds_input(target: Path, inputs: Collection[Path]) -> bool:
    return any(one.samefile(target) or one.resolve().is_relative_to(target.resolve()) for one in inputs)
