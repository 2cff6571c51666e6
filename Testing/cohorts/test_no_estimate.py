"""What the tables, the page and the printout make of a missing estimate, and of dismissed findings."""

import csv
from dataclasses import replace

import numpy as np
from classify.cohorts import tumor_study

from brainrl import jobs
from brainrl.classify.results import Prediction
from brainrl.cli import cohorts as command
from brainrl.cohorts.folders import write_summary
from brainrl.cohorts.results import CaseOutcome, CohortResult
from brainrl.imaging.geometry import Box
from brainrl.jobs import cohorts
from brainrl.results import NO_IMAGE, Finding, Step
from brainrl.segment.results import Segmentation
from brainrl.storage.models import SHIPPED, read_card

NAMES = {"LGG": "grade 2-3", "HGG": "grade 4"}
MADE = Prediction(
    "grade", "HGG", {"LGG": 0.24999, "HGG": 0.75001}, {}, NAMES, "AUC 0.9.", None, False, {}, None, {}, {}
)
REFUSED = replace(MADE, prediction=None, reason="the mask holds no tumor")
DISMISSED = Finding("lesion", 0.61, [Step(Box.aligned([-20, 1, 2], [8, 9, 10]), "stop", np.zeros(0))], [])


def test_a_case_with_no_estimate_has_its_reason_and_no_probability(tmp_path):
    cases = [
        CaseOutcome(name, "done", "", one.summary_row, [], one.table_row, {"class_names": NAMES})
        for name, one in (("A", REFUSED), ("B", MADE))
    ]
    result = CohortResult("grade", cases)
    cohorts._write_tables(tmp_path, [], result)
    for name, share in (("summary.csv", "0.75"), ("predictions.csv", "0.75001")):
        with (tmp_path / name).open(newline="") as file:
            cells = [(row["prediction"], row["p_HGG"], row["reason"]) for row in csv.DictReader(file)]
        assert cells == [("", "", "the mask holds no tumor"), ("HGG", share, "")]
    page = (tmp_path / "report.html").read_text()
    assert "<h2>No estimate</h2>" in page and "the mask holds no tumor" in page and "None" not in page
    assert command._estimates(result)[::2] == [
        "2 cases: 0 grade 2-3, 1 grade 4, 1 with no estimate",
        "Warning: A: not classified, the mask holds no tumor",
    ]
    assert REFUSED.lines == ["No estimate: the mask holds no tumor."]


def test_dismissed_findings_are_counted_apart_and_parts_have_their_titles(tmp_path):
    result = Segmentation(
        [], NO_IMAGE, np.zeros(3), "t1", {}, {}, dismissed=[DISMISSED],
        labels=NO_IMAGE, segments={}, volumes_ml={"necrosis": 0.0}, lesions=[], steps=[],
    )  # fmt: skip
    outcome = CaseOutcome("A", "done", figures=result.summary_row)
    assert (outcome.figures["findings"], outcome.figures["dismissed"]) == (0, 1)
    write_summary(tmp_path, CohortResult("segment", [outcome]), [], lambda staging: None)
    page = (tmp_path / "report.html").read_text()
    assert "<th>Dismissed</th>" in page and "<th>Non-enhancing core (mL)</th>" in page
    assert "ecrosis" not in page and "necrosis_ml" in (tmp_path / "summary.csv").read_text()
    assert result.lines == [
        "No finding.",
        "Dismissed: left, 8 x 9 x 10 mm at RAS (-20, 1, 2), confidence 0.61",
    ]


def test_a_row_with_a_blank_age_gets_no_survival_class():
    volumes, labels = tumor_study(True, np.random.default_rng(0))
    parameters = read_card(SHIPPED / "survival").settings["recipe"]["parameters"]
    row = jobs.radiomics(volumes["t1ce"], labels, params=parameters)
    table = {"case": ["A", "B"], "age": [60, ""], **{name: [value] * 2 for name, value in row.items()}}
    columns = jobs.classify_table("survival", table).columns
    assert ["no age" in reason for reason in columns["reason"]] == [False, True]
    assert columns["prediction"][1] == "" and np.isnan(columns["p_long"][1])
