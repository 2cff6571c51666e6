"""Slicer module: find a target, review the findings, outline, evaluate and train."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# A build puts the engine beside this file. In a checkout it is one folder up.
if (Path(__file__).parents[1] / "brainrl").is_dir():
    sys.path.insert(0, str(Path(__file__).parents[1]))

from BrainRLLocalizerLib.logic import BrainRLLocalizerLogic
from BrainRLLocalizerLib.panel import BrainRLLocalizerWidget

from brainrl.scene.runs import RunNodes
from BrainRLCommon import SLICER_MODULES, selftest
from BrainRLCommon.watchers import guardScene

__all__ = ["BrainRLLocalizer", "BrainRLLocalizerLogic", "BrainRLLocalizerTest", "BrainRLLocalizerWidget"]


class BrainRLLocalizer(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("BrainRL Localizer")
        parent.categories = [translate("qSlicerAbstractCoreModule", "BrainRL")]
        parent.dependencies = SLICER_MODULES
        parent.contributors = ["The BrainRL contributors"]
        parent.helpText = _(
            "<p>Reinforcement-learning agents find and outline tumors and the hippocampus in brain MRI. "
            "<b>For research only, not for diagnosis.</b></p>"
            "<p>Load a study, from DICOM or files, choose the <b>Target</b> and press <b>Find</b>. "
            "<b>Review</b> steps through the findings and replays each search. <b>Outline</b> makes a "
            "segmentation, <b>Evaluate</b> scores the agents against your annotation, <b>Cohort</b> runs "
            "many studies and lists them for review, and <b>Train</b> makes a new model from your cases.</p>"
            "<p>Keys in Review: J and K for the next and previous finding, Y to accept, N to reject, "
            "U to undo that, E for handles, M and L for more and less of a box, P to play, "
            "comma and period to step, H for Grad-CAM, Shift+J and Shift+K for the next and previous "
            "case.</p>"
        )
        parent.acknowledgementText = _("The shipped models were trained on BraTS, UCSF-PDGM and OASIS data.")
        slicer.app.connect("startupCompleted()", registerDemo)
        slicer.app.connect("startupCompleted()", lambda: guardScene())


def registerDemo() -> None:
    """As an entry of Sample Data. The study is made on the spot, not downloaded."""
    import SampleData  # A module of Slicer, which is on the path only once Slicer has started.

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="BrainRL",
        sampleName=_("Synthetic glioma"),
        uris="",  # Sample Data needs text here, even with a downloader of our own.
        fileNames="",
        nodeNames="",
        thumbnailFileName=str(Path(__file__).parent / "Resources/Icons/BrainRLLocalizer.svg"),
        customDownloader=_loadDemo,
    )


def _loadDemo(source: Any) -> None:
    """Through the panel, which asks before it installs anything."""
    slicer.util.selectModule("BrainRLLocalizer")
    panel = slicer.util.getModuleWidget("BrainRLLocalizer")
    panel.act(panel.logic.loadDemo)


class BrainRLLocalizerTest(selftest.SelfTest):
    logicClass = BrainRLLocalizerLogic

    def test_demo(self) -> None:
        logic = self.logic
        self.delayDisplay("Searching the demo study")
        finding = logic.localize().wait().findings[0]
        self.assertEqual(logic.run.side(finding.box), "left")
        logic.goToStep(0)
        self.assertEqual(logic.replay.step, 0)
        logic.setStatus("accepted", finding)

        self.delayDisplay("Outlining and scoring")
        outline = logic.outline().wait()
        self.assertGreater(outline.record["volumes_ml"]["whole"], 10)
        self.assertIn("true", [one["verdict"] for one in logic.score(outline.segmentation).wait().outcomes])

        self.saveAndReopen()
        (run,) = RunNodes.all(slicer.mrmlScene)
        self.assertEqual(run.findings[0].status, "accepted")
        self.delayDisplay("Test passed")
