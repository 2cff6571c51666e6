"""The radiomics jobs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brainrl.classify.table_files import write_table
from brainrl.errors import InputError
from brainrl.files import staged_output
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.study import ImageSource, StudySource, load_study, load_volume
from brainrl.progress import Progress, Update, silent
from brainrl.radiomics.extract import extract, placed_on
from brainrl.radiomics.parameter_files import SETTINGS_COLUMN, ParameterSource, load_parameters
from brainrl.radiomics.regions import checked_labels, extract_regions, naming, region_of
from brainrl.radiomics.settings import Parameters


def radiomics(
    image: ImageSource,
    mask: ImageSource,
    out: str | os.PathLike[str] | None = None,
    *,
    params: ParameterSource | None = None,
    label: int | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """The 107 standard features of one region, under pyradiomics' names.

    The region is `label`, or else the label in `params`, or else every nonzero label of `mask`. `params` is a
    pyradiomics parameter file, or its content as a dict. `out` is a CSV file, which gets one row.
    """
    parameters = load_parameters(params)
    progress(Update("radiomics"))
    volume, labels = load_volume(image), read_labels(mask)
    if volume.array.ndim != 3 or volume.array.dtype.kind not in "buif":
        raise InputError(f"{_describe(image, 'image')}: not a 3D image with one real value per voxel")
    with naming(f"{_describe(image, 'image')} with {_describe(mask, 'mask')}"):
        region = region_of(labels, parameters.setting.label if label is None else label)
        row = extract(volume, placed_on(region, volume.grid), parameters)
    progress(Update("radiomics", 1))
    if out is not None:
        names = {"Image": file_name(image), "Mask": file_name(mask)}
        _write_row(Path(out), names, row, parameters, [image, mask, params])
    return row


def study_radiomics(
    study: StudySource,
    mask: ImageSource,
    out: str | os.PathLike[str] | None = None,
    *,
    params: ParameterSource | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """The features of every sequence of a study in the whole tumor, its core and its enhancing part.

    Keys read `<sequence>_<region>_<pyradiomics name>`, as in `t1ce_core_original_firstorder_Mean`. `mask` has
    1 for necrosis, 2 for edema and 3 or 4 for enhancing tumor. The features of an absent part are NaN.
    """
    parameters = load_parameters(params)
    loaded, labels = load_study(study), read_labels(mask)
    pairs = [(sequence, region) for sequence in loaded.volumes for region in REGIONS]
    with naming(_describe(mask, "mask")):
        row = extract_regions(loaded.volumes, labels, pairs, parameters, progress)
    if out is not None:
        names = {"case": "" if isinstance(study, Mapping) else Path(study).resolve().name}
        _write_row(Path(out), names, row, parameters, [*loaded.paths.values(), mask, params])
    return row


def read_labels(mask: ImageSource) -> Volume:
    return checked_labels(load_volume(mask), _describe(mask, "mask"))


def input_paths(sources: list[Any]) -> list[Path]:
    """Those of a job's inputs that are files, which its output must not replace."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def _write_row(
    out: Path, names: dict[str, str], row: dict[str, float], parameters: Parameters, inputs: list[Any]
) -> None:
    settings = parameters.texture_settings.model_dump(exclude_defaults=True)
    cells = {**names, SETTINGS_COLUMN: repr(settings), **row}
    with staged_output(out.parent, input_paths(inputs)) as staging:
        write_table(staging / out.name, {name: [cell] for name, cell in cells.items()})


def _describe(source: ImageSource, role: str) -> str:
    return f"the {role}" if isinstance(source, Volume) else str(source)


def file_name(source: ImageSource) -> str:
    return "" if isinstance(source, Volume) else Path(source).name
