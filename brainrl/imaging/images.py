"""One image, wherever it is stored: a file, one volume of a 4D file, or a DICOM series."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.dicom.headers import is_dicom
from brainrl.imaging.dicom.lookup import check_drawn_on, find_series
from brainrl.imaging.dicom.patients import Patient
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.voxels import read_series, stacked
from brainrl.imaging.formats.addresses import address_of, split_address
from brainrl.imaging.formats.channels import channel_sequences, check_decathlon_order, description_for
from brainrl.imaging.formats.io import is_image, read_volume
from brainrl.imaging.formats.nifti import is_nifti, read_nifti
from brainrl.imaging.formats.nifti_forms import orientation_warnings
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import MASK


@dataclass(frozen=True, eq=False)
class StoredImage:
    """`path` is a file; of a series, its first. `channel` is a volume's number, or its sequence."""

    path: Path
    channel: str = ""
    series: Series | None = None

    def __str__(self) -> str:
        """How an error message names it."""
        return str(self.series or self.address)

    @property
    def address(self) -> Path:
        """What `locate` takes."""
        if self.series:
            return self.series.address
        return address_of(self.path, self.channel) if self.channel else self.path

    @property
    def label(self) -> str:
        """How a result names it. Folders are left out: they often carry a patient's name."""
        return self.series.label if self.series else self.address.name

    @property
    def files(self) -> tuple[Path, ...]:
        return self.series.files if self.series else (self.path,)

    @property
    def identity(self) -> object:
        return self.series.code if self.series else (self.path.resolve(), self.channel)


def series_in(images: Iterable[StoredImage]) -> list[Series]:
    return [image.series for image in images if image.series]


def patients_in(images: Iterable[StoredImage]) -> set[Patient]:
    return {series.tags.patient for series in series_in(images)}


def locate(address: Path, role: str | None = None) -> StoredImage:
    """Reads headers only. In a DICOM folder of several series, `role` tells which is meant."""
    path, part = split_address(address)
    if path.is_dir() or (not is_image(path) and is_dicom(path)):
        series = find_series(path, part, role)
        return StoredImage(series.files[0], series=series)
    if part and not is_nifti(path):
        raise InputError("only a DICOM folder or a 4D NIfTI file has parts to name with #", about=address)
    return StoredImage(path, part)


def locate_mask(address: Path, scanned: Iterable[StoredImage], about: object = None) -> StoredImage:
    """A DICOM mask of another patient or visit than the `scanned` images is refused."""
    mask = locate(address, MASK)
    if mask.series:
        check_drawn_on(mask.series, series_in(scanned), about)
    return mask


def read_images(images: Sequence[StoredImage]) -> tuple[list[Volume], list[str]]:
    """The volumes, and warnings about them. A 4D file is read once for all its channels."""
    for series in series_in(images):
        if series.is_segmentation:
            raise InputError("a segmentation (label map), where an image is needed", about=series)
        stacked(series)  # What one header rules out should not wait for another series' pixels.
    stacks = {path: read_nifti(path, channels=True) for path in {one.path for one in images if one.channel}}

    def read(image: StoredImage) -> Volume:
        if image.channel:
            return _channel(image, stacks[image.path])
        return read_series(image.series) if image.series else read_volume(image.path)

    with ThreadPoolExecutor() as pool:
        volumes = list(pool.map(read, images))
    files = {
        one.path: volume
        for one, volume in zip(images, volumes, strict=True)
        if not one.series and is_nifti(one.path)
    }
    assumed = {one.path for one in images if one.channel and not one.channel.isdecimal()}
    warnings = [warning for volume in files.values() for warning in orientation_warnings(volume)]
    warnings += [check_decathlon_order(path, stacks[path]) for path in assumed if not description_for(path)]
    return volumes, warnings


def _channel(image: StoredImage, volumes: list[Volume]) -> Volume:
    sequences = channel_sequences(image.path, len(volumes))
    found = [
        number for number in range(len(volumes)) if image.channel in (str(number), sequences.get(number))
    ]
    if len(found) != 1:
        raise InputError(f"is not one volume; name one of #0 to #{len(volumes) - 1}", about=image)
    return volumes[found[0]]
