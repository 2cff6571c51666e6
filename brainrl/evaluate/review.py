"""One study's scores, with the position of every hit and failure, for a reader to jump to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brainrl.evaluate import autonomous, oracle
from brainrl.evaluate.autonomous import ScanScore
from brainrl.evaluate.localization import ScanReference
from brainrl.evaluate.oracle import EpisodeScore, SliceSearch
from brainrl.imaging.geometry import Box, Grid


def review(
    grid: Grid,
    reference: ScanReference,
    findings: Sequence[tuple[Box, float]],
    searches: list[SliceSearch],
) -> dict[str, Any]:
    order = sorted(range(len(findings)), key=lambda index: -findings[index][1])
    ranked = [grid.bounds_of(findings[index][0]) for index in order]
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
                    **_place(bounds, grid),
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
    return {"verdict": scan.verdicts[rank], "lesion": lesion, "iou": iou, **_place(scan.findings[rank], grid)}


def _failure(episode: EpisodeScore, grid: Grid) -> dict[str, Any]:
    box = episode.search.boxes[-1] if episode.target is None else episode.target
    return {
        "verdict": "false" if episode.target is None else "missed",
        "dominant": episode.dominant,
        "iou": episode.iou,
        "center_error_mm": episode.center_error_mm,
        **_place(np.column_stack([box, episode.search.index + np.arange(2)]), grid),
    }


def _place(bounds: np.ndarray, grid: Grid) -> dict[str, Any]:
    return {name: values.tolist() for name, values in vars(grid.box(bounds)).items()}
