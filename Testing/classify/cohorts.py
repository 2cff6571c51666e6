"""Made-up patients whose classes can be learned."""

import numpy as np

from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.sequences import SEQUENCES

QUICK = "folds = 2\n[agent]\nmembers = 2\npasses = 10\nlearner.learning_rate = 0.01\n"


def graded_table(count=90, seed=0):
    rng = np.random.default_rng(seed)
    high = np.arange(count) % 3 > 0
    features = {f"f{column}": rng.normal(size=count) + 1.6 * high * (column < 3) for column in range(8)}
    return {
        "case": [f"p{number:03}" for number in range(count)],
        "grade": np.where(high, "HGG", "LGG").tolist(),
        "age": (rng.normal(50, 8, count) + 6 * high).round(1).tolist(),
        **{name: values.round(5).tolist() for name, values in features.items()},
    }


def survival_table(count=120, seed=0):
    rng = np.random.default_rng(seed)
    ages, features = rng.uniform(30, 80, count), rng.normal(size=(5, count))
    days = 360 * np.exp((55 - ages) / 40 - 0.5 * features[0] + rng.normal(0, 0.3, count))
    return {
        "case": [f"p{number:03}" for number in range(count)],
        "survival_days": days.round().tolist(),
        "event": (rng.random(count) < 0.85).astype(int).tolist(),
        "age": ages.round(1).tolist(),
        **{f"f{column}": values.round(5).tolist() for column, values in enumerate(features)},
    }


def tumor_study(enhancing, rng, radius=8, voxel_mm=(2.4, 2, 1.6)):
    """A ball of brain with a tumor in it, in four sequences, and its labels.

    The voxels' size makes it as large and as oval as real tumors are.
    """
    affine = np.diag([*voxel_mm, 1.0])
    side = max(2 * radius + 16, 48)
    distance = np.linalg.norm(np.indices((side,) * 3).T - (side - 1) / 2 + rng.uniform(-1, 1, 3), axis=-1)
    labels = np.select(
        [distance < radius * 0.4, distance < radius * 0.65, distance < radius], [1, 3 if enhancing else 1, 2]
    )
    volumes = {}
    for name in SEQUENCES:
        brightness = np.take([400, 300, 380, 900] if name == "t1ce" else [400, 600, 550, 600], labels)
        brightness = brightness + 60 * np.cos(distance / 3)  # Stands in for anatomy.
        volumes[name] = Volume(
            ((brightness + rng.normal(0, 25, labels.shape)) * (distance < side / 2)).astype(np.int16),
            affine,
        )
    return volumes, Volume(labels.astype(np.uint8), affine)


def write_case(folder, enhancing, rng):
    volumes, labels = tumor_study(enhancing, rng, radius=int(rng.integers(6, 9)))
    folder.mkdir(parents=True)
    for name, volume in {**volumes, "seg": labels}.items():
        write_volume(volume, folder / f"{folder.name}_{name}.nii.gz")
