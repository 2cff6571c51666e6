"""From a label map to regions, and the features of every sequence in every region."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import describe_mask, read_tumor_mask
from brainrl.imaging.reference import Reference, as_reference, label_map
from brainrl.imaging.resample import trimmed
from brainrl.imaging.study import ImageSource
from brainrl.measure.radiomics.extract import RegionTooSmall, extract, placed_on
from brainrl.measure.radiomics.preprocess import normalized
from brainrl.measure.radiomics.settings import Parameters
from brainrl.messages import Message
from brainrl.progress import Progress, silent, track


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Make sure that an error names its source."""
    try:
        yield
    except InputError as error:
        if (about := error.message.about) and Path(about.text).is_relative_to(str(source)):
            raise
        raise type(error)(Message.of("{cause}", cause=error.message), about=source) from None


def read_labels(mask: ImageSource) -> Volume:
    return checked_labels(read_tumor_mask(mask), describe_mask(mask))


def checked_labels(mask: Volume, name: str) -> Volume:
    """A label map that is not empty, cut to its bounds. A `Reference` stays one."""
    labels = label_map(mask, name)
    if not labels.array.any():
        raise InputError("the mask is empty", about=name)
    return mask.like(trimmed(labels)) if isinstance(mask, Reference) else trimmed(labels)


def region_of(labels: Volume, label: int | None) -> Volume:
    """One label, or every nonzero label."""
    if label is None:
        return Volume(labels.array > 0, labels.affine)
    if label not in labels.array:
        present = ", ".join(str(value) for value in np.unique(labels.array[labels.array > 0])[:20])
        raise InputError(f"the mask is empty for label {label}; it has {present}")
    return trimmed(Volume(labels.array == label, labels.affine))


def column_prefix(sequence: str, region: str) -> str:
    return f"{sequence}_{region}_"


def extract_regions(
    images: Mapping[str, Volume],
    labels: Volume,
    pairs: Collection[tuple[str, str]],
    parameters: Parameters,
    progress: Progress = silent,
) -> dict[str, float]:
    """Features for each (sequence, region) of `pairs`. NaN where the mask lacks a region, or cannot tell."""
    if parameters.setting.normalize and not parameters.left_to_pyradiomics:
        # Once per sequence, and not for each of its regions.
        images = {name: normalized(images[name], parameters.setting) for name in {name for name, _ in pairs}}
        parameters = parameters.with_settings(normalize=False)
    masks = as_reference(labels).masks
    regions = {name: trimmed(Volume(mask, labels.affine)) for name, mask in masks.items() if mask.any()}
    shapes: dict[bytes, dict[str, float]] = {}
    found: dict[tuple[str, str], dict[str, float]] = {}
    for sequence, region in track(list(pairs), "radiomics", progress):
        if region in regions:
            placed = placed_on(regions[region], images[sequence].grid)
            try:
                found[sequence, region] = extract(images[sequence], placed, parameters, shapes)
            except RegionTooSmall:
                if region == next(iter(regions)):  # Only an inner part may be a mere speck.
                    raise
    columns = next(iter(found.values()), parameters.columns)
    return {
        column_prefix(*pair) + column: found.get(pair, {}).get(column, np.nan)
        for pair in pairs
        for column in columns
    }
