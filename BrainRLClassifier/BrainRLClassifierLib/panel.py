"""The module's panel."""

import itertools
from typing import Any

from slicer.i18n import tr as _

from brainrl.scene.nodes import Node
from brainrl.worker.job import Job
from BrainRLClassifierLib.logic import DEMENTIA, TASKS, BrainRLClassifierLogic
from BrainRLCommon.bars import OPPOSED, PLAIN, STRONG, Bar, barChart
from BrainRLCommon.choices import ModelSection, SettingsSection, StudySection
from BrainRLCommon.long_jobs import CohortSection, TrainingSection
from BrainRLCommon.panel import Panel
from BrainRLCommon.section import Section
from BrainRLCommon.widgets import Widget, fillTable, showLegend, showWarnings

_WATERFALL_FEATURES = 8
_SMALLEST_BAR = 0.005
"""A smaller change would read as 0.00."""


class BrainRLClassifierWidget(Panel):
    logicClass = BrainRLClassifierLogic
    preloaded = ("classify_study",)

    def addSections(self) -> None:
        logic = self.logic
        self.study = StudySection(self, self.ui.studySlot, lambda: logic.estimate and logic.estimate.table)
        self.case = CaseSection(self, self.ui.caseSlot, "Case")
        self.result = ResultSection(self, self.ui.resultSlot, "Result")
        self.options = Section(self, self.ui.cohortOptionsSlot, "Cohort")
        self.cohortRun = CohortSection(self, self.ui.cohortSlot, self._runCohort)
        self.cohort = TrainingDataSection(self, self.ui.trainSlot, "Train")
        self.settings = SettingsSection(self, self.ui.settingsSlot, "Settings")

    def _runCohort(self, data: str, out: str) -> Job:
        if self.options.ui.featuresCheck.checked:
            return self.logic.measureCohort(data, out)
        return self.logic.runCohort(data, out, self.options.ui.agesPath.currentPath)


class CaseSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.model = ModelSection(self.panel, ui.modelSlot, lambda: logic.task)
        self.bindNode(ui.maskSelector, "Mask")
        self.onClick(ui.outlineButton, logic.outline)
        self.onClick(ui.paintButton, lambda: logic.setMask(logic.startPainting()))
        self.on(ui.taskCombo, "activated(int)", lambda index: logic.setTask(TASKS[index]))
        self.on(ui.ageSpin, "valueChanged(int)", lambda years: logic.setAge(years or None))
        self.onClick(ui.classifyButton, logic.classify)

    def refresh(self) -> None:
        self.ui.taskCombo.setCurrentIndex(TASKS.index(self.logic.task))
        if self.ui.ageSpin.value != (years := round(self.logic.age or 0)):  # Or typing would be cut short.
            self.ui.ageSpin.value = years
        dementia = self.logic.task == DEMENTIA
        self.ui.maskRow.visible = self.ui.maskSelectorCaption.visible = not dementia
        showLegend(self.ui.legendLabel, None if dementia else self.logic.mask)
        memory = _("For research only, not for diagnosis. It reads the look of the hippocampus, not memory.")
        glioma = _(
            "For research only, not for diagnosis or prognosis. Assumes an untreated glioma in an adult."
        )
        self.panel.ui.scopeLabel.text = memory if dementia else glioma


class TrainingDataSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.training = TrainingSection(self.panel, ui.trainingSlot, lambda: logic.task, self._train)
        self.bindNode(ui.tableSelector, "TrainingTable")
        ui.filePath.connect("currentPathChanged(QString)", self.panel.refreshSoon)

    def refresh(self) -> None:
        self.ui.tableSelector.enabled = self.logic.task != DEMENTIA
        self.ui.filePath.enabled = self._table() is None
        self.ui.folderPath.enabled = self.ui.filePath.enabled and not self.ui.filePath.currentPath

    def _table(self) -> Node | None:
        return None if self.logic.task == DEMENTIA else self.logic.chosen("TrainingTable")

    def _train(self, out: str, preset: str) -> Job:
        data = self._table() or self.ui.filePath.currentPath or self.ui.folderPath.currentPath
        return self.logic.train(data, out, preset, self.ui.labelsPath.currentPath)


class ResultSection(Section):
    def setup(self, ui: Widget, logic: Any) -> None:
        self.onClick(ui.measureButton, logic.measure)
        self.onClick(ui.sliceButton, logic.showSlice)
        self.on(ui.gradcamCheck, "clicked(bool)", logic.showSlice)
        self.onClick(ui.estimateReportButton, self.askReport)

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
        if dementia:
            names = {"control": _("control"), "dementia": _("dementia")}
            record |= {"class_names": names, "prediction_name": names[record["prediction"]]}
        ui.headlineLabel.text = _("Most likely: {name}").format(name=record["prediction_name"])
        ui.probabilitiesLabel.text = _probabilities(record, "probabilities")
        ui.ageBox.visible = bool(record.get("age_only"))
        ui.ageOnlyLabel.text = _probabilities(record, "age_only") if record.get("age_only") else ""
        nodes = estimate.volumes.values() if dementia else [estimate.mask]
        basis = [node.GetName() for node in nodes if node]
        if record["inputs"]["age"] is not None:
            basis.append(_("age {age:g}").format(age=record["inputs"]["age"]))
        source = _("From: {inputs}. Classes are taken as equally common.").format(inputs=", ".join(basis))
        ui.accuracyLabel.text = f"{source}\n{record['accuracy']}"
        if not dementia:
            ui.waterfallLabel.text = barChart(waterfall(record))
            fillTable(ui.featuresTable, [_featureCells(one) for one in record["shap"]["features"]])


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
