"""From a label map to regions, and the features of every sequence in every region."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import region_masks
from brainrl.progress import Progress, silent, track
from brainrl.radiomics.extract import RegionTooSmall, cropped, extract, placed_on
from brainrl.radiomics.preprocess import normalized
from brainrl.radiomics.settings import Parameters


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Make sure that an error names its source."""
    try:
        yield
    except InputError as error:
        raise error if str(source) in str(error) else InputError(f"{source}: {error}") from None


def checked_labels(mask: Volume, name: str) -> Volume:
    """A label map, cut to its bounds."""
    array = mask.array
    if array.ndim != 3 or array.dtype.kind not in "buif":
        raise InputError(f"{name}: not a 3D label map")
    array = np.nan_to_num(array, posinf=0, neginf=0) if array.dtype.kind == "f" else array
    if not array.any():
        raise InputError(f"{name}: the mask is empty")
    part = cropped(Volume(array, mask.affine))
    whole_numbers = np.rint(part.array).astype(np.int32) if array.dtype.kind == "f" else part.array
    if whole_numbers.min() < 0 or not np.allclose(part.array, whole_numbers, atol=0.01):
        raise InputError(f"{name}: not a label map, its values are not whole numbers from 0 up")
    return Volume(whole_numbers.astype(np.int32), part.affine)


def region_of(labels: Volume, label: int | None) -> Volume:
    """One label, or every nonzero label."""
    if label is None:
        return Volume(labels.array > 0, labels.affine)
    if label not in labels.array:
        present = ", ".join(str(value) for value in np.unique(labels.array[labels.array > 0])[:20])
        raise InputError(f"the mask is empty for label {label}; it has {present}")
    return cropped(Volume(labels.array == label, labels.affine))


def column_prefix(sequence: str, region: str) -> str:
    return f"{sequence}_{region}_"


def extract_regions(
    images: Mapping[str, Volume],
    labels: Volume,
    pairs: Collection[tuple[str, str]],
    parameters: Parameters,
    progress: Progress = silent,
) -> dict[str, float]:
    """Features for each (sequence, region) of `pairs`. Those of an absent core or enhancing part are NaN."""
    if parameters.setting.normalize and not parameters.left_to_pyradiomics:
        # Once per sequence, and not for each of its regions.
        images = {name: normalized(images[name], parameters.setting) for name in {name for name, _ in pairs}}
        parameters = parameters.with_settings(normalize=False)
    masks = region_masks(labels.array)
    if len(np.unique(labels.array[masks["whole"]])) == 1:
        # A mask of one label outlines the tumor and says nothing of its parts.
        masks = {"whole": masks["whole"]}
    regions = {name: cropped(Volume(mask, labels.affine)) for name, mask in masks.items() if mask.any()}
    shapes: dict[bytes, dict[str, float]] = {}
    found: dict[tuple[str, str], dict[str, float]] = {}
    for sequence, region in track(list(pairs), "radiomics", progress):
        if region in regions:
            image = images[sequence]
            try:
                found[sequence, region] = extract(
                    image, placed_on(regions[region], image.grid), parameters, shapes
                )
            except RegionTooSmall:
                if region == "whole":
                    raise
    columns = next(iter(found.values()), parameters.columns)
    return {
        column_prefix(*pair) + column: found.get(pair, {}).get(column, np.nan)
        for pair in pairs
        for column in columns
    }
