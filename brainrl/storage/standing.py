"""Which of a folder's outputs still hold beside a new one, and which files the new one makes spare."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.storage.files import (
    CARD_FILE,
    COHORT_FILE,
    REPORT_FILE,
    RESULT_FILE,
    case_record,
    digest,
    is_sealed,
)
from brainrl.storage.outputs import BESIDE, DIGESTS, Output, outputs_in

SAME_PLACE_MM = 0.1  # File formats round a position.


@dataclass(frozen=True)
class Arrival:
    """Files that are about to move into `out`. `new` is their output, or None if they have no record.

    Of the outputs that are `present`, `holding` are other jobs' on the same study or cohort, and `outdated`
    are those that the new one takes the place of.
    """

    out: Path
    present: list[Output]
    holding: list[Output]
    outdated: list[Output]
    new: Output | None
    digests: Mapping[str, str | None]
    renew: bool = False

    @classmethod
    def of(cls, staging: Path, out: Path, renew: bool = False) -> "Arrival":
        digests = {path.name: digest(path) for path in staging.iterdir()}
        present, new = outputs_in(out), next(iter(outputs_in(staging)), None)
        if new is None:
            return cls(out, present, [], [], None, digests, renew)
        alike = [one for one in present if one.record == new.record]
        same = alike if new.record == COHORT_FILE else _of_same_study(new, alike, out)
        holding = _of_other_jobs(out, same, new.kind)
        displaced = [one for one in present if one in alike or _is_in_the_way(one, out, digests)]
        return cls(
            out, present, holding, [one for one in displaced if one not in holding], new, digests, renew
        )

    @classmethod
    def of_failure(cls, out: Path, kind: str) -> "Arrival":
        """Nothing arrives, but the name `result.json` must be free, and no result of `kind` holds."""
        present = outputs_in(out)
        results = [one for one in present if one.record == RESULT_FILE]
        holding = _of_other_jobs(out, results, kind)
        outdated = [one for one in results if one not in holding]
        return cls(out, present, holding, outdated, None, {RESULT_FILE: None})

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


def _is_in_the_way(old: Output, out: Path, names: Iterable[str]) -> bool:
    is_movable = old.record != CARD_FILE and "format" in old.content  # Not a model, nor the user's own.
    return is_movable and old.folder == out and not old.names.isdisjoint(names)


def _of_other_jobs(out: Path, outputs: list[Output], kind: str) -> list[Output]:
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
