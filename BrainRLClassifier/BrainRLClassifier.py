"""Slicer module: radiomics, and estimates of a glioma's grade, of survival and of dementia."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# A build puts the engine beside this file. In a checkout it is one folder up.
if (Path(__file__).parents[1] / "brainrl").is_dir():
    sys.path.insert(0, str(Path(__file__).parents[1]))

from BrainRLClassifierLib.logic import BrainRLClassifierLogic
from BrainRLClassifierLib.panel import BrainRLClassifierWidget

from BrainRLCommon import SLICER_MODULES, selftest

__all__ = ["BrainRLClassifier", "BrainRLClassifierLogic", "BrainRLClassifierTest", "BrainRLClassifierWidget"]


class BrainRLClassifier(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("BrainRL Classifier")
        parent.categories = [translate("qSlicerAbstractCoreModule", "BrainRL")]
        parent.dependencies = SLICER_MODULES
        parent.contributors = ["The BrainRL contributors"]
        parent.helpText = _(
            "<p>Estimates a glioma's grade, or the class of survival, from radiomics features, and dementia "
            "from the hippocampus. <b>For research only, not for diagnosis or prognosis.</b></p>"
            "<p>Choose the study and the tumor's segmentation, enter the age for survival, and press "
            "<b>Estimate</b>. With no segmentation, BrainRL outlines the tumor first. Dementia needs only a "
            "T1 and the age. <b>Cohort</b> runs many studies, and <b>Train</b> makes a new model from a "
            "table or a folder of cases.</p>"
        )
        parent.acknowledgementText = _("The shipped models were trained on UCSF-PDGM and OASIS data.")


class BrainRLClassifierTest(selftest.SelfTest):
    logicClass = BrainRLClassifierLogic

    def test_demo(self) -> None:
        logic = self.logic
        self.delayDisplay("Outlining the demo study and estimating its grade")
        grade = logic.classify("grade").wait().record
        self.assertIsNotNone(logic.mask)
        explained = grade["shap"]["base_value"] + sum(one["shap"] for one in grade["shap"]["features"])
        self.assertAlmostEqual(explained, grade["probabilities"][grade["prediction"]], places=3)

        self.delayDisplay("Estimating survival at two ages")
        young, old = (logic.classify("survival", age=age).wait().record["age_only"] for age in (30, 80))
        self.assertGreater(young["long"], old["long"])

        self.saveAndReopen()
        self.assertEqual(logic.estimate.record["age_only"], old)
        self.delayDisplay("Test passed")
