"""The self-test, which Slicer's Self Tests module and CTest run. It needs no download beyond the packages."""

from BrainRLClassifierLib.logic import BrainRLClassifierLogic
from BrainRLCommon.selftest import SelfTest


class BrainRLClassifierTest(SelfTest):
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
