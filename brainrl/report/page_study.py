"""The page of one study."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.classify.results import OWN_MASK, ClassEstimate, Prediction
from brainrl.measure.results import Radiomics
from brainrl.report import blocks as parts
from brainrl.report.blocks import Block, Page, TableBlock, Text, grid, label, picture, section
from brainrl.report.page_findings import PLACE, findings_blocks, place
from brainrl.results import Localization, Result
from brainrl.segment.results import Segmentation
from brainrl.storage.files import FEATURES_FILE

_SHAP_ROWS = 10


def study_page(folder: Path, result: Result) -> Page:
    title = label(result.kind)
    match result:
        case Localization():
            title = f"{label(result.target)} {'outlines' if isinstance(result, Segmentation) else 'search'}"
            main = findings_blocks(folder, result)
        case ClassEstimate():
            title, main = f"{title} estimate", section("Estimate", _estimate(folder, result))
        case Radiomics():
            main = section("Features", _features(folder, result))
        case _:
            main = section("Figures", [TableBlock((), [*parts.flattened(result.summary_row)])])
    main += section("Inputs and preprocessing", _provenance(result))
    blocks = [*parts.warnings(result.warnings), *main, *parts.model_cards(result.models)]
    return Page(title, result.scope, blocks)


def _estimate(folder: Path, result: ClassEstimate) -> Iterator[Block]:
    if result.prediction is None:
        yield Text(f"No estimate: {result.reason}.", "lead")
        if isinstance(result, DementiaPrediction):
            yield from picture(folder, "preview.png", "What the classifier read")
        return
    columns = {
        "Probability, classes equally likely": result.probabilities,
        "Classes as common as in training": isinstance(result, Prediction) and result.cohort_probabilities,
        "From age alone": result.age_only,
    }
    shown, names = {title: shares for title, shares in columns.items() if shares}, result.class_names
    rows = [[names[key], *(f"{one[key]:.2f}" for one in shown.values())] for key in result.probabilities]
    yield Text(label(names[result.prediction]), "lead")
    yield TableBlock(["Class", *shown], rows)
    yield Text(result.accuracy)
    if isinstance(result, Prediction):
        why = result.explanation
        rows = [
            [name, "missing" if math.isnan(value) else f"{value:.4g}", f"{shap:+.3f}"]
            for name, value, shap in zip(why.features, why.feature_values, why.shap_values, strict=True)
        ]
        yield from picture(folder, "shap.png", "What each feature adds to the estimate (SHAP)")
        yield TableBlock(("Feature", "Value", "SHAP"), rows[:_SHAP_ROWS], "The features that weigh most")
    elif isinstance(result, DementiaPrediction):
        yield from picture(folder, "preview.png", "What the classifier read, with its Grad-CAM")
        yield TableBlock(("Crop", *PLACE), [[name, *place(box)] for name, box in result.crops.items()])


def _features(folder: Path, result: Radiomics) -> Iterator[Block]:
    """A table for each sequence, with a column for each region."""
    yield Text(f"{result.features} features of {', '.join(result.sequences)}. An absent region has none.")
    if not (folder / FEATURES_FILE).is_file():
        return
    with (folder / FEATURES_FILE).open(encoding="utf-8", newline="") as file:
        row = next(csv.DictReader(file), {})
    for sequence in result.sequences:
        values: dict[str, dict[str, str]] = {}
        for heading in (heading for heading in row if heading.startswith(f"{sequence}_")):
            _, region, feature = heading.split("_", 2)
            values.setdefault(feature, {})[region] = row[heading] and f"{float(row[heading]):.5g}"
        regions = {region: label(region) for cells in values.values() for region in cells}
        yield grid("Feature", regions, values, sequence)


def _provenance(result: Result) -> Iterator[Block]:
    inputs = getattr(result, "inputs", {})
    facts = {
        "Images": ", ".join(role.replace("_", " ") for role in inputs if role not in ("age", "mask")),
        "Reference image": getattr(result, "reference", None),
        "Mask": inputs.get("mask") and (inputs["mask"] if inputs["mask"] == OWN_MASK else "given"),
        "Age": inputs.get("age") is not None and f"{inputs['age']:g} years",
        "Preprocessing": "\n".join(getattr(result, "preprocessing", ())),
    }
    if rows := [(name, value) for name, value in facts.items() if value]:
        yield TableBlock((), rows)
