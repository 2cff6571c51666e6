"""The self-test, which Slicer's Self Tests module and CTest run. It needs no download beyond the packages."""

import slicer

from brainrl.scene.runs import RunNodes
from BrainRLCommon.selftest import SelfTest
from BrainRLLocalizerLib.logic import BrainRLLocalizerLogic


class BrainRLLocalizerTest(SelfTest):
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
