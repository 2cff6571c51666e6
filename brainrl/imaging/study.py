"""A study: the sequences of one examination, found by name and checked."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.io import is_image, read_volume
from brainrl.imaging.sequences import BRAIN_MASK, MASK, SEQUENCES, reference_sequence, role_of

MAX_EXTENT_MM = 600

ImageSource = str | os.PathLike[str] | Volume
StudySource = str | os.PathLike[str] | Mapping[str, ImageSource]
"""A case folder, or a file or `Volume` for each sequence at hand."""


@dataclass(frozen=True, eq=False)
class Study:
    volumes: dict[str, Volume]
    paths: dict[str, Path]
    unused: tuple[str, ...] = ()
    brain_mask: Volume | None = None

    @property
    def reference_name(self) -> str:
        return reference_sequence(self.volumes)

    @property
    def reference(self) -> Volume:
        return self.volumes[self.reference_name]

    @property
    def inputs(self) -> dict[str, str]:
        """File names for a result. Folders are left out: they often carry a patient's name."""
        return {name: self.paths[name].name if name in self.paths else "in memory" for name in self.volumes}

    def describe(self, sequence: str) -> str:
        """How an error message names a sequence."""
        return str(self.paths.get(sequence, f"the {sequence} image"))


def load_study(source: StudySource) -> Study:
    sources = dict(source if isinstance(source, Mapping) else find_sequences(Path(source)))
    brain = sources.pop(BRAIN_MASK, None)
    if not sources or not set(sources) <= set(SEQUENCES):
        raise InputError(f"a study needs one or more of {', '.join(SEQUENCES)}; given: {list(sources)}")
    given = {name: sources[name] for name in SEQUENCES if name in sources}
    with ThreadPoolExecutor() as pool:
        volumes = dict(zip(given, pool.map(load_volume, given.values()), strict=True))
    paths = {name: Path(one) for name, one in given.items() if not isinstance(one, Volume)}
    unused = [] if isinstance(source, Mapping) else [p.name for p, role in _roles(Path(source)) if not role]
    paths |= {} if isinstance(brain, Volume | None) else {BRAIN_MASK: Path(brain)}
    study = Study(volumes, paths, tuple(unused), None if brain is None else _brain_mask(brain))
    for name, volume in volumes.items():
        check_image(volume, study.describe(name))
    return study


def _brain_mask(source: ImageSource) -> Volume:
    volume = load_volume(source)
    return Volume(volume.array > 0, volume.affine)


def load_volume(source: ImageSource) -> Volume:
    return source if isinstance(source, Volume) else read_volume(Path(source))


def _roles(folder: Path) -> list[tuple[Path, str | None]]:
    """The images in a case folder, or in its BIDS `anat` folder, and what their names say they are."""
    images = filter(is_image, sorted([*folder.glob("*"), *folder.glob("anat/*")]))
    # The case's own name tells nothing about a sequence, even if it is "P01_post" or "visit_t1".
    prefix = re.compile(rf"^{re.escape(folder.resolve().name)}[_ -](?=[a-z])", re.IGNORECASE)
    return [(path, role_of(prefix.sub("", path.name)) or role_of(path.name)) for path in images]


def files_by_role(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path, role in _roles(folder):
        if role:
            found.setdefault(role, []).append(path)
    return found


def find_sequences(folder: Path, chosen: Mapping[str, Path] | None = None) -> dict[str, Path]:
    """The folder's file for each sequence. The user's `chosen` files come first."""
    options = ", ".join(f"--{name}" for name in SEQUENCES)
    if folder.is_file():
        raise InputError(f"{folder}: a file, not a case folder; give it with one of {options}")
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    chosen = chosen or {}
    taken = {path.resolve() for path in chosen.values()}
    free = {
        role: [p for p in paths if p.resolve() not in taken] for role, paths in files_by_role(folder).items()
    }
    found = {role: paths for role, paths in free.items() if paths and role != MASK}
    found |= {name: [path] for name, path in chosen.items()}
    if not found:
        raise InputError(f"{folder}: no image is named for a sequence; give the files with {options}")
    for name, paths in found.items():
        if len(paths) > 1:
            candidates = ", ".join(path.name for path in paths)
            raise InputError(f"{folder}: several files could be {name} ({candidates}); choose with --{name}")
    return {name: paths[0] for name, paths in found.items()}


def check_image(volume: Volume, name: str) -> None:
    array, grid = volume.array, volume.grid
    if array.ndim != 3 or array.dtype.kind not in "buif":
        raise InputError(f"{name}: not a 3D image with one real value per voxel")
    if array.size == 0:
        raise InputError(f"{name}: the image has no voxels")
    if not np.isfinite(volume.affine).all() or grid.voxel_mm3 < 1e-9:
        raise InputError(f"{name}: the voxel spacing or orientation is invalid")
    if (extent_mm := (grid.spacing_mm * grid.shape).max()) > MAX_EXTENT_MM:
        raise InputError(f"{name}: spans {extent_mm:.0f} mm, over the limit of {MAX_EXTENT_MM} mm")
    low, high = np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)
    if not low < high:
        cause = f"constant, every voxel is {low:g}" if np.isfinite(low) and low else "empty"
        raise InputError(f"{name}: the image is {cause}")
