"""Every kind of result reads itself back."""

import json

import numpy as np
import pytest

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.classify.results import Explanation, Prediction, TablePrediction
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.measure.results import Radiomics
from brainrl.results import NO_IMAGE, Finding, Localization, Step
from brainrl.segment.results import BilateralSegmentation, Lesion, RefinementStep, Segmentation
from brainrl.stored_results import read_result, result_from_json

LEFT, RIGHT = (Box.aligned([across, 5, 10], [20, 22, 24]) for across in (-30, 34))
SHARES, NAMES = {"LGG": 0.25, "HGG": 0.75}, {"LGG": "grade 2-3", "HGG": "grade 4"}


def search(target, *labels):
    steps = [[Step(box, "stop", np.arange(2.0))] for box in (LEFT, RIGHT)]
    findings = [Finding(label, 0.9, own, ["grow", "stop"]) for label, own in zip(labels, steps, strict=True)]
    models = {"localizer": {"task": target}}
    return Localization(findings, NO_IMAGE, np.zeros(3), "t1", {"t1": "a.nii"}, models, target=target)


def outline(found, part):
    sizes = {part: 1.5}
    lesions, steps = [Lesion(LEFT, sizes)], [RefinementStep("start", NO_IMAGE, 3, sizes)]
    return dict(
        vars(found), labels=NO_IMAGE, segments={1: part}, volumes_ml=sizes, lesions=lesions, steps=steps
    )


TUMORS, PAIR = (
    search("tumor", "lesion", "lesion"),
    search("hippocampus", "left hippocampus", "right hippocampus"),
)
WHY = Explanation("HGG", 0.5, ["size", "age"], np.array([2.0, np.nan]), np.array([0.2, 0.05]))
RESULTS = [
    TUMORS,
    PAIR,
    Segmentation(**outline(TUMORS, "whole")),
    BilateralSegmentation(**outline(PAIR, "left hippocampus"), areas_mm2={}, asymmetry=None),
    Prediction("grade", "HGG", SHARES, SHARES, NAMES, "AUC 0.9.", None, False, {}, WHY, {}, {}),
    TablePrediction("grade", {}, NAMES, "AUC 0.9.", {}),
    DementiaPrediction(
        "control", {"control": 0.6}, "", NO_IMAGE, NO_IMAGE, {"left": LEFT}, {"left": 9.0}, {}, {}, [], [], {}
    ),
    Radiomics(sequences=["t1"], features=107),
]


@pytest.mark.parametrize("result", RESULTS, ids=lambda result: result.kind)
def test_a_result_reads_back_with_or_without_its_kind(result, tmp_path):
    result.write(tmp_path)
    for read in (read_result(tmp_path), result_from_json(json.loads(json.dumps(result.to_json())))):
        assert (type(read), read.kind, read.to_json()) == (type(result), result.kind, result.to_json())
        assert read.summary_row == result.summary_row


def test_a_damaged_or_newer_result_is_refused(tmp_path):
    for content, cause in (({"format": 1, "findings": [3]}, "damaged"), ({"format": 2}, "newer")):
        (tmp_path / "result.json").write_text(json.dumps(content))
        with pytest.raises(InputError, match=cause):
            read_result(tmp_path)
