"""The Result tab: probabilities, and the SHAP waterfall and features or the dementia slice."""

import itertools
from typing import Any

from slicer.i18n import tr as _

from BrainRLClassifierLib.logic import DEMENTIA
from BrainRLCommon.bars import OPPOSED, PLAIN, STRONG, Bar, barChart
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget, askReportFolder, fillTable, openPage, showWarnings

_WATERFALL_FEATURES = 8
_SMALLEST_BAR = 0.005
"""A smaller change would read as 0.00."""


class ResultSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Result"))
        self.onClick(self.ui.measureButton, self.logic.measure)
        self.onClick(self.ui.sliceButton, self.logic.showSlice)
        self.on(self.ui.gradcamCheck, "clicked(bool)", self.logic.showSlice)
        self.onClick(self.ui.estimateReportButton, self._report)

    def _report(self) -> None:
        if folder := askReportFolder(self.panel):
            self.logic.writeReport(folder).then(openPage)

    def refresh(self) -> None:
        ui, estimate, dementia = self.ui, self.logic.estimate, self.logic.task == DEMENTIA
        ui.estimateBox.visible = estimate is not None
        ui.shapBox.visible = ui.measureButton.visible = not dementia
        ui.sliceBox.visible = dementia
        ui.gradcamCheck.checked = self.logic.gradcamVisible
        if estimate is None:
            return
        record = estimate.record
        showWarnings(ui.warningsLabel, record["warnings"])
        ui.probabilitiesLabel.visible = ui.accuracyLabel.visible = record["prediction"] is not None
        if record["prediction"] is None:
            ui.headlineLabel.text = _("No estimate: {reason}.").format(reason=record["reason"])
            ui.ageBox.visible = ui.shapBox.visible = ui.sliceBox.visible = False
            return
        record = _withDementiaNames(record) if dementia else record
        ui.headlineLabel.text = _("Most likely: {name}").format(name=record["prediction_name"])
        ui.probabilitiesLabel.text = _probabilities(record, "probabilities")
        ui.ageBox.visible = bool(record.get("age_only"))
        ui.ageOnlyLabel.text = _probabilities(record, "age_only") if record.get("age_only") else ""
        basis = [
            node.GetName() for node in (estimate.volumes.values() if dementia else [estimate.mask]) if node
        ]
        if record["inputs"]["age"] is not None:
            basis.append(_("age {age:g}").format(age=record["inputs"]["age"]))
        ui.accuracyLabel.text = "\n".join(
            [
                _("From: {inputs}. Classes are taken as equally common.").format(inputs=", ".join(basis)),
                record["accuracy"],
            ]
        )
        if not dementia:
            ui.waterfallLabel.text = barChart(waterfall(record))
            fillTable(ui.featuresTable, [_featureCells(one) for one in record["shap"]["features"]])


def _withDementiaNames(record: dict[str, Any]) -> dict[str, Any]:
    names = {"control": _("control"), "dementia": _("dementia")}
    return {**record, "class_names": names, "prediction_name": names[record["prediction"]]}


def waterfall(record: dict[str, Any]) -> list[Bar]:
    """From the median training patient's probability to this patient's, one feature at a time."""
    shap = record["shap"]
    changes = [(_shortName(one["name"]), one["shap"]) for one in shap["features"]]
    count = min(sum(abs(change) >= _SMALLEST_BAR for name, change in changes), _WATERFALL_FEATURES)
    if rest := changes[count:]:
        others = _("{count} others").format(count=len(rest))
        changes[count:] = [(others, sum(change for name, change in rest))]
    levels = list(itertools.accumulate((change for name, change in changes), initial=shap["base_value"]))
    steps = [
        Bar(name, level, level + change, f"{change:+.2f}", STRONG if change > 0 else OPPOSED)
        for (name, change), level in zip(changes, levels, strict=False)
        if abs(change) >= _SMALLEST_BAR
    ]
    first, last = levels[0], levels[-1]
    return [
        Bar(_("Typical patient"), first, first, f"{first:.2f}"),
        *steps,
        Bar(record["prediction_name"], last, last, f"{last:.2f}"),
    ]


def _probabilities(record: dict[str, Any], key: str) -> str:
    highest = max(record[key].values())
    bars = [
        Bar(record["class_names"][name], 0, value, f"{value:.0%}", STRONG if value == highest else PLAIN)
        for name, value in record[key].items()
    ]
    return barChart(bars, span=(0, 1))


def _featureCells(feature: dict[str, Any]) -> list[str]:
    value = _("missing") if feature["value"] is None else f"{feature['value']:.4g}"
    return [_shortName(feature["name"]), value, f"{feature['shap']:+.3f}"]


def _shortName(name: str) -> str:
    return name.replace("original_", "").replace("_", " ")
