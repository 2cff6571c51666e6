"""An evaluation, a comparison or a trained model, from its `metrics.json`: its page, and what is printed."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from brainrl.classify.results import CLASSES
from brainrl.report import blocks as parts
from brainrl.report import classifier_tables, figures
from brainrl.report.blocks import Block, Link, Page, TableBlock, Text, flattened, label, picture, section
from brainrl.report.comparison import comparison_blocks
from brainrl.storage.files import CARD_FILE
from brainrl.targets import all_targets
from brainrl.targets.tumor import TUMOR

_PLOTS = {
    "froc": "Recall against false findings (FROC)",
    "roc": "ROC curves",
    "precision_recall": "Precision against recall",
    "calibration": "Calibration",
    "confusion": "Confusion matrix",
    "curves": "Learning curves",
    "convergence": "Feature selection",
}
_SCENES = "A scene lies beside this page. Open it in 3D Slicer, or drag it onto Slicer's window."
_CARD_FIELDS = ("name", "task", "scope", "data", "terms", "command")
_SHOWN_ELSEWHERE = ("scope", "model", "models", "warnings", "gallery", "cases", "curves", "features")


def headline_lines(task: str, stored: dict[str, Any]) -> list[str]:
    """What the commands that train and evaluate print."""
    metrics = _merged(stored)
    if task in all_targets() or task == TUMOR.refiner:
        return [parts.as_text(_headline(metrics, task)[1]) + "\n" * (task == TUMOR.refiner), metrics["scope"]]
    warnings = ("Warning: " * (task in CLASSES) + one for one in metrics["warnings"])
    return [classifier_tables.headline_text(metrics), *warnings, metrics["scope"]]


def evaluation_page(folder: Path, stored: dict[str, Any]) -> Page:
    metrics = _merged(stored)
    card = metrics.get("model") or _own_card(folder)
    kind, tables, plots = _headline(metrics, metrics.get("task") or card.get("task", TUMOR.name))
    plots += ["curves"] * ("curves" in metrics) + ["convergence"] * ("selection" in metrics)
    rest = {key: value for key, value in metrics.items() if key not in ("format", *_SHOWN_ELSEWHERE)}
    main = [*tables, TableBlock((), [*flattened(rest)], "Every figure, and the protocols")]
    if isinstance(cases := metrics.get("cases"), dict):
        keyed = {n: _joined(one) if isinstance(one, dict) else {"value": one} for n, one in cases.items()}
        rows = {case: dict(flattened(values)) for case, values in keyed.items()}
        main.append(parts.grid("Case", {key: key for row in rows.values() for key in row}, rows, "Each case"))
    pictures = [one for name in plots for one in picture(folder, f"{name}.png", _PLOTS[name])]
    blocks = [
        *parts.warnings(metrics.get("warnings", ())),
        *section("Figures on the validation cases" if "validation" in stored else "Figures", main),
        *section("Plots", [pictures] if len(pictures) > 1 else pictures),
        *section("Failure gallery", _gallery(folder, metrics["gallery"]) if "gallery" in metrics else ()),
        *parts.model_cards(metrics.get("models") or ({"model": card} if card else {})),
    ]
    return Page(kind, metrics.get("scope", ""), blocks)


def _merged(stored: dict[str, Any]) -> dict[str, Any]:
    """A trained agent's figures lie under `validation`."""
    return {key: one for key, one in (stored | stored.get("validation", {})).items() if key != "validation"}


def _headline(metrics: dict[str, Any], task: str) -> tuple[str, Iterable[Text | TableBlock], list[str]]:
    """The title, main tables and plots. Metrics state no kind, so this is the one place that tells it."""
    title = f"{label(task)} evaluation"
    if "variants" in metrics:
        plots = ["curves"] * ("cpu_minutes" in metrics)
        return f"{label(task)} comparison", comparison_blocks(metrics), plots
    if "baselines" in metrics:
        return title, classifier_tables.classifier_blocks(metrics), [*classifier_tables.PLOTS]
    plots = [name for name in ("froc", "calibration") if "picture" in metrics.get(name, {})]
    if "stages" in metrics:
        return "Segmentation evaluation", figures.outline_tables(metrics), plots
    if "methods" in metrics:
        return title, [figures.bilateral_table(metrics, task)], plots
    return title, figures.lesion_tables(metrics), plots


def _own_card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD_FILE).is_file():
        return {}
    card = json.loads((folder / CARD_FILE).read_bytes())
    return {key: card[key] for key in _CARD_FIELDS}


def _joined(values: Any) -> Any:
    """A case's lists may be of any length, so they are joined here."""
    if isinstance(values, dict):
        return {key: _joined(one) for key, one in values.items()}
    return ", ".join(map(str, values)) if isinstance(values, list) else values


def _gallery(folder: Path, gallery: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(gallery["protocol"])
    yield Text(_SCENES, "note")
    for kind, about in gallery["kinds"].items():
        yield Text(f"{about['title']}: {about['in_scans']} in scans, {about['on_slices']} on slices", "h3")
        pictures = []
        for entry in (entry for entry in gallery["entries"] if entry["kind"] == kind):
            scene = Path(entry["scene"]).name
            link = Link("Scene for Slicer", (scene,)) if (folder / scene).is_file() else None
            center = ", ".join(str(round(mm)) for mm in entry["center_ras_mm"])
            pictures += picture(folder, entry["picture"], f"{entry['case']}, at RAS ({center}) mm", link)
        yield pictures
