"""The page of one study, from its `result.json`."""

import csv
from collections.abc import Iterator
from pathlib import Path

from brainrl.report import page_blocks as parts
from brainrl.report.page_blocks import Block, Group, Page, TableBlock, Text, label, section
from brainrl.report.page_findings import PLACE, Result, findings_blocks, place
from brainrl.storage.kinds import WITH_FINDINGS

_SHAP_ROWS = 10
# Nothing else of `inputs` is shown, since they are file names.
_OWN_MASK = "segmented by BrainRL"


def study_page(folder: Path, result: Result) -> Page:
    blocks = parts.warnings(result.get("warnings", ()))
    if result["kind"] in WITH_FINDINGS:
        blocks += findings_blocks(folder, result)
    elif result["kind"] != "radiomics":
        blocks += section("Estimate", _prediction(folder, result))
    else:
        blocks += section("Features", _features(folder, result))
    blocks += section("Inputs and preprocessing", _provenance(result))
    return Page(_kind(result), result.get("scope", ""), [*blocks, *parts.model_cards(result)])


def _kind(result: Result) -> str:
    if (kind := result["kind"]) not in WITH_FINDINGS:
        return "Radiomics" if kind == "radiomics" else f"{label(kind)} estimate"
    job, _, target = kind.partition("_")
    return f"{label(target or 'tumor')} {'outlines' if job == 'segment' else 'search'}"


def _prediction(folder: Path, result: Result) -> Iterator[Block]:
    if result["prediction"] is None:
        yield Text(f"No estimate: {result['reason']}.", "lead")
        yield from (
            parts.picture(folder, "preview.png", "What the classifier read") if "crops" in result else ()
        )
        return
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
    yield TableBlock(["Class", *shown], rows)
    yield Text(result.get("accuracy", ""))
    if "shap" in result:
        yield from parts.picture(folder, "shap.png", "What each feature adds to the estimate (SHAP)")
        cells = [
            [one["name"], "missing" if one["value"] is None else f"{one['value']:.4g}", f"{one['shap']:+.3f}"]
            for one in result["shap"]["features"][:_SHAP_ROWS]
        ]
        yield Group([TableBlock(("Feature", "Value", "SHAP"), cells)], "The features that weigh most")
    else:
        yield from parts.picture(folder, "preview.png", "What the classifier read, with its Grad-CAM")
        yield TableBlock(("Crop", *PLACE), [[one["label"], *place(one)] for one in result.get("crops", ())])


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
        yield Group([TableBlock(["Feature", *map(label, regions)], rows)], sequence)


def _provenance(result: Result) -> Iterator[Block]:
    inputs = result.get("inputs", {})
    facts = {
        "Images": ", ".join(role.replace("_", " ") for role in inputs if role not in ("age", "mask")),
        "Reference image": result.get("reference"),
        "Mask": inputs.get("mask") and (inputs["mask"] if inputs["mask"] == _OWN_MASK else "given"),
        "Age": inputs.get("age") is not None and f"{inputs['age']:g} years",
        "Preprocessing": "\n".join(result.get("preprocessing", ())),
    }
    if rows := [(name, value) for name, value in facts.items() if value]:
        yield TableBlock((), rows)
