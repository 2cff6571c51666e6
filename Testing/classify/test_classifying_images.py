import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from classify.cohorts import tumor_study
from dicom_files import write_study

from brainrl import jobs
from brainrl.classify.image_cohort import labels_beside
from brainrl.classify.results import Columns
from brainrl.classify.tumor_check import NO_BRAIN, NO_TUMOR_SEEN, NOT_CHECKED
from brainrl.errors import InputError
from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Volume, as_slices, mask_bounds, translation
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.jobs import segmenting
from brainrl.storage.models import SHIPPED
from brainrl.storage.tables.files import write_table
from brainrl.storage.tables.table import Table


@pytest.fixture(scope="module")
def tumor():
    return tumor_study(True, np.random.default_rng(99), radius=20, voxel_mm=(1, 1, 1))


def scaled(volume, gain, offset=0):
    return Volume(volume.array * gain + offset, volume.affine)


def core_of(labels):
    return Volume(labels.array * (labels.array != 2), labels.affine)


def test_a_prediction_names_its_classes_and_explains_itself(tumor, tmp_path):
    squeezed = np.diag([1.2, 1, 0.8, 1])  # A ball is rounder than any tumor in training.
    image, labels = (Volume(one.array, squeezed) for one in (tumor[0]["t1ce"], tumor[1]))
    result = jobs.classify_study("grade", {"t1ce": image}, tmp_path, mask=labels)
    assert result.class_names == {"LGG": "grade 2-3", "HGG": "grade 4"}
    assert result.prediction == "HGG"
    assert "balanced accuracy 0." in result.accuracy
    assert result.cohort_probabilities["HGG"] > result.probabilities["HGG"]
    explanation = result.explanation
    assert 0.3 < explanation.base_value < 0.7
    assert explanation.base_value + explanation.shap_values.sum() == pytest.approx(
        result.probabilities["HGG"]
    )
    assert {path.name for path in tmp_path.iterdir()} == {
        "result.json",
        "features.csv",
        "shap.png",
        "report.html",
    }
    assert json.loads((tmp_path / "result.json").read_text())["probabilities"] == result.probabilities


def test_the_shipped_grade_ignores_intensity_scale_and_storage_order(tumor):
    image, labels = tumor[0]["t1ce"], tumor[1]
    expected = jobs.classify_study("grade", {"t1ce": image}, mask=labels).probabilities
    affine = (translation([len(image.array) - 1, 0, 0]) @ np.diag([-1, 1, 1, 1]))[:, [2, 1, 0, 3]]
    for other in (scaled(image, 0.001), Volume(image.array[::-1].T, affine)):
        assert jobs.classify_study("grade", {"t1ce": other}, mask=labels).probabilities == pytest.approx(
            expected, abs=1e-4
        )


def test_a_table_of_the_same_case_gives_the_same_answer(tumor):
    row = jobs.radiomics(tumor[0]["t1ce"], tumor[1])
    table = {"case": ["a"], "age": [60], **{name: [value] for name, value in row.items()}}
    direct = jobs.classify_study("survival", tumor[0], mask=tumor[1], age=60)
    columns = jobs.classify_table("survival", table).columns
    assert columns["p_short"] == pytest.approx([direct.probabilities["short"]], abs=0.005)
    assert columns["age_only_p_long"] == [direct.age_only["long"]]
    with pytest.raises(InputError, match="features are of flair images"):
        jobs.classify_table("survival", table | {"Image": ["a_flair.nii.gz"]})


def test_a_case_unlike_any_tumor_names_no_class(tumor, tmp_path):
    spiky = tumor[0]["t1ce"].array.astype(float)
    spiky[28, 28, 28] = 1e6
    result = jobs.classify_study("grade", {"t1ce": Volume(spiky, np.eye(4))}, tmp_path, mask=tumor[1])
    assert result.far_from_training
    stored, page = json.loads((tmp_path / "result.json").read_text()), (tmp_path / "report.html").read_text()
    assert (stored["prediction"], stored["prediction_name"], stored["reason"]) == (None, None, result.reason)
    assert "No estimate" in page and "Probability" not in page
    assert (result.prediction, "far from the training data" in result.reason) == (None, True)
    assert jobs.classify_study("survival", tumor[0], mask=tumor[1], age=4).far_from_training
    painted = Volume(np.where(tumor[1].array, 500, tumor[0]["t1ce"].array), np.eye(4))
    assert jobs.classify_study("grade", {"t1ce": painted}, mask=tumor[1]).far_from_training


def test_a_mask_on_healthy_tissue_names_no_class():
    volumes, labels = phantom_study(0, sequences=("t1ce", "flair"), spacing_mm=2)
    result = jobs.classify_study("grade", volumes, mask=Volume(labels.array[::-1], labels.affine))
    assert (result.prediction, result.reason) == (None, NO_TUMOR_SEEN)
    assert jobs.classify_study("grade", volumes, mask=labels).reason != NO_TUMOR_SEEN


def test_a_patch_gets_a_class_with_a_warning_and_noise_gets_none(preset, few_baselines, tmp_path):
    def patch_of(enhancing):
        volumes, labels = tumor_study(enhancing, rng, radius=7)
        bounds = mask_bounds(labels.array > 0) + np.array([[-1], [1]])
        image = Volume(volumes["t1ce"].array[as_slices(bounds)], labels.grid.crop(bounds).affine)
        return image, Volume(labels.array[as_slices(bounds)] > 0, image.affine)

    rng, grades, mean = np.random.default_rng(50), ["LGG", "HGG"] * 8, "original_firstorder_Mean"
    means = [jobs.radiomics(*patch_of(grade == "HGG"))[mean] for grade in grades]
    grades[:2] = "HGG", "LGG"  # A feature that parts the classes perfectly would be taken for a leak.
    table = {"case": [f"p{number}" for number in range(len(grades))], "grade": grades, mean: means}
    jobs.train_classifier("grade", table, tmp_path, preset=preset())
    patch, mask = patch_of(True)
    result = jobs.classify_study("grade", {"t1ce": patch}, mask=mask, model=tmp_path)
    assert (result.prediction, NOT_CHECKED in result.warnings) == ("HGG", True)
    result = jobs.classify_study("grade", {"t1ce": scaled(patch, 50)}, mask=mask, model=tmp_path)
    assert (result.prediction, result.far_from_training) == (None, True)
    for shape in (patch.array.shape, (80, 80, 90)):
        noise = Volume(rng.choice(patch.array[mask.array], shape), patch.affine)
        result = jobs.classify_study("grade", {"t1ce": noise}, mask=mask, model=tmp_path)
        assert (result.prediction, result.reason) == (None, NO_BRAIN)


def test_what_the_shipped_models_cannot_read_is_refused(tumor):
    volumes, labels = tumor
    for task, study, options, cause in [
        ("grade", {"flair": volumes["flair"]}, {}, "needs a t1ce image, and the study has only flair"),
        ("grade", volumes, {"mask": scaled(labels, 0)}, "the mask is empty"),
        ("grade", volumes, {"mask": Volume(labels.array, translation([300, 0, 0]))}, "outside the image"),
        ("grade", {"t1ce": scaled(volumes["t1ce"], 0.01, -4)}, {"mask": labels}, "as after z-scoring"),
        ("grade", {"t1ce": volumes["t1ce"]}, {}, "reads the whole tumor, .* add t2 or flair"),
        ("grade", volumes, {"mask": core_of(labels)}, "reads the whole tumor, .* only the tumor core"),
        ("grade", volumes, {"mask": volumes["flair"]}, "where a mask is needed"),
        ("survival", volumes, {"mask": labels}, "--age"),
        ("survival", volumes, {"mask": labels, "age": float("nan")}, "not an age"),
    ]:
        with pytest.raises(InputError, match=cause):
            jobs.classify_study(task, study, **options)


def test_without_a_mask_the_study_is_segmented_and_its_seg_file_is_not_read(cases, tumor, monkeypatch):
    found = SimpleNamespace(labels=scaled(tumor[1], 0), warnings=["thick slices"], seen_share=1)
    monkeypatch.setattr(segmenting, "segment", lambda *_, **__: found)
    with pytest.raises(InputError, match="no tumor was found"):
        jobs.classify_study("grade", cases / "case01")
    found.labels = tumor[1]
    result = jobs.classify_study("grade", tumor[0])
    assert (result.mask, result.warnings[0]) == (tumor[1], "thick slices")
    found.seen_share = 0
    assert jobs.classify_study("grade", tumor[0]).reason == NO_TUMOR_SEEN


def test_a_model_trained_on_images_classifies_a_cohort(cases, preset, few_baselines, tmp_path):
    two = preset('sequences = ["t1ce", "flair"]', 'regions = ["whole", "enhancing"]')
    metrics = jobs.train_classifier("grade", cases, tmp_path / "model", preset=two)
    assert len(metrics["features"]) == 2 * 2 * 107
    result = jobs.classify_cohort("grade", cases, mask_pattern="case0[0-2]_seg*", model=tmp_path / "model")
    assert result.columns["prediction"] == ["LGG", "HGG", "HGG"] + [""] * 9
    assert result.warnings[0].startswith("case03: 0 files match")

    volumes, labels = tumor_study(False, np.random.default_rng(50))
    unseen = jobs.classify_study("grade", volumes, mask=labels, model=tmp_path / "model")
    assert unseen.prediction == "LGG"
    assert np.isnan(unseen.features["t1ce_enhancing_original_firstorder_Mean"])
    with pytest.raises(InputError, match=r"reads the enhancing tumor, .* only the whole"):
        jobs.classify_study(
            "grade", volumes, mask=Volume(labels.array > 0, labels.affine), model=tmp_path / "model"
        )


def test_training_and_evaluation_go_by_the_regions_that_masks_know(cases, preset, few_baselines, tmp_path):
    data = shutil.copytree(cases, tmp_path / "cases")
    for number, path in enumerate(sorted(data.glob("*/*_seg.nii.gz"))):
        labels = read_volume(path)
        whole = Volume(np.uint8(labels.array > 0), labels.affine)
        write_volume(core_of(labels) if number == 1 else whole, path)
    metrics = jobs.train_classifier("grade", data, tmp_path / "model", preset=preset('sequences = ["t1ce"]'))
    assert ({name.split("_")[1] for name in metrics["features"]}, metrics["rows"]) == ({"whole"}, 11)
    assert "1 of 12 masks do not outline the whole tumor" in metrics["warnings"][1]

    held_out = jobs.evaluate_classifier("grade", data, model="shipped")
    assert held_out["rows"] == 11
    assert f"{held_out['far_from_training']} of 11 cases would get no estimate" in held_out["warnings"][1]


def test_the_sweep_covers_all_fifteen_fusions(cases, preset, few_baselines):
    selecting = 'selection = {optimizers = ["hho", "mgto", "zoa"], runs = 1, rounds = 2}'
    sweep = preset("sweep_sequences = true", 'regions = ["whole"]', selecting)
    fusions = jobs.evaluate_classifier("grade", cases, preset=sweep)["sequences"]
    assert len(fusions) == 15
    assert fusions["t1ce"]["auc"] == 1 > fusions["t1"]["auc"]


def test_the_shipped_grade_model_reads_the_ucsf_table_and_a_real_scan(real_data):
    tables = real_data / "tables"
    metrics = jobs.evaluate_classifier(
        "grade", tables / "ucsf_pdgm_t1ce_pyradiomics.csv", model="shipped",
        labels=tables / "ucsf_pdgm_metadata.csv", columns=Columns(grade="WHO CNS Grade"),
    )  # fmt: skip
    assert metrics["patients"] == {"LGG": 79, "HGG": 317}
    assert (
        metrics["held_out"]["auc"] > 0.93
    )  # Its own training data: this shows only that it is read rightly.
    case = real_data / "original" / "BraTS19_2013_3_1"
    result = jobs.classify_study("grade", case, mask=next(case.glob("*_seg.nii.gz")))
    assert (result.prediction, result.far_from_training) == ("HGG", False)


def test_a_table_of_cases_gives_images_labels_and_patients(
    cases, preset, few_baselines, tmp_path, brainrl_command
):
    table, labels = tmp_path / "listed.csv", Table.load(labels_beside(cases))
    columns = jobs.scan(cases, table).columns
    grade_of = dict(zip(labels.texts("case"), labels.texts("grade"), strict=True))
    columns["Grade"] = [grade_of[case] for case in columns["case"]]
    columns["patient"][4] = columns["patient"][1]
    write_table(table, columns)
    one = preset('sequences = ["t1ce"]', 'regions = ["whole"]')
    assert brainrl_command("evaluate", "grade", table, "--preset", one, "--out", tmp_path / "scores")[0] == 0
    assert sum(json.loads((tmp_path / "scores/metrics.json").read_text())["patients"].values()) == 11
    folds = Table.load(tmp_path / "scores/predictions.csv").texts("fold")
    assert folds[1] == folds[4]

    write_table(table, {name: cells[:2] for name, cells in columns.items()})
    assert brainrl_command("classify", "grade", table, "--mask", "seg", "--out", tmp_path / "out")[0] == 0
    alone = jobs.classify_study("grade", cases / "case01", mask=next(cases.glob("case01/*_seg*")))
    stored = json.loads((tmp_path / "out/case01/result.json").read_text())
    assert stored["probabilities"] == pytest.approx(alone.probabilities)
    assert Table.load(tmp_path / "out/predictions.csv").texts("prediction")[1] == (alone.prediction or "")

    write_table(
        table, {name: cells[:2] for name, cells in columns.items()} | {"seg": ["", columns["seg"][1]]}
    )
    status, _, errors = brainrl_command("radiomics", table, "--out", tmp_path / "features.csv")
    assert (status, "case00: no reference" in errors) == (1, True)
    assert Table.load(tmp_path / "features.csv").texts("case") == ["case01"]


def test_dicom_gives_the_same_grade_and_features_without_its_name(tumor, tmp_path, brainrl_command):
    image = Volume(tumor[0]["t1ce"].array.astype(np.int16), tumor[0]["t1ce"].affine)
    flair = Volume((image.array.max() - image.array) * (image.array > 0), image.affine)
    flair.array[::2, ::3] //= 2
    folder = write_study(tmp_path / "Hildegard", {"t1ce": image, "flair": flair}, enhanced=True)
    write_volume(tumor[1], mask := tmp_path / "mask.nii")
    assert brainrl_command("classify", "grade", folder, "--mask", mask, "--out", tmp_path / "out")[0] == 0
    for name, source in {"study": folder, "series": f"{folder}#2"}.items():
        assert brainrl_command("radiomics", source, mask, "--out", tmp_path / f"out/{name}.csv")[0] == 0
    expected = jobs.classify_study("grade", {"t1ce": image}, mask=mask).probabilities
    assert json.loads((tmp_path / "out/result.json").read_text())["probabilities"] == pytest.approx(expected)
    assert Table.load(tmp_path / "out/series.csv").texts("Image") == ["DICOM series 2 (t1ce)"]
    assert Table.load(tmp_path / "out/study.csv").find("flair_core_original_firstorder_Mean")
    assert not any(b"Hildegard" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_training_does_not_replace_another_model(cases, tmp_path):
    shutil.copytree(SHIPPED / "survival", tmp_path / "model")
    with pytest.raises(InputError, match="holds another model"):
        jobs.train_classifier("grade", cases, tmp_path / "model")
