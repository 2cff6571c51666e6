"""What a header of any format must satisfy before its voxels are read."""

import math

from brainrl.errors import InputError

MAX_VOXELS = 640**3
NO_ORIENTATION = "the header has no orientation, so left cannot be told from right"


def checked_shape(name: object, shape: tuple[int, ...], components: int) -> tuple[int, ...]:
    """The three lengths of an image with one value per voxel."""
    if components > 1:
        raise InputError("a color (RGB) or vector image, where one value per voxel is needed", about=name)
    if math.prod(shape[3:]) > 1:
        raise InputError(f"holds {math.prod(shape[3:])} volumes, where one is needed", about=name)
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{' x '.join(map(str, shape))} voxels is over the limit of 640 x 640 x 640", about=name
        )
    return (*shape, 1, 1)[:3]
