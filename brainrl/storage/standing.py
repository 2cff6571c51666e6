"""Which of a folder's outputs still hold beside a new one, and which files the new one makes spare."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.storage.files import CARD_FILE, COHORT_FILE, REPORT_FILE, case_record, digest, is_sealed
from brainrl.storage.outputs import BESIDE, DIGESTS, Output, outputs_in

SAME_PLACE_MM = 0.1  # File formats round a position.


@dataclass(frozen=True)
class Arrival:
    """Files that are about to move into `out`. `new` is their output, or None if they have no record."""

    out: Path
    present: list[Output]
    new: Output | None
    digests: Mapping[str, str | None]
    renew: bool = False

    @classmethod
    def of(cls, staging: Path, out: Path, renew: bool = False) -> "Arrival":
        digests = {path.name: digest(path) for path in staging.iterdir()}
        return cls(out, outputs_in(out), next(iter(outputs_in(staging)), None), digests, renew)

    @property
    def holding(self) -> list[Output]:
        """The outputs of other jobs on the same study or cohort."""
        if self.new is None:
            return []
        alike = [one for one in self.present if one.record == self.new.record]
        if self.new.record != COHORT_FILE:
            alike = _of_same_study(self.new, alike, self.out)
        return of_other_jobs(self.out, alike, self.new.kind)

    @property
    def outdated(self) -> list[Output]:
        """The outputs that the new one takes the place of."""
        holding = self.holding
        return [one for one in self.present if one not in holding and self._displaces(one)]

    def is_spare(self, path: Path) -> bool:
        """Whether nothing is lost with this file."""
        owners = (one for one in self.present if one.folder == path.parent and path.name in one.names)
        owner = next(owners, None)
        is_unedited = owner is not None and owner.is_unedited(path.name)
        # A page that was copied here without its result cannot be built again.
        if path.name == REPORT_FILE and (is_unedited or (self.present and is_sealed(path))):
            return True
        if self.new is None:
            is_repeated = self.renew
        elif owner is None or (owner.record, owner.kind) != (self.new.record, self.new.kind):
            is_repeated = False
        elif path.name == owner.record:
            is_repeated = self.renew or (bool(owner.content) and _substance(owner) == _substance(self.new))
        else:
            is_repeated = self.renew and is_unedited and path.name in self.digests
        return is_repeated or (path.is_file() and digest(path) in self.digests.values())

    def _displaces(self, old: Output) -> bool:
        if self.new is None:
            return False
        is_in_the_way = old.folder == self.out and not old.names.isdisjoint(self.digests)
        is_movable = old.record != CARD_FILE and "format" in old.content  # Not a model, nor the user's own.
        return old.record == self.new.record or (is_in_the_way and is_movable)


def of_other_jobs(out: Path, outputs: list[Output], kind: str) -> list[Output]:
    """Without any whose subfolder's name is taken: those can only go to `earlier-N`."""
    others = [one for one in outputs if one.kind not in ("", kind)]
    return [one for one in others if one.folder != out or not os.path.lexists(out / BESIDE.format(one.kind))]


def lie_alike(first_ras_mm: Mapping[str, Any], second_ras_mm: Mapping[str, Any]) -> bool:
    """Whether the sequences that both have corners for lie in one place. Results up to 0.2.0 have none."""
    shared = first_ras_mm.keys() & second_ras_mm.keys()
    return all(np.allclose(first_ras_mm[name], second_ras_mm[name], atol=SAME_PLACE_MM) for name in shared)


def _of_same_study(new: Output, present: list[Output], out: Path) -> list[Output]:
    """Jobs read different sequences, so a third result may be what links two, or else a cohort's record."""
    shared = [(one, name) for one in present for name in one.images.keys() & new.images.keys()]
    has_voxels = all(one.images[name] == new.images[name] for one, name in shared)
    if not (has_voxels and all(lie_alike(one.corners_ras_mm, new.corners_ras_mm) for one in present)):
        return []
    return [one for one in present if one.images and (shared or case_record(out, one.kind).is_file())]


def _substance(output: Output) -> dict[str, Any]:
    return {key: value for key, value in output.content.items() if key not in (DIGESTS, "timings_s")}
