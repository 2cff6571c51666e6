"""The ICBM152 template at 1 mm. `NOTICE` has its copyright, and says how it is stored."""

from pathlib import Path

import numpy as np

from brainrl.imaging.geometry import Volume, translation

_ORIGIN_RAS_MM = (-98, -134, -72)


def template(tissue: str) -> Volume:
    """The brain's `t1` image, or its share of `gm` or `wm` (gray or white matter), from 0 to 255."""
    with np.load(Path(__file__).with_name("icbm152_left.npz")) as stored:
        left = stored[tissue]
    return Volume(np.asfortranarray(np.concatenate([left, left[-2::-1]])), translation(_ORIGIN_RAS_MM))
