"""The Result tab: probabilities, the SHAP waterfall and the features."""

import itertools
from typing import Any

from slicer.i18n import tr as _

from BrainRLCommon.bars import OPPOSED, PLAIN, STRONG, Bar, barChart
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section, Widget, fillTable, showText

_WATERFALL_FEATURES = 8


class ResultSection(Section):
    def __init__(self, panel: Panel, slot: Widget) -> None:
        super().__init__(panel, slot, panel.uiPath("Result"))
        self.onClick(self.ui.measureButton, self.logic.measure)

    def refresh(self) -> None:
        ui, estimate = self.ui, self.logic.estimate
        ui.estimateBox.visible = estimate is not None
        if estimate is None:
            return
        record = estimate.record
        ui.headlineLabel.text = _("Most likely: {name}").format(name=record["prediction_name"])
        showText(ui.warningsLabel, record["warnings"])
        ui.probabilitiesLabel.text = _probabilities(record, "probabilities")
        ui.ageBox.visible = record["age_only"] is not None
        ui.ageOnlyLabel.text = _probabilities(record, "age_only") if record["age_only"] else ""
        basis = [estimate.mask.GetName()] if estimate.mask else []
        if record["inputs"]["age"] is not None:
            basis.append(_("age {age:g}").format(age=record["inputs"]["age"]))
        ui.accuracyLabel.text = "\n".join(
            [
                _("From: {inputs}. Classes are taken as equally common.").format(inputs=", ".join(basis)),
                record["accuracy"],
            ]
        )
        ui.waterfallLabel.text = barChart(waterfall(record))
        fillTable(ui.featuresTable, [_featureCells(one) for one in record["shap"]["features"]])


def waterfall(record: dict[str, Any]) -> list[Bar]:
    """From the median training patient's probability to this patient's, one feature at a time."""
    shap = record["shap"]
    changes = [(_shortName(one["name"]), one["shap"]) for one in shap["features"]]
    if rest := changes[_WATERFALL_FEATURES:]:
        others = _("{count} others").format(count=len(rest))
        changes[_WATERFALL_FEATURES:] = [(others, sum(change for name, change in rest))]
    levels = list(itertools.accumulate((change for name, change in changes), initial=shap["base_value"]))
    steps = [
        Bar(name, level, level + change, f"{change:+.2f}", STRONG if change > 0 else OPPOSED)
        for (name, change), level in zip(changes, levels, strict=False)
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
