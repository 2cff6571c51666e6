"""The shipped template has the values that the models and the phantom were made with."""

import zlib

import numpy as np
import pytest

from brainrl.imaging.template import template


@pytest.mark.parametrize(("tissue", "checksum"), [("t1", 3361857887), ("gm", 3331982133), ("wm", 1362529733)])
def test_the_stored_half_gives_the_whole_template(tissue, checksum):
    volume = template(tissue)
    assert (volume.array.shape, zlib.crc32(volume.array.tobytes())) == ((197, 233, 189), checksum)
    assert np.array_equal(volume.grid.to_ijk((0, 0, 0)), (98, 134, 72))
