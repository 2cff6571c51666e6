"""BrainRLClassifier's buttons, with the real worker."""

import re
from dataclasses import replace

import numpy as np
import pytest
import slicer
from slicer_support.driving import choose, click, finish, items, message, pick, rows, settle, shown_chart
from slicer_support.samples import add_image, add_labels, add_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.scene.estimates import EstimateNodes
from brainrl.scene.tables import read_table, write_table


@pytest.fixture
def classifier(open_panel):
    return open_panel("BrainRLClassifier")


def texts(label):
    return [text.strip() for text in re.findall(r">([^<]+)<", label.text)]


def test_grade_and_survival_from_a_label_map(classifier, slab, reopen):
    from BrainRLClassifierLib.panel import waterfall

    add_study(slab[0])
    case, result, logic = classifier.case.ui, classifier.result.ui, classifier.logic
    pick(case.maskSelector, add_labels(slab[1]))
    click(case.classifyButton)
    finish(classifier)
    record = logic.estimate.record
    direct = logic.submit("classify_study", task="grade", study=slab[0], mask=slab[1]).wait()
    assert record["probabilities"] == pytest.approx(direct.probabilities)
    assert texts(result.probabilitiesLabel)[2:] == ["grade 4", f"{direct.probabilities['HGG']:.0%}"]
    assert direct.accuracy in result.accuracyLabel.text and not result.ageBox.visible
    assert len(rows(result.featuresTable)) == len(read_table(logic.estimate.features)["SHAP"]) > 1
    bars = waterfall(record)
    assert [bar.start for bar in bars[1:]] == [bar.end for bar in bars[:-1]]
    assert bars[-1].end == pytest.approx(max(direct.probabilities.values()), abs=1e-4)

    choose(case.taskCombo, 1)
    assert not result.estimateBox.visible
    click(case.classifyButton)
    assert "needs the patient's age" in message(classifier)
    case.ageSpin.value = 61
    click(case.classifyButton)
    finish(classifier)
    shown = texts(result.ageOnlyLabel)
    reopen()
    settle()
    assert len(shown) == 6 and texts(result.ageOnlyLabel) == shown and result.ageBox.visible
    assert "my labels, age 61" in result.accuracyLabel.text and case.ageSpin.value == 61


@pytest.mark.parametrize("change", ["load", "delete and load", "pick"])
def test_the_next_patient_does_not_inherit_the_age_or_the_mask(classifier, slab, scene, change):
    image, logic = slab[0]["t1ce"], classifier.logic
    other, first = add_image("unnamed", image), add_study({"t1ce": image, "t2": image})
    logic.setAge(61)
    logic.setMask(add_labels(slab[1]))
    pick(classifier.study.ui.t2Selector, None)
    pick(classifier.study.ui.t2Selector, first["t2"])
    assert logic.age == 61 and logic.mask
    if change == "delete and load":
        for node in first.values():
            scene.RemoveNode(node)
    if change == "pick":
        pick(classifier.study.ui.t1ceSelector, other)
    else:
        add_study({"t1ce": image}, "P2")
    settle()
    assert (classifier.case.ui.ageSpin.value, classifier.case.ui.maskSelector.currentNode()) == (0, None)


def test_outlining_then_measuring_every_feature(classifier, slab, scene):
    add_study({name: slab[0][name] for name in ("t1ce", "flair")})
    click(classifier.result.ui.measureButton)
    assert "outline or paint the tumor first" in message(classifier)
    click(classifier.case.ui.outlineButton)
    finish(classifier)
    assert classifier.case.ui.maskSelector.currentNode().GetSegmentation().GetSegment("edema")
    click(classifier.result.ui.measureButton)
    finish(classifier)
    table = read_table(scene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID()))
    assert len(table) == 1 + 2 * 3 and len(table["feature"]) == 107
    volume_mm3 = table["flair whole"][table["feature"].index("original_shape_VoxelVolume")]
    assert volume_mm3 == pytest.approx(8 * np.count_nonzero(slab[1].array), rel=0.3)


def test_an_empty_mask_or_a_missing_sequence_is_named(desktop, classifier, slab):
    add_study({"t1ce": slab[0]["t1ce"]})
    click(classifier.case.ui.paintButton)
    assert classifier.case.ui.maskSelector.currentNode() is desktop.editing["segmentation"]
    click(classifier.case.ui.classifyButton)
    finish(classifier)
    assert "mask" in message(classifier) and "empty" in message(classifier)
    add_study({"t2": slab[0]["t2"]}, "P2")
    with pytest.raises(InputError, match="t1ce"):
        classifier.logic.classify("grade", mask=add_labels(slab[1])).wait()


def test_training_from_a_table_node(classifier, scene, tmp_path):
    rng, grades = np.random.default_rng(0), ["LGG", "HGG"] * 20
    columns = {
        "case": [f"case {number}" for number in range(40)],
        "original_shape_Sphericity": np.tile([0.8, 0.4], 20) + rng.normal(0, 0.17, 40),
        "original_shape_Elongation": [f"{value:.3f}" for value in rng.random(40)],  # As Slicer loads a CSV.
    }
    table = write_table(scene.AddNewNodeByClass("vtkMRMLTableNode"), columns)
    training, logic = classifier.cohort.training, classifier.logic
    training.ui.outPath.currentPath = str(tmp_path / "my grade")
    click(training.ui.trainButton)
    assert "Choose a table" in message(training)
    pick(classifier.cohort.ui.tableSelector, table)
    click(training.ui.trainButton)
    settle(lambda: not logic.workers.training.jobs)
    assert "grade" in message(training) and "column" in message(training)

    write_table(table, {**columns, "grade": grades, "giveaway": [1.5, 7.5] * 20})
    preset = tmp_path / "quick.toml"
    preset.write_text("folds = 2\n[agent]\nmembers = 1")
    assert logic.train(table, tmp_path / "my grade", preset).wait()["cross_validation"]["auc"] > 0.8
    assert "AUC" in message(training) and "column giveaway copies the outcome" in message(training)
    click(training.ui.curveButton)
    assert shown_chart().GetNthPlotSeriesNode(0).GetTableNode().GetNumberOfRows() > 1
    assert items(classifier.case.model.ui.modelCombo)[-1].startswith("my grade")


def test_no_bar_reads_as_zero_and_no_estimate_shows_its_reason_alone(classifier, slab):
    add_study({"t1ce": slab[0]["t1ce"]})
    ui, result = classifier.result.ui, jobs.classify_study("grade", {"t1ce": slab[0]["t1ce"]}, mask=slab[1])
    shap = np.array([0.2, -0.004, *[0.0001] * (len(result.explanation.features) - 2)])
    result = replace(
        result, prediction="HGG", reason=None, explanation=replace(result.explanation, shap_values=shap)
    )
    EstimateNodes.add(classifier.logic.study(), result, None)
    settle()
    assert re.findall(r"[+-]\d\.\d\d", ui.waterfallLabel.text) == ["+0.20"] and ui.probabilitiesLabel.visible

    estimate = EstimateNodes.add(
        classifier.logic.study(), replace(result, prediction=None, reason="it is odd"), None
    )
    settle()
    assert ui.headlineLabel.text == "No estimate: it is odd."
    assert not (ui.probabilitiesLabel.visible or ui.shapBox.visible)
    assert read_table(estimate.table) == {"no estimate": ["it is odd"]} and "SHAP" not in read_table(
        estimate.features
    )
