"""A segmentation evaluation's figures as text, for the terminal and for a model card."""

from typing import Any

from brainrl.imaging.labels import REGIONS
from brainrl.report.figures import estimate_text, markdown_table


def dice_figures(section: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Each row's Dice by region, for the `stages` or the `changes` of an evaluation."""
    return {
        row: {
            region: estimate_text(scores[f"dice_{region}"])
            for region in REGIONS
            if f"dice_{region}" in scores
        }
        for row, scores in section.items()
    }


def segmentation_tables(metrics: dict[str, Any]) -> str:
    tables: list[list[tuple[str, ...]]] = [
        [(title, *REGIONS)]
        + [
            (row, *(cells.get(region, "") for region in REGIONS))
            for row, cells in dice_figures(metrics[key]).items()
        ]
        for key, title in (("stages", "Dice (95% interval, n)"), ("changes", "Change in Dice"))
    ]
    default, wavelet = (metrics["stages"][f"{chain}: final"] for chain in ("default", "wavelet"))
    others = [key for key in default if not key.startswith("dice")]
    rows = [(key, estimate_text(default[key]), estimate_text(wavelet.get(key))) for key in others]
    tables.append([("Final mask", "default", "wavelet"), *rows])
    return "\n\n".join(map(markdown_table, tables))
