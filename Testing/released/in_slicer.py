"""Uses the modules' logic on the release's files in the current folder.

`save` writes `scene.mrb`. `show` prints, as JSON, what the logic makes of that scene and of the cohort.
It runs in a process of its own, since a process can hold only one application.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
from slicer_support.application import Desktop


def save(localizer, classifier):
    load = slicer.modules.volumes.logic().AddArchetypeVolume
    nodes = {name: load(f"tumors/case0/case0_{name}.nii", f"case0_{name}") for name in ("t1ce", "flair")}
    run = localizer.localize(nodes).wait()
    localizer.resize((44, 52, 36), run.findings[0])
    localizer.setStatus("accepted", run.findings[0])
    outline = localizer.outline().wait()
    estimate = classifier.classify("survival", outline.segmentation, age=61).wait()
    assert slicer.mrmlScene.WriteToMRB(str(Path("scene.mrb").resolve()))
    facts = {"findings": findings(run), "volumes_ml": outline.record["volumes_ml"]}
    Path("scene.json").write_text(json.dumps(facts | {"probabilities": estimate.record["probabilities"]}))


def show(localizer, classifier):
    assert slicer.mrmlScene.ReadFromMRB(str(Path("scene.mrb").resolve()), False)
    shown = {
        "findings": findings(localizer.run),
        "probabilities": classifier.estimate.record["probabilities"],
    }
    for name, logic in (("run", localizer), ("estimate", classifier)):
        shown[f"{name} page"] = str(logic.writeReport(Path("pages").resolve()).wait())
    shown["methods"] = {"localizer": dir(localizer), "classifier": dir(classifier)}
    if Path("results/cohort").exists():
        slicer.mrmlScene.Clear()
        localizer.openCohort(Path("tumors").resolve(), Path("results/cohort").resolve())
        shown["case"] = findings(localizer.openCase("case0").wait())
    print(json.dumps(shown))


def findings(run):
    return [
        [run.side(one.box), one.status, one.confidence, *one.box.center_ras_mm, *one.box.size_mm]
        for one in run.findings
    ]


with TemporaryDirectory() as home:
    desktop = Desktop(Path(home))
    from BrainRLClassifier import BrainRLClassifierLogic
    from BrainRLCommon import settings
    from BrainRLLocalizer import BrainRLLocalizerLogic

    settings.setOtherPython(sys.executable)
    try:
        {"save": save, "show": show}[sys.argv[1]](BrainRLLocalizerLogic(), BrainRLClassifierLogic())
    finally:
        desktop.quit()
