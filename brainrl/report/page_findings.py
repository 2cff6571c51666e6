"""The part of a study's page that shows its findings, their review, their volumes and their searches."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.report.page_blocks import Block, Chart, Group, TableBlock, Text, label, picture, section
from brainrl.results import finding_name
from brainrl.reviews import REVIEW_FILE, Review, read_review
from brainrl.targets import part_named

Result = Mapping[str, Any]
PLACE = ("Center R, A, S (mm)", "Size (mm)")
_CHART_SIZE = (520, 120)  # As in the template.


def findings_blocks(folder: Path, result: Result) -> list[Block]:
    review, notes = _review(folder)
    return [
        *section("Findings", [*notes, *_findings(result, review)]),
        *section("Areas" if result.get("areas_mm2") else "Volumes", _volumes(result)),
        *picture(folder, "preview.png", "The findings in the images, before any review"),
        *section("The search", _searches(result["findings"])),
    ]


def _review(folder: Path) -> tuple[Review | None, list[Block]]:
    try:
        review = read_review(folder)
    except InputError:
        return None, [Text(f"{REVIEW_FILE} cannot be read, so no review is shown.", "warning")]
    if review is None and (folder / REVIEW_FILE).exists():
        return None, [Text("The review in this folder is of an earlier run, and is not shown.", "warning")]
    return review, []


def _findings(result: Result, review: Review | None) -> Iterator[Block]:
    verdicts, rows = {one.number: one for one in review.findings} if review else {}, []
    for number, one in enumerate(result["findings"], 1):
        decision = verdicts[number].decision if number in verdicts else "unreviewed"
        rows.append([number, _name(one), f"{one['confidence']:.2f}", *place(one), decision])
    if rows:
        yield TableBlock(("No.", "Finding", "Confidence", *PLACE, "Decision"), rows)
    elif result.get("lesions"):
        yield Text("No search was made: the user marked what to outline.")
    else:
        yield Text("No finding.", "lead")
    if dismissed := result.get("dismissed"):
        yield Text("Dismissed, since nothing was outlined there", "h3")
        cells = [[one["side"], f"{one['confidence']:.2f}", *place(one)] for one in dismissed]
        yield TableBlock(("Side", "Confidence", *PLACE), cells)
    if review:
        yield from _decisions(review)


def _name(finding: Result) -> str:
    return finding_name(finding["label"], finding["side"]) if "side" in finding else str(finding["label"])


def _decisions(review: Review) -> Iterator[Block]:
    rows = [
        [f"Finding {one.number}" + ", corrected box" * bool(one.box), one.decision, *_box(one.box), one.note]
        for one in review.findings
        if one.box or one.note
    ]
    origins = {"started": "Added, searched from the reviewer's start"}
    rows += [
        [origins.get(one.origin, "Added, drawn"), one.decision, *_box(one.box), one.note]
        for one in review.added
    ]
    yield Text("Review", "h3")
    if rows:
        yield TableBlock(("Box", "Decision", *PLACE, "Note"), rows)
    if review.note:
        yield Text(review.note)
    yield Text("The pictures, and any volumes, are the run's own. The review does not change them.", "note")


def _volumes(result: Result) -> Iterator[Block]:
    unit, total = (
        ("mm²", result["areas_mm2"]) if result.get("areas_mm2") else ("mL", result.get("volumes_ml"))
    )
    if not total:
        return
    lesions = [] if "asymmetry" in result else result.get("lesions", [])
    rows = [(f"{number}, {one['side']}", one["volumes_ml"]) for number, one in enumerate(lesions, 1)]
    rows += [("In all" if rows else "Outlined", total)] * (len(rows) != 1)
    yield TableBlock(
        ["Lesion" if lesions else "", *(f"{_title(part)} ({unit})" for part in total)],
        [[name, *(_size(sizes.get(part), unit) for part in total)] for name, sizes in rows],
    )
    if result.get("asymmetry") is not None:
        yield Text(f"Asymmetry: {result['asymmetry']:+.1%} (right minus left, over their mean).")
    if steps := result.get("refinement"):
        cells = [
            [one["name"], one["changed_voxels"], *(_size(ml, "mL") for ml in one["volumes_ml"].values())]
            for one in steps
        ]
        heading = ["Stage", "Changed voxels", *(f"{_title(part)} (mL)" for part in steps[-1]["volumes_ml"])]
        yield Group([TableBlock(heading, cells)], "Stages of the outline")


def _searches(findings: Sequence[Result]) -> Iterator[Block]:
    for number, one in enumerate(findings, 1):
        steps = one["trajectory"]
        rows = [
            [index, *place(step), step["action"], f"{max(step['q_values']):.2f}" if step["q_values"] else ""]
            for index, step in enumerate(steps, 1)
        ]
        yield Text(f"Finding {number}", "h3")
        table = TableBlock(("Step", *PLACE, "Action", "Highest Q-value"), rows)
        yield from (_chart(steps), Group([table], "Every step")) if len(steps) > 1 else (table,)


def _chart(steps: Sequence[Result]) -> Chart:
    series = {
        "Longest side of the box": [max(step["size_mm"]) for step in steps],
        "Distance from the last center": [
            math.dist(one["center_ras_mm"], steps[-1]["center_ras_mm"]) for one in steps
        ],
    }
    top, last = 10 * math.ceil(max(1, *map(max, series.values())) / 10), len(steps) - 1
    width, height = _CHART_SIZE
    lines = {
        name: " ".join(f"{width * n / last:.1f},{height * (1 - mm / top):.1f}" for n, mm in enumerate(values))
        for name, values in series.items()
    }
    return Chart(lines, top, len(steps))


def place(box: Result) -> list[str]:
    center, size = ([str(round(float(mm))) for mm in box[key]] for key in ("center_ras_mm", "size_mm"))
    return [", ".join(center), " x ".join(size)]


def _title(part: str) -> str:
    return label(part_named(part).title)


def _box(box: Box | None) -> list[str]:
    return place(vars(box)) if box else ["", ""]


def _size(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:.{2 if unit == 'mL' else 0}f}"
