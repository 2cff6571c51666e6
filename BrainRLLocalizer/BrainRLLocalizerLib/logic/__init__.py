"""Everything that the panel does, for Slicer's Python console too."""

from BrainRLLocalizerLib.logic.evaluation import EvaluationLogic
from BrainRLLocalizerLib.logic.reporting import ReportingLogic
from BrainRLLocalizerLib.logic.training import TrainingLogic


class BrainRLLocalizerLogic(EvaluationLogic, ReportingLogic, TrainingLogic):
    """Finds, reviews, outlines, scores, runs cohorts and trains. It needs no widget.

    logic = BrainRLLocalizerLogic()
    run = logic.localize().wait()
    logic.setStatus("accepted", run.findings[0])
    outline = logic.outline().wait()
    """
