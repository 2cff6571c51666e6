"""What an agent can do to its box."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from brainrl.imaging.geometry import bounds_size
from brainrl.presets import Settings

STOP = 0
MIN_SIZE_MM = 2
_SIDES = (("left", "right"), ("posterior", "anterior"), ("inferior", "superior"))


class ActionSettings(Settings):
    """Step lengths, as shares of the box's size or in millimeters. An empty list leaves those actions out.

    A box that would move out of the image stays at the border, or is reset to the image's center.
    """

    move_shares: tuple[PositiveFloat, ...] = (0.3,)
    move_mm: tuple[PositiveInt, ...] = ()
    zoom_shares: tuple[PositiveFloat, ...] = (0.4,)
    face_shares: tuple[PositiveFloat, ...] = (0.4, 0.14, 0.04)
    face_mm: tuple[PositiveInt, ...] = (1,)
    at_border: Literal["stay", "reset"] = "stay"


class ActionSet:
    """Each action shifts the box's faces by whole millimeters, and by at least one.

    The first `of_whole_box` actions are stop and the zooms. Then come `per_face` for each face in turn.
    """

    def __init__(self, settings: ActionSettings, dimensions: int) -> None:
        self._names, self._resets = ["stop"], settings.at_border == "reset"
        shares, fixed_mm = [np.zeros((2, dimensions))], [np.zeros((2, dimensions), int)]

        def add(name: str, faces: np.ndarray, share: float = 0.0, mm: int = 0) -> None:
            self._names.append(f"{name} {mm} mm" if mm else f"{name} {share:.0%}")
            shares.append(faces * share)
            fixed_mm.append(faces.astype(int) * mm)

        for share in settings.zoom_shares:
            for name, sign in (("zoom in", 1), ("zoom out", -1)):
                add(name, np.outer((sign / 2, -sign / 2), np.ones(dimensions)), share)
        self.of_whole_box = len(self)
        for axis, along in enumerate(np.eye(dimensions)):
            for side, sign in enumerate((-1, 1)):
                direction = f"{{{2 * axis + side}}}"
                for share in settings.move_shares:
                    add(f"move {direction}", np.outer((sign, sign), along), share)
                for mm in settings.move_mm:
                    add(f"move {direction}", np.outer((sign, sign), along), mm=mm)
                outward = np.outer(np.eye(2)[side] * sign, along)
                for verb, faces in (("extend", outward), ("trim", -outward)):
                    for share in settings.face_shares:
                        add(f"{verb} {direction}", faces, share)
                    for mm in settings.face_mm:
                        add(f"{verb} {direction}", faces, mm=mm)
        self.per_face = (len(self) - self.of_whole_box) // (2 * dimensions)
        self._shares, self._fixed_mm = np.array(shares), np.array(fixed_mm)
        shifts = self._shares + self._fixed_mm
        self._keeps_size = (shifts[:, 0] == shifts[:, 1]).all(axis=-1)[:, None, None]

    def __len__(self) -> int:
        return len(self._names)

    def names(self, ras_axes: Sequence[int] = (0, 1, 2)) -> list[str]:
        """Names in the patient's directions, given which RAS axis each of the agent's axes follows."""
        sides = [side for axis in ras_axes for side in _SIDES[axis]]
        return [name.format(*sides) for name in self._names]

    def outcomes(self, boxes: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """[box, action, 2, dimensions]: each box after each action, within its image's shape."""
        before, limit = boxes[:, None], shapes[:, None, None]
        lengths = np.abs(self._shares) * bounds_size(before)[..., None, :]
        after = (
            before + np.sign(self._shares).astype(int) * np.rint(lengths).clip(1).astype(int) + self._fixed_mm
        )
        overshoot = np.minimum(after[..., :1, :], 0) + np.maximum(after[..., 1:, :] - limit, 0)
        if self._resets:
            off_center = (after.sum(axis=-2, keepdims=True) - limit) // 2
            overshoot = off_center * overshoot.any(axis=-1, keepdims=True)
        after = np.clip(after - overshoot * self._keeps_size, 0, limit)
        return np.where(bounds_size(after)[..., None, :] < MIN_SIZE_MM, before, after)
