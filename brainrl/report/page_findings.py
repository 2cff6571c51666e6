"""The part of a study's page that shows its findings, their review, their volumes and their searches."""

import math
from collections.abc import Iterator
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.report.blocks import Block, Chart, TableBlock, Text, grid, label, picture, section
from brainrl.results import Localization, Step, millimeters
from brainrl.reviews import Review, read_review
from brainrl.segment.results import BilateralSegmentation, Segmentation
from brainrl.storage.files import REVIEW_FILE
from brainrl.targets import part_named

PLACE = ("Center R, A, S (mm)", "Size (mm)")
_CHART_SIZE = (520, 120)  # As in the template.


def findings_blocks(folder: Path, result: Localization) -> list[Block]:
    review, notes = _review(folder)
    return [
        *section("Findings", [*notes, *_findings(result, review)]),
        *(_sizes(result) if isinstance(result, Segmentation) else ()),
        *picture(folder, "preview.png", "The findings in the images, before any review"),
        *section("The search", _searches(result)),
    ]


def _review(folder: Path) -> tuple[Review | None, list[Block]]:
    try:
        review = read_review(folder)
    except InputError:
        return None, [Text(f"{REVIEW_FILE} cannot be read, so no review is shown.", "warning")]
    if review is None and (folder / REVIEW_FILE).exists():
        return None, [Text("The review in this folder is of an earlier run, and is not shown.", "warning")]
    return review, []


def _findings(result: Localization, review: Review | None) -> Iterator[Block]:
    verdicts, rows = {one.number: one for one in review.findings} if review else {}, []
    for number, one in enumerate(result.findings, 1):
        decision = verdicts[number].decision if number in verdicts else "unreviewed"
        rows.append([number, result.name(one), f"{one.confidence:.2f}", *place(one.box), decision])
    if rows:
        yield TableBlock(("No.", "Finding", "Confidence", *PLACE, "Decision"), rows)
    elif isinstance(result, Segmentation) and result.lesions:
        yield Text("No search was made: the user marked what to outline.")
    else:
        yield Text("No finding.", "lead")
    if dismissed := result.dismissed:
        yield Text("Dismissed, since nothing was outlined there", "h3")
        cells = [[result.side(one.box), f"{one.confidence:.2f}", *place(one.box)] for one in dismissed]
        yield TableBlock(("Side", "Confidence", *PLACE), cells)
    if review:
        yield from _decisions(review)


def _decisions(review: Review) -> Iterator[Block]:
    rows = [
        [f"Finding {one.number}" + ", corrected box" * bool(one.box), one.decision, *place(one.box), one.note]
        for one in review.findings
        if one.box or one.note
    ]
    origins = {"started": "Added, searched from the reviewer's start"}
    rows += [
        [origins.get(one.origin, "Added, drawn"), one.decision, *place(one.box), one.note]
        for one in review.added
    ]
    yield Text("Review", "h3")
    if rows:
        yield TableBlock(("Box", "Decision", *PLACE, "Note"), rows)
    if review.note:
        yield Text(review.note)
    yield Text("The pictures, and any volumes, are the run's own. The review does not change them.", "note")


def _sizes(result: Segmentation) -> list[Block]:
    blocks: list[Block] = []
    title, unit, total, lesions = "Volumes", "mL", result.volumes_ml, result.lesions
    if isinstance(result, BilateralSegmentation):
        lesions = []
        if result.areas_mm2:
            title, unit, total = "Areas", "mm²", result.areas_mm2
        if result.asymmetry is not None:
            blocks.append(Text(f"Asymmetry: {result.asymmetry:+.1%} (right minus left, over their mean)."))
    if steps := result.steps:
        cells = [[one.name, one.changed_voxels, *_rounded(one.volumes_ml, "mL").values()] for one in steps]
        heading = ["Stage", "Changed voxels", *_titles(steps[-1].volumes_ml, "mL").values()]
        blocks.append(TableBlock(heading, cells, "Stages of the outline"))
    sizes = {f"{n}, {result.side(one.box)}": one.volumes_ml for n, one in enumerate(lesions, 1)}
    if len(sizes) != 1:
        sizes["In all" if sizes else "Outlined"] = total
    rows = {name: _rounded(one, unit) for name, one in sizes.items()}
    return section(title, [grid("Lesion" * bool(lesions), _titles(total, unit), rows), *blocks] * bool(total))


def _titles(sizes: dict[str, float], unit: str) -> dict[str, str]:
    return {part: f"{label(part_named(part).title)} ({unit})" for part in sizes}


def _rounded(sizes: dict[str, float], unit: str) -> dict[str, str]:
    return {part: f"{size:.{2 if unit == 'mL' else 0}f}" for part, size in sizes.items()}


def _searches(result: Localization) -> Iterator[Block]:
    for number, one in enumerate(result.findings, 1):
        rows = [
            [index, *place(step.box), step.action, f"{max(step.q_values):.2f}" if len(step.q_values) else ""]
            for index, step in enumerate(one.trajectory, 1)
        ]
        yield Text(f"Finding {number}", "h3")
        if len(rows) > 1:
            yield _chart(one.trajectory)
        yield TableBlock(("Step", *PLACE, "Action", "Highest Q-value"), rows, "Every step" * (len(rows) > 1))


def _chart(steps: list[Step]) -> Chart:
    end = steps[-1].box.center_ras_mm
    series = {
        "Longest side of the box": [max(step.box.size_mm) for step in steps],
        "Distance from the last center": [math.dist(step.box.center_ras_mm, end) for step in steps],
    }
    top, last = 10 * math.ceil(max(1, *map(max, series.values())) / 10), len(steps) - 1
    width, height = _CHART_SIZE
    lines = {
        name: " ".join(f"{width * n / last:.1f},{height * (1 - mm / top):.1f}" for n, mm in enumerate(values))
        for name, values in series.items()
    }
    return Chart(lines, top, len(steps))


def place(box: Box | None) -> list[str]:
    if box is None:
        return ["", ""]
    return [", ".join(str(round(mm)) for mm in box.center_ras_mm), millimeters(box.size_mm)]
