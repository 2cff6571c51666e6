"""The radiomics jobs."""

import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.imaging.dicom.weighting import verdict_on
from brainrl.imaging.finding.archives import find_cases
from brainrl.imaging.formats.io import is_image, stem_of
from brainrl.imaging.geometry import Volume
from brainrl.imaging.images import locate, locate_mask
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.masks import describe_mask, read_region
from brainrl.imaging.preparing.motion import registered_to_mask
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.sequences import MASK, SEQUENCES
from brainrl.imaging.study import ImageSource, Study, StudySource, load_study, load_volume, nameless
from brainrl.measure.radiomics.extract import extract, placed_on
from brainrl.measure.radiomics.parameter_files import SETTINGS_COLUMN, ParameterSource, load_parameters
from brainrl.measure.radiomics.regions import checked_labels, extract_regions, naming, read_labels, region_of
from brainrl.measure.radiomics.settings import Parameters
from brainrl.progress import Progress, Update, silent
from brainrl.storage.files import Folder
from brainrl.storage.staging import staged_output
from brainrl.storage.tables.files import write_table


@hides_patient
def radiomics(
    image: ImageSource,
    mask: ImageSource,
    out: Folder | None = None,
    *,
    params: ParameterSource | None = None,
    label: int | str | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """The 107 standard features of one region, under pyradiomics' names.

    The region is `label`, or else the label in `params`, or else every nonzero label of `mask`. `label` may
    be a segment's name. `params` is a pyradiomics parameter file, or its content as a dict. `out` is a CSV
    file, which gets one row.
    """
    parameters = load_parameters(params)
    progress(Update("radiomics"))
    label = parameters.setting.label if label is None else label
    scanned = [] if isinstance(image, Volume) else [locate(Path(image))]
    name = str(scanned[0]) if scanned else "the image"
    if not isinstance(mask, Volume):
        locate_mask(Path(mask), scanned)  # Refuses a mask of another patient or visit.
    volume, labels = load_volume(image), checked_labels(read_region(mask, label), describe_mask(mask))
    if volume.array.ndim != 3 or volume.array.dtype.kind not in "buif":
        raise InputError("not a 3D image with one real value per voxel", about=name)
    with naming(f"{name} with {describe_mask(mask)}"):
        region = region_of(labels, None if isinstance(label, str) else label)
        row = extract(volume, placed_on(region, volume.grid), parameters)
    progress(Update("radiomics", 1))
    if out is not None:
        names = {"Image": file_name(image), "Mask": nameless(file_name(mask, MASK), scanned)}
        inputs = [*_files(image), *_files(mask, MASK), params]
        _write_row(Path(out), names, row, parameters, inputs)
    return row


@hides_patient
def study_radiomics(
    study: StudySource,
    mask: ImageSource,
    out: Folder | None = None,
    *,
    params: ParameterSource | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """The features of every sequence of a study in the whole tumor, its core and its enhancing part.

    Keys read `<sequence>_<region>_<pyradiomics name>`, as in `t1ce_core_original_firstorder_Mean`. `mask` has
    1 for the non-enhancing core, 2 for edema and 3 or 4 for enhancing tumor. An absent part's are NaN.
    """
    parameters = load_parameters(params)
    loaded, labels, mask_files = study_on_mask(study, mask)
    with naming(describe_mask(mask)):
        row = every_region(loaded, labels, parameters, progress)
    if out is not None:
        inputs = [*loaded.files, *mask_files, params]
        _write_row(Path(out), {"case": _case_name(study)}, row, parameters, inputs)
    return row


def study_on_mask(study: StudySource, mask: ImageSource) -> tuple[Study, Volume, list[Path]]:
    """The study with its sequences registered to the mask, the mask's labels, and its files."""
    loaded, labels = load_study(study), read_labels(mask)
    mask_files = loaded.mask_files(mask)
    return registered_to_mask(loaded, labels), labels, mask_files


def every_region(
    study: Study, labels: Volume, parameters: Parameters, progress: Progress
) -> dict[str, float]:
    return extract_regions(study.volumes, labels, list(product(study.volumes, REGIONS)), parameters, progress)


def _files(source: ImageSource, role: str | None = None) -> list[Path]:
    return [] if isinstance(source, Volume) else list(locate(Path(source), role).files)


def file_name(source: ImageSource, role: str | None = None) -> str:
    """Of a DICOM series, its number and its sequence, which a model trained on the row goes by."""
    if isinstance(source, Volume):
        return ""
    image = locate(Path(source), role)
    if image.series and (sequence := verdict_on(image.series).role) in SEQUENCES:
        return f"DICOM series {image.series.tags.number} ({sequence})"
    return image.label


def _write_row(
    out: Path, names: dict[str, str], features: dict[str, float], parameters: Parameters, inputs: list[Any]
) -> None:
    settings = parameters.texture_settings.model_dump(exclude_defaults=True)
    cells = {**names, SETTINGS_COLUMN: repr(settings), **features}
    files = [Path(source) for source in inputs if isinstance(source, str | os.PathLike)]
    with staged_output(out.parent, files) as staging:
        write_table(staging / out.name, {name: [cell] for name, cell in cells.items()})


def _case_name(study: StudySource) -> str:
    """A DICOM folder may be named for its patient, so its name is taken as `brainrl scan` takes it."""
    if isinstance(study, Mapping) or not Path(study).is_dir():
        return stem_of(Path(study)) if not isinstance(study, Mapping) and is_image(Path(study)) else ""
    found = find_cases(Path(study))
    return found[0].name if found else ""
