"""The page of one study, from its `result.json`."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.report import page_blocks as parts
from brainrl.report.page_blocks import Block, Chart, Group, Page, Table, Text, label, section
from brainrl.report.privacy import role_text, without_paths
from brainrl.reviews import REVIEW_FILE, Review, read_review

Result = Mapping[str, Any]
_PLACE = ("Center R, A, S (mm)", "Size (mm)")
_CHART_SIZE = (520, 120)  # As in the template.
_SHAP_ROWS = 10
# What stands in `inputs` where there is no file name. Nothing else of them is shown.
_NO_FILE = ("in memory", "segmented by BrainRL")


def is_study(result: Result) -> bool:
    return bool({"findings", "prediction", "features"} & set(result))


def study_page(folder: Path, result: Result) -> Page:
    inputs = {role: one for role, one in result.get("inputs", {}).items() if isinstance(one, str)}
    names = {name: role_text(role) for role, name in inputs.items() if name not in _NO_FILE}
    blocks = parts.warnings(result.get("warnings", ()), names)
    if "findings" in result:
        review, notes = _review(folder)
        blocks += section("Findings", [*notes, *_findings(result, review)])
        blocks += section("Volumes" if not result.get("areas_mm2") else "Areas", _volumes(result))
        blocks += parts.picture(folder, "preview.png", "The findings in the images, before any review")
        blocks += section("The search", _searches(result["findings"]))
    elif "prediction" in result:
        blocks += section("Estimate", _prediction(folder, result))
    else:
        blocks += section("Features", _features(folder, result))
    blocks += section("Inputs and preprocessing", _provenance(result, names))
    return Page(_kind(result), result.get("scope", ""), [*blocks, *parts.model_cards(result)])


def _kind(result: Result) -> str:
    if "findings" not in result:
        return "Radiomics" if "features" in result else f"{label(result['task'])} estimate"
    is_hippocampus = any(card.get("task") == "hippocampus" for card in result.get("models", {}).values())
    return (
        f"{'Hippocampus' if is_hippocampus else 'Tumor'} {'outlines' if 'segments' in result else 'search'}"
    )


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
        name = f"lesion, {one['side']}" if one["label"] == "lesion" and "side" in one else one["label"]
        decision = verdicts[number].decision if number in verdicts else "unreviewed"
        rows.append([number, name, f"{one['confidence']:.2f}", *_place(one), decision])
    if rows:
        yield Table(("No.", "Finding", "Confidence", *_PLACE, "Decision"), rows)
    elif result.get("lesions"):
        yield Text("No search was made: the user marked what to outline.")
    else:
        yield Text("No finding.", "lead")
    if review:
        yield from _decisions(review)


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
        yield Table(("Box", "Decision", *_PLACE, "Note"), rows)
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
    yield Table(
        ["Lesion" if lesions else "", *(f"{label(part)} ({unit})" for part in total)],
        [[name, *(_size(sizes.get(part), unit) for part in total)] for name, sizes in rows],
    )
    if result.get("asymmetry") is not None:
        yield Text(f"Asymmetry: {result['asymmetry']:+.1%} (right minus left, over their mean).")
    if steps := result.get("refinement"):
        cells = [
            [one["name"], one["changed_voxels"], *(_size(ml, "mL") for ml in one["volumes_ml"].values())]
            for one in steps
        ]
        heading = ["Stage", "Changed voxels", *(f"{label(part)} (mL)" for part in steps[-1]["volumes_ml"])]
        yield Group([Table(heading, cells)], "Stages of the outline")


def _searches(findings: Sequence[Result]) -> Iterator[Block]:
    for number, one in enumerate(findings, 1):
        steps = one["trajectory"]
        rows = [
            [index, *_place(step), step["action"], f"{max(step['q_values']):.2f}" if step["q_values"] else ""]
            for index, step in enumerate(steps, 1)
        ]
        yield Text(f"Finding {number}", "h3")
        table = Table(("Step", *_PLACE, "Action", "Highest Q-value"), rows)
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


def _prediction(folder: Path, result: Result) -> Iterator[Block]:
    names = result.get("class_names", {})
    columns = {
        "Probability, classes equally likely": result["probabilities"],
        "Classes as common as in training": result.get("cohort_probabilities"),
        "From age alone": result.get("age_only"),
    }
    shown = {title: shares for title, shares in columns.items() if shares}
    yield Text(label(names.get(result["prediction"], result["prediction"])), "lead")
    rows = [
        [names.get(key, key), *(f"{one[key]:.2f}" for one in shown.values())]
        for key in result["probabilities"]
    ]
    yield Table(["Class", *shown], rows)
    yield Text(result.get("accuracy", ""))
    if "shap" in result:
        yield from parts.picture(folder, "shap.png", "What each feature adds to the estimate (SHAP)")
        cells = [
            [one["name"], "missing" if one["value"] is None else f"{one['value']:.4g}", f"{one['shap']:+.3f}"]
            for one in result["shap"]["features"][:_SHAP_ROWS]
        ]
        yield Group([Table(("Feature", "Value", "SHAP"), cells)], "The features that weigh most")
    else:
        yield from parts.picture(folder, "preview.png", "What the classifier read, with its Grad-CAM")
        yield Table(("Crop", *_PLACE), [[one["label"], *_place(one)] for one in result.get("crops", ())])


def _features(folder: Path, result: Result) -> Iterator[Block]:
    """A table for each sequence, with a column for each region."""
    yield Text(
        f"{result['features']} features of {', '.join(result['sequences'])}. An absent region has none."
    )
    if not (folder / "features.csv").is_file():
        return
    with (folder / "features.csv").open(encoding="utf-8", newline="") as file:
        row = next(csv.DictReader(file), {})
    for sequence in result["sequences"]:
        values: dict[str, dict[str, str]] = {}
        for heading in (heading for heading in row if heading.startswith(f"{sequence}_")):
            _, region, feature = heading.split("_", 2)
            values.setdefault(feature, {})[region] = row[heading] and f"{float(row[heading]):.5g}"
        regions = list(dict.fromkeys(region for cells in values.values() for region in cells))
        rows = [[feature, *map(cells.get, regions)] for feature, cells in values.items()]
        yield Group([Table(["Feature", *map(label, regions)], rows)], sequence)


def _provenance(result: Result, names: Mapping[str, str]) -> Iterator[Block]:
    inputs = result.get("inputs", {})
    facts = {
        "Images": ", ".join(role.replace("_", " ") for role in inputs if role not in ("age", "mask")),
        "Reference image": result.get("reference"),
        "Mask": inputs.get("mask") and (inputs["mask"] if inputs["mask"] == _NO_FILE[1] else "given"),
        "Age": inputs.get("age") is not None and f"{inputs['age']:g} years",
        "Preprocessing": "\n".join(without_paths(step, names) for step in result.get("preprocessing", ())),
    }
    if rows := [(name, value) for name, value in facts.items() if value]:
        yield Table((), rows)


def _place(box: Result) -> list[str]:
    center, size = ([str(round(float(mm))) for mm in box[key]] for key in ("center_ras_mm", "size_mm"))
    return [", ".join(center), " x ".join(size)]


def _box(box: Box | None) -> list[str]:
    return _place(vars(box)) if box else ["", ""]


def _size(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:.{2 if unit == 'mL' else 0}f}"
