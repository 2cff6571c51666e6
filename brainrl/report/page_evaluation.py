"""The page of an evaluation, a comparison or a trained model, from its `metrics.json`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from brainrl.report import bilateral_tables as hippocampus_tables
from brainrl.report import classifier_tables, figures
from brainrl.report import page_blocks as parts
from brainrl.report.page_blocks import Block, Group, Link, Page, TableBlock, Text, label, section

_PLOTS = {
    "froc": "Recall against false findings (FROC)",
    "roc": "ROC curves",
    "precision_recall": "Precision against recall",
    "calibration": "Calibration",
    "confusion": "Confusion matrix",
    "curves": "Learning curves",
    "convergence": "Feature selection",
}
_CARD_FIELDS = ("name", "task", "scope", "data", "terms", "command")
_SHOWN_ELSEWHERE = (
    "format",
    "scope",
    "model",
    "models",
    "warnings",
    "gallery",
    "cases",
    "curves",
    "features",
)


def evaluation_page(folder: Path, stored: dict[str, Any]) -> Page:
    """A trained model's figures lie under `validation`."""
    metrics = {**stored, **stored.get("validation", {})}
    metrics.pop("validation", None)
    kind, tables, plots = _headline(folder, metrics)
    plots += ["curves"] * ("curves" in metrics) + ["convergence"] * ("selection" in metrics)
    scope = metrics.get("scope", "")
    main = [block for block in parts.from_markdown(tables) if block != Text(scope)]
    rest = {key: value for key, value in metrics.items() if key not in _SHOWN_ELSEWHERE}
    main.append(Group([TableBlock((), list(parts.flattened(rest)))], "Every figure, and the protocols"))
    if isinstance(cases := metrics.get("cases"), dict):
        main.append(Group([_by_case(cases)], "Each case"))
    pictures = [one for name in plots for one in parts.picture(folder, f"{name}.png", _PLOTS[name])]
    blocks = [
        *parts.warnings(metrics.get("warnings", ())),
        *section("Figures on the validation cases" if "validation" in stored else "Figures", main),
        *section("Plots", [Group(pictures)] if len(pictures) > 1 else pictures),
        *section("Failure gallery", _gallery(folder, metrics["gallery"]) if "gallery" in metrics else ()),
        *(parts.model_cards(metrics) or _own_card(folder)),
    ]
    return Page(kind, scope, blocks)


def _headline(folder: Path, metrics: dict[str, Any]) -> tuple[str, str, list[str]]:
    """The kind of evaluation, the tables that its command prints, and its plots."""
    curves = [name for name in ("froc", "calibration") if "picture" in metrics.get(name, {})]
    if "variants" in metrics:
        # Its tables come from the file, since the module that makes them loads matplotlib.
        text = (folder / "report.md").read_text(encoding="utf-8") if (folder / "report.md").exists() else ""
        return f"{label(metrics['task'])} comparison", text, ["curves"] * ("cpu_minutes" in metrics)
    if "baselines" in metrics:
        plots = ["roc", "precision_recall", "calibration", "confusion"]
        return f"{label(metrics['task'])} evaluation", classifier_tables.report_text(metrics), plots
    if "stages" in metrics:
        from brainrl.report.segmentation_tables import segmentation_tables  # Loads SciPy.

        return "Segmentation evaluation", segmentation_tables(metrics), curves
    if "methods" in metrics:
        return "Hippocampus evaluation", hippocampus_tables.headline_table(metrics), curves
    return "Tumor evaluation", figures.headline_table(metrics), curves


def _own_card(folder: Path) -> list[Block]:
    if not (folder / "model.json").is_file():
        return []
    card = json.loads((folder / "model.json").read_bytes())
    return parts.model_cards({"model": {key: card[key] for key in _CARD_FIELDS}})


def _by_case(cases: Mapping[str, Any]) -> TableBlock:
    rows = {case: dict(parts.flattened(_keyed(values))) for case, values in cases.items()}
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    return TableBlock(["Case", *names], [[case, *map(row.get, names)] for case, row in rows.items()])


def _keyed(values: Any) -> Mapping[str, Any]:
    """A case's lists may be of any length."""
    if not isinstance(values, dict):
        return {"value": values}
    return {
        key: _keyed(one)
        if isinstance(one, dict)
        else ", ".join(map(str, one))
        if isinstance(one, list)
        else one
        for key, one in values.items()
    }


def _gallery(folder: Path, gallery: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(gallery["protocol"])
    yield Text(
        "A scene lies beside this page. Open it in 3D Slicer, or drag it onto Slicer's window.", "note"
    )
    for kind, about in gallery["kinds"].items():
        yield Text(f"{about['title']}: {about['in_scans']} in scans, {about['on_slices']} on slices", "h3")
        pictures: list[Block] = []
        for entry in (entry for entry in gallery["entries"] if entry["kind"] == kind):
            scene = Path(entry["scene"]).name
            link = Link("Scene for Slicer", (scene,)) if (folder / scene).is_file() else None
            center = ", ".join(str(round(mm)) for mm in entry["center_ras_mm"])
            pictures += parts.picture(
                folder, entry["picture"], f"{entry['case']}, at RAS ({center}) mm", link
            )
        yield Group(pictures)
