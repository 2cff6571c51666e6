import json
import zipfile

import numpy as np
import pytest
import torch
from bilateral.heads import SLICE_CENTERS, coronal, head, labelled_slice

from brainrl import jobs
from brainrl.classify.dementia.networks import DementiaNet, Inputs
from brainrl.classify.dementia.settings import DementiaSettings
from brainrl.classify.dementia.training import combined_loss
from brainrl.classify.image_cohort import case_records
from brainrl.classify.outcomes import read_outcomes
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume, rotation, translation
from brainrl.presets import load_preset, preset_names


def dementia(image, age=75, **options):
    return jobs.classify_dementia({"t1": image}, age=age, **options)


def test_the_papers_loss():
    settings = load_preset("dementia", "roi-net", DementiaSettings)
    losses = combined_loss(torch.tensor([0.8, 0.8]).logit(), torch.tensor([1.0, 0.0]), settings)
    assert losses.tolist() == pytest.approx([-np.log(0.8) + 2 * 2 * 0.2**2, -np.log(0.2) + 2 * 0.8**2])


@pytest.mark.parametrize("preset", preset_names("dementia"))
def test_a_network_reads_its_own_branches_only(preset):
    settings = load_preset("dementia", preset, DementiaSettings)
    (x, y, z), is_2d = settings.crop_mm, settings.is_2d
    crops = torch.rand(1, 2, 3, x, 1 if is_2d else y, z, requires_grad=True)
    whole = torch.rand(1, 1, 80, 1 if is_2d else 96, 88, requires_grad=True)
    DementiaNet(settings).eval()(Inputs(crops, whole, torch.tensor([70.0]))).backward()
    assert (crops.grad is not None, whole.grad is not None) == (
        "global" not in preset,
        "global" in preset or "fusion" in preset,
    )


def test_fluid_in_place_of_the_hippocampus_speaks_for_dementia_and_draws_the_gradcam():
    healthy, shrunken = (dementia(labelled_slice(0, atrophy)[0], age=60) for atrophy in (0, 1))
    assert shrunken.probabilities["dementia"] > healthy.probabilities["dementia"] + 0.2
    assert shrunken.prediction == "dementia"
    heat = shrunken.gradcam
    peak = heat.grid.to_ras_mm(np.unravel_index(heat.array.argmax(), heat.array.shape))
    assert min(np.linalg.norm(peak - center) for center in SLICE_CENTERS.values()) < 14


def test_a_smaller_turned_head_gives_its_slices_answer_in_its_own_place():
    motion = translation((30, -20, 10)) @ rotation((12, -6, 8)) @ np.diag([0.9, 0.92, 0.85, 1])
    of_slice, of_volume = dementia(coronal()), dementia(Volume(head().array, motion @ head().affine))
    assert of_volume.probabilities == pytest.approx(of_slice.probabilities, abs=0.1)
    assert "affine alignment to the template" in of_volume.preprocessing
    for name, center in SLICE_CENTERS.items():
        assert np.linalg.norm(of_volume.crops[name].center_ras_mm - (motion @ (*center, 1))[:3]) < 4


def test_a_slice_in_the_persons_own_size_and_any_intensity_range_is_scaled():
    image = coronal()
    small = Volume(
        image.array / np.float32(255), rotation((0, 14, 0)) @ np.diag([0.88, 1, 0.85, 1]) @ image.affine
    )
    plain, scaled = dementia(image), dementia(small)
    assert (plain.warnings, "scaled to the template" in scaled.warnings[0]) == ([], True)
    assert scaled.sizes == pytest.approx(plain.sizes, rel=0.1)


@pytest.mark.parametrize(
    ("anterior_mm", "age", "cause"),
    [
        (-15, None, "--age"),
        (-15, 59, "under 60"),
        (-15, 750, "not an age"),
        (35, 70, "No hippocampus"),
        (-29, 70, "mm behind"),
    ],
)
def test_no_diagnosis_without_an_old_enough_age_and_the_right_slice(tmp_path, anterior_mm, age, cause):
    with pytest.raises(InputError, match=cause):
        dementia(coronal(anterior_mm), age, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_voxels_that_are_not_1_mm_reach_the_classifier_as_sharp():
    def sharpness(scale):
        image = dementia(Volume(head().array, np.diag([scale] * 3 + [1]) @ head().affine)).image.array
        return np.square(np.diff(image[50:110, 0, 40:90], 2, axis=0)).mean()

    assert sharpness(0.87) == pytest.approx(sharpness(1), rel=0.12)


def test_an_age_far_beyond_training_names_no_class(tmp_path):
    assert dementia(coronal(), 98).prediction
    dementia(coronal(), 110, out=tmp_path)
    stored, page = json.loads((tmp_path / "result.json").read_text()), (tmp_path / "report.html").read_text()
    assert (stored["prediction"], "oldest person was 96" in stored["reason"]) == (None, True)
    assert "No estimate" in page and "Probability" not in page


def test_the_scene_holds_the_slice_and_its_crops(tmp_path):
    dementia(coronal(), out=tmp_path, scene=True)
    with zipfile.ZipFile(tmp_path / "scene.mrb") as scene:
        assert sum(name.endswith(".mrk.json") for name in scene.namelist()) == 2


def test_thick_axial_slices_are_refused():
    with pytest.raises(InputError, match="1 x 1 x 4 mm are too coarse"):
        dementia(Volume(head().array[:, :, ::4], head().affine @ np.diag([1, 1, 4, 1])))


@pytest.fixture(scope="module")
def people(tmp_path_factory, save_case):
    """Synthetic: the odd ones have fluid in place of part of the hippocampus."""
    data, rows = tmp_path_factory.mktemp("people"), ["Case;Diagnosis;Age"]
    for number in range(14):
        image, labels = labelled_slice(number, atrophy=0.8 * (number % 2))
        save_case(data / f"p{number}", {"t1": image}, labels)
        diagnosis = "" if number == 13 else ("CN", "Dementia")[number % 2]
        rows.append(f"p{number};{diagnosis};{30 if number == 12 else 70 + number // 2}")
    (data / "cases.csv").write_text("\n".join(rows))
    (data / "quick.toml").write_text("folds = 2\nrepeats = 1\nepochs = 25")
    return data


def test_a_trained_model_learns_and_is_ready_to_use(people, tmp_path, brainrl_command):
    model = tmp_path / "model"
    status, output, errors = brainrl_command(
        "train", "dementia", people, "--out", model, "--preset", people / "quick.toml"
    )
    assert (status, "1 cases left out: no age, or under 60" in output) == (0, True), errors
    metrics = json.loads((model / "metrics.json").read_text())
    assert (metrics["cross_validation"]["auc"], metrics["cross_validation"]["n"]) == (1, 12)
    assert metrics["baselines"]["age_alone"]["auc"] < 0.7
    assert (
        brainrl_command(
            "classify", "dementia", people / "p13", "--age", 72, "--model", model, "--out", tmp_path / "out"
        )[0]
        == 0
    )
    assert json.loads((tmp_path / "out" / "result.json").read_text())["prediction"] == "dementia"
    assert jobs.evaluate_dementia(people, model=model)["held_out"]["accuracy"] == 1


def test_an_evaluation_compares_crops_and_a_pretrained_network(people, tmp_path):
    pytest.importorskip("torch", minversion="2.6", reason="transformers needs it")
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).save_pretrained(
        tmp_path / "net"
    )
    metrics = jobs.evaluate_dementia(
        people, tmp_path / "out", preset=people / "quick.toml", pretrained=str(tmp_path / "net")
    )
    assert {"reference_crop", "pretrained_network", "area_alone", "age_alone"} <= set(metrics["baselines"])
    assert "pretrained network on reference crop" in (tmp_path / "out" / "report.md").read_text()


def test_an_unknown_diagnosis_is_named(people):
    with pytest.raises(InputError, match="'MCI' is neither"):
        jobs.evaluate_dementia(people, labels={"case": ["p0"], "diagnosis": ["MCI"], "age": [70]})


def test_diagnoses_as_other_tables_spell_them(people):
    spelled = [
        "Non Demented",
        "Alzheimer\u2019s disease",
        "0.0",
        "1.0",
        "Controls",
        "AD dementia",
        "NonDemented",
    ]
    labels = {"case": [f"p{n}" for n in range(len(spelled))], "diagnosis": spelled}
    records = case_records(people, labels, None)
    found = dict(zip(records.cases, read_outcomes("dementia", records).classes, strict=True))
    assert [found[case] for case in labels["case"]] == [0, 1, 0, 1, 0, 1, 0]
    for doubtful in ("AD?", "-1", "0.5"):
        with pytest.raises(InputError, match="is neither"):
            read_outcomes("dementia", case_records(people, {"case": ["p0"], "diagnosis": [doubtful]}, None))


def test_visits_that_the_labels_give_to_one_patient_count_as_one_person(people):
    labels = {
        "case": ["p0", "p1", "p2", "p3"],
        "diagnosis": [0, 1] * 2,
        "age": [70] * 4,
        "Subject": [*"abcb"],
    }
    with pytest.raises(InputError, match="two or more people"):
        jobs.evaluate_dementia(people, labels=labels)
    metrics = jobs.evaluate_dementia(people, labels=labels | {"Subject": [*"abcd"]}, model="shipped")
    assert metrics["patients"] == {"control": 2, "dementia": 2}


def test_masks_of_something_else_do_not_stop_an_evaluation(people, tmp_path, save_case):
    for number in range(4):
        image, labels = labelled_slice(number)
        save_case(tmp_path / f"p{number}", {"t1": image}, Volume(labels.array * np.uint8(3), labels.affine))
    metrics = jobs.evaluate_dementia(tmp_path, labels=people / "cases.csv", preset=people / "quick.toml")
    assert "reference_crop" not in metrics["baselines"]
    assert ["has the label 6" in warning for warning in metrics["warnings"]] == [True]


def test_a_real_persons_volume_and_slice_agree(real_data):
    volume, one_slice = (
        jobs.classify_dementia(real_data / kind / "test" / "OAS1_0220", age=75)
        for kind in ("hippocampus3d", "hippocampus2d")
    )
    assert volume.probabilities == pytest.approx(one_slice.probabilities, abs=0.15)
