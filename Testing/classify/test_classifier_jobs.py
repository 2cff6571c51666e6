import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from classify.cohorts import graded_table, survival_table
from typer.testing import CliRunner

from brainrl import jobs
from brainrl.cli import app
from brainrl.errors import Cancelled, InputError
from brainrl.storage.tables.files import write_table

PLOTS = {"roc.png", "precision_recall.png", "calibration.png", "confusion.png"}


def test_a_folder_that_cannot_be_written_is_refused_before_the_table_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"file.model"):
        jobs.train_classifier("grade", tmp_path / "missing.csv", tmp_path / "file" / "model")


def test_training_writes_a_model_that_names_no_patient(grade_model):
    files = {path.name for path in grade_model.iterdir()}
    assert files == {"model.json", "weights.safetensors", "metrics.json", "report.md", "curves.png", *PLOTS}
    assert not any(b"p001" in path.read_bytes() for path in grade_model.iterdir())
    metrics = json.loads((grade_model / "metrics.json").read_text())
    assert metrics["cross_validation"]["auc"] > 0.9
    classical = {"logistic_regression", "linear_svm", "random_forest", "gradient_boosting", "mlp"}
    assert set(metrics["baselines"]) >= {*classical, "majority_class", "age_alone"}
    assert metrics["baselines"]["majority_class"]["balanced_accuracy"] == 0.5
    assert metrics["baselines"]["age_alone"]["delong_p"]["HGG"] < 0.05


def test_a_saved_model_classifies_new_patients_whatever_the_order_of_columns(grade_model):
    table = graded_table(seed=1)
    result = jobs.classify_table("grade", table, model=grade_model)
    assert np.mean(np.equal(result.columns["prediction"], table["grade"])) > 0.85
    shuffled = {name: table[name] for name in reversed(table) if name != "grade"}
    np.testing.assert_equal(jobs.classify_table("grade", shuffled, model=grade_model).columns, result.columns)
    assert jobs.evaluate_classifier("grade", table, model=grade_model)["held_out"]["auc"] > 0.9


def test_far_and_empty_rows_are_marked(grade_model):
    table = graded_table(30, seed=1)
    for column in range(8):
        table[f"f{column}"][:2] = table[f"f{column}"][0] * 100, ""
    result = jobs.classify_table("grade", table, model=grade_model)
    assert np.flatnonzero(result.columns["far_from_training"]).tolist() == [0]
    assert [row for row, answer in enumerate(result.columns["prediction"]) if not answer] == [0, 1]
    assert [warning[:4] for warning in result.warnings] == ["p000", "p001"]


def test_a_blank_age_is_never_filled_in(survival_model, preset, few_baselines, tmp_path):
    table = survival_table()
    aged = {name: cells[10:] for name, cells in table.items()}
    table["age"] = [""] * 10 + list(aged["age"])
    for options in ({"model": survival_model}, {"preset": preset("use_age = true")}):
        found, expected = (jobs.evaluate_classifier("survival", one, **options) for one in (table, aged))
        assert found.pop("warnings")[0].startswith("10 of ")
        assert found.items() <= expected.items()

    jobs.train_classifier("survival", aged, tmp_path / "model", preset=(ageless := preset("use_age = false")))
    for options in ({"model": tmp_path / "model"}, {"preset": ageless}):
        assert (
            "age_alone"
            not in jobs.evaluate_classifier("survival", table, tmp_path / "out", **options)["baselines"]
        )


def test_survival_beats_age_alone_where_features_matter_and_shows_it_beside(survival_model):
    metrics = json.loads((survival_model / "metrics.json").read_text())
    assert metrics["baselines"]["age_alone"]["agent_lead"]["concordance_index"]["value"] > 0.03
    assert "censored before their class was certain" in metrics["warnings"][0]
    table = survival_table(2) | {"age": [35, 78]}
    young, old = jobs.classify_table("survival", table, model=survival_model).columns["age_only_p_long"]
    assert young > 0.5 > old
    del table["age"]
    with pytest.raises(InputError, match="no column age"):
        jobs.classify_table("survival", table, model=survival_model)


def test_the_commands_train_evaluate_and_classify_a_table(tmp_path, preset, few_baselines):
    table = graded_table()
    write_table(
        tmp_path / "labels.csv",
        {"ID": table["case"], "WHO": [4 if one == "HGG" else 2 for one in table.pop("grade")]},
    )
    write_table(tmp_path / "table.csv", table)
    data = [tmp_path / "table.csv", "--labels", tmp_path / "labels.csv"]
    for command in (
        ["train", "grade", *data, "--grade-column", "WHO", "--preset", preset(), "--out", tmp_path / "model"],
        [
            "evaluate",
            "grade",
            *data,
            "--grade-column",
            "WHO",
            "--model",
            tmp_path / "model",
            "--out",
            tmp_path / "test",
        ],
        ["classify", "grade", data[0], "--model", tmp_path / "model", "--out", tmp_path / "answers"],
    ):
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert (result.exit_code, "grade 4" in result.stdout) == (0, True)
    answers, tested = (
        list(csv.DictReader((tmp_path / name / "predictions.csv").read_text().splitlines()))
        for name in ("answers", "test")
    )
    assert list(answers[0])[:4] == ["case", "prediction", "p_LGG", "p_HGG"]
    assert [row["p_HGG"] for row in answers] == [row["p_HGG"] for row in tested]
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()


def test_the_ablation_has_six_variants_and_the_same_seed_gives_the_same_figures(
    preset, few_baselines, grade_model
):
    metrics = jobs.evaluate_classifier("grade", graded_table(), preset=preset(), ablation=True)
    assert len(metrics["ablation"]) == 6
    assert metrics["ablation"]["dqn"]["brier"] != metrics["ablation"]["duel_context_attn"]["brier"]
    assert (
        metrics["cross_validation"]
        == json.loads((grade_model / "metrics.json").read_text())["cross_validation"]
    )


def test_curves_arrive_live_and_cancelling_leaves_no_model(tmp_path, preset):
    points = []

    def watch(update):
        points.extend([update.metrics] if update.metrics else [])
        if update.stage == "cross-validation":
            raise Cancelled

    with pytest.raises(Cancelled):
        jobs.train_classifier("grade", graded_table(), tmp_path, preset=preset(), progress=watch)
    assert {"step", "loss", "episode_reward", "validation_accuracy"} <= set(points[-1])
    assert points[-1]["loss"] < points[0]["loss"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"grade": ["HGG"] * 90}, "column grade has a single class, HGG"),
        ({"grade": ["LGG"] + ["HGG"] * 89}, "class LGG has 1 cases"),
        ({"case": None}, "no column case"),
        ({"case": [""] + ["p"] * 89}, "row 1, column case"),
        ({"age": [700] * 90}, "not an age"),
        ({f"f{column}": None for column in range(8)}, "no column of numbers"),
    ],
)
def test_a_table_that_cannot_train_is_refused_with_its_cause(tmp_path, change, cause):
    table = {name: cells for name, cells in (graded_table() | change).items() if cells}
    with pytest.raises(InputError, match=cause):
        jobs.train_classifier("grade", table, tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_feature_or_a_damaged_model_is_refused(grade_model, survival_model, tmp_path):
    table = graded_table()
    with pytest.raises(InputError, match="no column f3, which the model needs"):
        jobs.classify_table("grade", {name: table[name] for name in table if name != "f3"}, model=grade_model)
    shutil.copy(grade_model / "model.json", tmp_path)
    shutil.copy(survival_model / "weights.safetensors", tmp_path)
    with pytest.raises(InputError, match="damaged"):
        jobs.classify_table("grade", table, model=tmp_path)


def test_the_result_types_need_numpy_alone():
    heavy = {"torch", "pydantic", "scipy", "pandas"}
    check = f"import sys, brainrl.classify.results; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
