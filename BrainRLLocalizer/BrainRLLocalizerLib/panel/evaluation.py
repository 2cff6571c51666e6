"""The Evaluate tab."""

from typing import Any

from slicer.i18n import tr as _

from brainrl.scene.nodes import Node
from brainrl.targets.target import Target
from BrainRLCommon.section import Section
from BrainRLCommon.widgets import Widget, fillTable, showText
from BrainRLLocalizerLib.panel.review import sideText


class EvaluationSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.onNode(ui.referenceSelector, logic.setReference)
        self.on(ui.referenceBoxes, "checkedNodesChanged()", lambda: logic.setReference(self._checkedBoxes()))
        self.panel.selectors.append(ui.referenceBoxes)
        self.onClick(ui.scoreButton, logic.score)
        self.onRow(ui.outcomesTable, lambda row: logic.goToOutcome(logic.scores.outcomes[row]))

    def refresh(self) -> None:
        ui, reference, scores = self.ui, self.logic.reference, self.logic.scores
        boxes = [node for node in reference if node.IsA("vtkMRMLMarkupsROINode")]
        ui.referenceSelector.setCurrentNode(reference[0] if reference and not boxes else None)
        for node in set(self._checkedBoxes()) - set(boxes):
            ui.referenceBoxes.uncheck(node)
        for node in set(boxes) - set(self._checkedBoxes()):
            ui.referenceBoxes.check(node)
        ui.referenceSelector.enabled = ui.referenceBoxes.enabled = self.logic.run is not None
        target = self.logic.target
        fillTable(ui.outcomesTable, [_outcomeCells(one, target) for one in scores.outcomes] if scores else [])
        kind = _("Method") if target.bilateral else _("Protocol")
        ui.metricsTable.setHorizontalHeaderLabels([kind, _("Metric"), _("Value")])
        ui.protocolNote.text = _protocolNote(target)
        fillTable(ui.metricsTable, [_metricCells(one) for one in scores.metrics] if scores else [])
        note = _("Scored from confidence {threshold:.2f} up.")
        showText(ui.thresholdNote, [note.format(threshold=scores.min_confidence)] if scores else [])

    def _checkedBoxes(self) -> list[Node]:
        return list(self.ui.referenceBoxes.checkedNodes())


def _protocolNote(target: Target) -> str:
    if not target.bilateral:
        return _(
            "Autonomous: the agents see the images only. Oracle-conditioned: your reference picks the "
            "slices, so it measures fitting, not detection."
        )
    return _(
        "No agent: the evidence network alone. Mean box: the training cases' average, which ignores the "
        "image. Dice is of the model's own outline, without your edits."
    )


def _outcomeCells(outcome: dict[str, Any], target: Target) -> list[str]:
    kinds = {
        "finding": _("Finding {number}"),
        "lesion": _("Your {target}") if target.bilateral else _("Your lesion {number}"),
        "slice": _("Slice at S {height_mm:.0f} mm"),
    }
    ignored = _("not annotated") if target.bilateral else _("on a speck")
    verdicts = {"true": _("true"), "false": _("false"), "missed": _("missed"), "ignored": ignored}
    what = kinds[outcome["kind"]].format(**outcome, target=target.name)
    return [what, verdicts[outcome["verdict"]], sideText(outcome["side"]), _number(outcome["iou"])]


def _metricCells(metric: dict[str, Any]) -> list[str]:
    protocols = {
        "autonomous": _("Autonomous"),
        "oracle-conditioned": _("Oracle-conditioned"),
        "agent": _("Agent"),
        "no_agent": _("No agent"),
        "mean_box": _("Mean box"),
    }
    names = {
        "lesions": _("Lesions in the reference"),
        "true": _("True findings"),
        "false": _("False findings"),
        "missed": _("Missed lesions"),
        "precision": _("Precision"),
        "recall": _("Recall"),
        "iou_of_found": _("IoU of those found"),
        "center_error_mm": _("Center error (mm)"),
        "tp": _("True positive episodes"),
        "fn": _("False negative episodes"),
        "fp": _("False positive episodes"),
        "tn": _("True negative episodes"),
        "accuracy": _("Accuracy"),
        "f1": _("F1"),
        "ap50": _("AP at IoU 0.5"),
        "success_rate": _("Success rate"),
        "iou": _("IoU"),
        "dice": _("Dice"),
        "hd95_mm": _("HD95 (mm)"),
        "reward": _("Reward"),
        "steps": _("Steps"),
    }
    name = names.get(metric["metric"], metric["metric"])
    name += f", {sideText(metric['side'])}" if "side" in metric else ""
    return [protocols[metric["protocol"]], name, _number(metric["value"])]


def _number(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"
