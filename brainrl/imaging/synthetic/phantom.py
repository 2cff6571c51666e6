"""Synthetic studies: the ICBM152 template's anatomy, with made-up contrasts and lesions."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from brainrl.imaging.geometry import Box, Volume, as_slices
from brainrl.imaging.labels import EDEMA, ENHANCING, NECROSIS
from brainrl.imaging.sequences import SEQUENCES
from brainrl.imaging.template import template

DEMO_NOTE = (
    "Synthetic study: the ICBM152 template with simulated contrasts and a synthetic lesion. Not a patient."
)
DEMO_LESION = Box.aligned((-27, 8, 30), (40, 50, 38))

# Signal of fluid, gray matter and white matter, and then of necrosis, edema and enhancing tumor.
_SIGNALS = {
    "t1": ((160, 420, 600), (280, 420, 390)),
    "t1ce": ((170, 450, 600), (310, 440, 1050)),
    "t2": ((1200, 620, 430), (1150, 950, 780)),
    "flair": ((130, 480, 380), (600, 820, 720)),
}
_NOISE = 14


def demo_study() -> dict[str, Volume]:
    """The four sequences of the demo's synthetic study."""
    return phantom_study(0, [DEMO_LESION])[0]


def phantom_study(
    seed: int,
    lesions: Sequence[Box] = (DEMO_LESION,),
    sequences: Sequence[str] = SEQUENCES,
    spacing_mm: int = 1,
) -> tuple[dict[str, Volume], Volume]:
    """A synthetic study with a ring-enhancing lesion in each box, and its labels."""
    rng = np.random.default_rng(seed)
    every = (slice(None, None, spacing_mm),) * 3
    t1, gray, white = template("t1"), template("gm").array[every], template("wm").array[every]
    brain = t1.array[every] > 0
    gray, white = (share[brain] / np.float32(share.max()) for share in (gray, white))
    shares = np.stack([(1 - gray - white).clip(0), gray, white], axis=-1)
    labels = Volume(np.zeros(brain.shape, np.uint8), t1.affine @ np.diag([spacing_mm] * 3 + [1]))
    for box in lesions:
        _draw_lesion(labels, box, rng)
    labels.array[~brain] = 0
    weight = ndimage.gaussian_filter((labels.array > 0).astype(np.float32), 0.8 / spacing_mm)[brain]
    volumes = {}
    for name in sequences:
        healthy, diseased = _SIGNALS[name]
        lesion = ndimage.gaussian_filter(
            np.array([0, *diseased], np.float32)[labels.array], 0.8 / spacing_mm
        )[brain]
        signal = (
            (1 - weight) * (shares @ np.array(healthy, np.float32))
            + lesion
            + rng.normal(0, _NOISE, len(shares))
        )
        volumes[name] = Volume(np.zeros(brain.shape, np.int16), labels.affine)
        volumes[name].array[brain] = signal.clip(1)
    return volumes, labels


def _draw_lesion(labels: Volume, box: Box, rng: np.random.Generator) -> None:
    bounds = labels.grid.bounds_of(box).round().clip(0, labels.array.shape).astype(int)
    axes = np.meshgrid(*(np.linspace(-1, 1, length) for length in bounds[1] - bounds[0]), indexing="ij")
    radius = np.linalg.norm(axes, axis=0)
    region = labels.array[as_slices(bounds)]
    for label, reach in ((EDEMA, 1.0), (ENHANCING, 0.62), (NECROSIS, 0.4)):
        ripple = ndimage.gaussian_filter(rng.normal(size=radius.shape), np.array(radius.shape) / 10)
        region[radius < reach * (1 + 0.07 * ripple / ripple.std())] = label
