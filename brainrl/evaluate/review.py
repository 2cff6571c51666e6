"""One study's scores, with the position of every hit and failure, for a reader to jump to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.evaluate import autonomous, oracle
from brainrl.evaluate.autonomous import ScanScore
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.oracle import EpisodeScore, SliceSearch
from brainrl.imaging.geometry import PLANE_AXES, Box, Grid, Volume, as_slices, bounds_iou, center_distance
from brainrl.imaging.labels import components
from brainrl.results import Finding


def review_lesions(
    grid: Grid,
    reference: ScanReference,
    findings: Sequence[Finding],
    searches: list[SliceSearch],
) -> dict[str, Any]:
    order = sorted(range(len(findings)), key=lambda index: -findings[index].confidence)
    ranked = [grid.bounds_of(findings[index].box) for index in order]
    scan = reference.score(ranked)
    episodes = reference.score_slices(searches)
    return {
        "autonomous": {
            "protocol": autonomous.PROTOCOL,
            "metrics": autonomous.summarize([scan]),
            "findings": [_finding(scan, order.index(index), grid) for index in range(len(findings))],
            "lesions": [
                {
                    "verdict": "found" if index in scan.matches else "missed",
                    "iou": scan.iou(index),
                    **grid.box(bounds).to_json(),
                }
                for index, bounds in enumerate(scan.lesions)
            ],
        },
        "oracle_conditioned": {
            "protocol": oracle.PROTOCOL,
            "metrics": oracle.summarize(episodes),
            "failures": [
                _failure(one, grid)
                for one in episodes
                if one.false_positive or (one.target is not None and not one.success)
            ],
        },
    }


def _finding(scan: ScanScore, rank: int, grid: Grid) -> dict[str, Any]:
    lesion = scan.matches[rank]
    iou = 0.0 if lesion is None else scan.iou(lesion)
    return {
        "verdict": scan.verdicts[rank],
        "lesion": lesion,
        "iou": iou,
        **grid.box(scan.findings[rank]).to_json(),
    }


def _failure(episode: EpisodeScore, grid: Grid) -> dict[str, Any]:
    box = episode.search.boxes[-1] if episode.target is None else episode.target
    return {
        "verdict": "false" if episode.target is None else "missed",
        "dominant": episode.dominant,
        "iou": episode.iou,
        "center_error_mm": episode.center_error_mm,
        **grid.box(np.column_stack([box, episode.search.index + np.arange(2)])).to_json(),
    }


def nearest_lesion(finding: Finding, reference: Volume | Sequence[Box]) -> Box:
    """The reference lesion that a search ended on or, failing that, nearest to."""
    lesions = _lesions(reference, finding) if isinstance(reference, Volume) else reference
    if not lesions:
        raise InputError("The reference has no lesion to compare this search with.")

    def closeness(lesion: Box) -> tuple[float, float]:
        corners = (box.corners_ras_mm @ finding.box.axes_ras.T for box in (lesion, finding.box))
        bounds = [np.array([one.min(axis=0), one.max(axis=0)]) for one in corners]
        return float(bounds_iou(*bounds)), -float(center_distance(*bounds))

    return max(lesions, key=closeness)


def _lesions(mask: Volume, finding: Finding) -> list[Box]:
    """For a search within a slice, the lesions on that slice."""
    grid, region = mask.grid, mask.grid.bounds
    if finding.plane:
        normal = finding.box.axes_ras[PLANE_AXES[finding.plane][2]]
        axis = np.abs(grid.box(region).axes_ras @ normal).argmax()
        index = round(grid.to_ijk(finding.box.center_ras_mm)[axis])
        region[:, axis] = np.clip([index, index + 1], 0, grid.shape[axis])
    return [grid.box(region[0] + one.bounds) for one in components(mask.array[as_slices(region)] > 0)]
