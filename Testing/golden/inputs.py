"""Synthetic inputs, made from the demo's study with nothing but the documented names."""

import csv
import json
import tomllib
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage

import brainrl
from brainrl import jobs
from brainrl.imaging.geometry import Volume

ALL = ("t1", "t1ce", "t2", "flair")
demo_study = cache(lambda: jobs.demo_study())


def cut(volume, *slices):
    slices = (*slices, *[slice(None)] * (3 - len(slices)))
    step = np.diag([*(one.step or 1 for one in slices), 1.0])
    step[:3, 3] = [one.start or 0 for one in slices]
    return Volume(volume.array[slices].copy(), volume.affine @ step)


def radius(volume, center_ras_mm, radii_mm):
    """Under 1 inside an ellipsoid. The volume lies along R, A and S."""
    axes = zip(np.ogrid[tuple(map(slice, volume.array.shape))], center_ras_mm, radii_mm, strict=True)
    affine = volume.affine
    return np.sqrt(sum(((affine[n, n] * i + affine[n, 3] - c) / r) ** 2 for n, (i, c, r) in enumerate(axes)))


def noisy(volume, rng, sigma=8):
    array = (volume.array + rng.normal(0, sigma, volume.array.shape)).clip(1) * (volume.array > 0)
    return Volume(array.astype(np.int16), volume.affine)


def tumor(seed=0, sequences=ALL, part=np.s_[26:172:2, 90:190:2, 78:128:2]):
    """By default a coarse block around the lesion. An odd seed puts the lesion on the right."""
    rng = np.random.default_rng(seed)
    study = {name: noisy(cut(demo_study()[name], *part), rng) for name in sequences}
    first = study[sequences[0]]
    away = radius(first, (-27, 8, 30), (20, 25, 19))
    labels = np.select([away < 0.4, away < 0.62, away < 1], [1, 3, 2]) * (first.array > 0)
    study["seg"] = Volume(labels.astype(np.uint8), first.affine)
    return {name: Volume(one.array[:: -1 if seed % 2 else 1], one.affine) for name, one in study.items()}


def tumor_free(study):
    """The right hemisphere and its mirror image."""
    halves = {name: one.array[len(one.array) // 2 :] for name, one in study.items() if name != "seg"}
    return {name: Volume(np.concatenate([h[:0:-1], h]), study[name].affine) for name, h in halves.items()}


def hippocampi(seed=0, *, coronal, atrophy=0.0):
    """With `atrophy`, fluid takes the place of each hippocampus's upper outer part."""
    part = np.s_[18:179, 119:120, 10:165] if coronal else np.s_[18:179:2, 20:215:2, 0:160:2]
    t1 = cut(tumor_free({"t1": demo_study()["t1"]})["t1"], *part)
    anterior, superior, radii = (-15, -19, (10, 1, 6)) if coronal else (-22, -13, (9, 18, 8))
    left, right = (radius(t1, (side * 25, anterior, superior), radii) < 1 for side in (-1, 1))
    horns = sum(radius(t1, (side * 30, -15, -15), (9, 9, 4)) < 1 for side in (-1, 1))
    t1 = Volume(t1.array * (1 - 0.7 * ndimage.gaussian_filter(horns * float(atrophy), 0.7)), t1.affine)
    labels = Volume((left + 2 * right).astype(np.uint8), t1.affine)
    return {"t1": noisy(t1, np.random.default_rng(seed)), "seg": labels}


def ball(seed, enhancing):
    """A small ball of tissue around a tumor, which is quick to measure."""
    rng, affine = np.random.default_rng(seed), np.diag([1.6, 1.4, 1.2, 1])
    away = np.linalg.norm(np.indices((36,) * 3).T - rng.uniform(17, 18, 3), axis=-1)
    size = rng.uniform(5, 8)
    labels = np.select([away < 0.4 * size, away < 0.65 * size, away < size], [1, 3 if enhancing else 1, 2])
    study = {"seg": Volume(labels.astype(np.uint8), affine)}
    for name, signals in {"t1ce": [400, 300, 380, 900], "flair": [400, 600, 550, 600]}.items():
        study[name] = noisy(
            Volume((np.take(signals, labels) + 60 * np.cos(away / 3)) * (away < 18), affine), rng
        )
    return study


def patients(count=36):
    rng, high = np.random.default_rng(0), np.arange(count) % 3 > 0
    ages = rng.uniform(30, 80, count)
    features = rng.normal(size=(6, count)) + np.outer([1.5, 1, 1, 0, 0, 0], high)
    days = 380 * np.exp((55 - ages) / 40 - 0.3 * features[3] + rng.normal(0, 0.3, count))
    return {
        "case": [f"p{number:02}" for number in range(count)],
        "grade": np.where(high, "HGG", "LGG"),
        "survival_days": days.round(),
        "event": (rng.random(count) < 0.9).astype(int),
        "age": ages.round(1),
        **{f"f{number}": values.round(4) for number, values in enumerate(features)},
    }


def write_case(folder, study, suffix=".nii"):
    folder = Path(folder)
    folder.mkdir(parents=True)
    for name, volume in study.items():
        image = nibabel.Nifti1Image(volume.array, volume.affine)
        image.to_filename(folder / f"{folder.name}_{name}{suffix}")


def write_cases(folder, studies, **columns):
    names = [f"case{number}" for number in range(len(studies))]
    for name, study in zip(names, studies, strict=True):
        write_case(Path(folder, name), study)
    if columns:
        write_table(Path(folder, "cases.csv"), {"case": names, **columns})


def write_people(folder, count=6, *, coronal=True):
    """Every second person has dementia."""
    numbers = range(count)
    write_cases(
        folder,
        [hippocampi(number, coronal=coronal, atrophy=number % 2 * (0.6 + number / 20)) for number in numbers],
        diagnosis=[number % 2 for number in numbers],
        age=[66 + 3 * number for number in numbers],
    )


def write_table(path, columns):
    with Path(path).open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])


def write_dicom(folder, study):
    Path(folder).mkdir(parents=True)
    for number, (name, volume) in enumerate(study.items(), 1):
        affine = np.diag([-1, -1, 1, 1]) @ volume.affine
        spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
        for k, pixels in enumerate(volume.array.T):
            seeds = {"Study": "study", "Series": name, "SOP": f"{name}{k}"}
            tags = {f"{key}InstanceUID": generate_uid(entropy_srcs=[seed]) for key, seed in seeds.items()} | {
                "PatientName": "Phantom^Synthetic", "PatientID": "P1", "PatientAge": "061Y",
                "StudyDate": "20200102", "Modality": "MR", "SOPClassUID": MRImageStorage,
                "FrameOfReferenceUID": generate_uid(entropy_srcs=["frame"]),
                "SeriesNumber": number, "SeriesDescription": name, "InstanceNumber": k + 1,
                "ImageOrientationPatient": (affine[:3, :2] / spacing_mm[:2]).T.ravel().tolist(),
                "ImagePositionPatient": (affine @ (0, 0, k, 1))[:3].tolist(),
                "PixelSpacing": spacing_mm[1::-1].tolist(), "SliceThickness": spacing_mm[2],
            }  # fmt: skip
            dataset = pydicom.Dataset()
            dataset.update(tags)
            dataset.set_pixel_data(pixels.astype("<i2"), "MONOCHROME2", 16, generate_instance_uid=False)
            dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
            dataset.save_as(Path(folder, f"{name}{k}.dcm"), enforce_file_format=True)


def shortened(task, name, changes):
    """Write a shipped preset with `changes`, by dotted key, into `in/`, and return its path."""

    def dotted(table, prefix=""):
        for key, value in table.items():
            yield from (
                dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
            )

    (shipped,) = Path(brainrl.__file__).parent.glob(f"**/{task}/{name}.toml")
    settings = dict(dotted(tomllib.loads(shipped.read_text()))) | changes
    path = Path("in", f"{task}-{name}.toml")
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    return path.as_posix()
