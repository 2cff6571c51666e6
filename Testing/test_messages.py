"""Names reach the user who gave them, and no file, page or picture."""

import ast
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from dicom_files import write_series, write_study
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw

from brainrl import jobs
from brainrl.bilateral.cases import load_cases
from brainrl.cohorts.running import Task, run_tasks
from brainrl.errors import InputError
from brainrl.imaging.cases import Case, list_cases
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.masks import read_region
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.measure.radiomics.regions import naming
from brainrl.messages import Message, Private
from brainrl.progress import silent
from brainrl.storage.tables.table import Table
from brainrl.targets.hippocampus import HIPPOCAMPUS
from brainrl.worker import wire


@pytest.fixture(scope="module")
def coarse():
    return phantom_study(0, spacing_mm=2)


@given(st.text(), st.text(min_size=1))
def test_any_text_stays_text_and_a_private_one_is_left_out(text, name):
    cause = Message.of("{text} in {file}; see {--age}", text=text, file=Private(name))
    error = InputError(cause, about=name)
    assert str(error) == f"{name}: {text} in {name}; see --age"
    assert error.message.public(option=str.upper) == f"a file: {text} in a file; see AGE"
    assert error.message.public({name: "T1"}) == f"T1: {text} in T1; see --age"
    assert str(InputError(text)) == text
    wire.write(pipe := io.BytesIO(), wire.pack(error.message))
    assert (
        pickle.loads(pickle.dumps(error)).message == wire.read(io.BytesIO(pipe.getvalue())) == error.message
    )


def test_no_template_is_made_of_variable_text_and_no_error_starts_with_its_input():
    calls = [
        (f"{path.name}:{node.lineno}", ast.unparse(node.func), node.args[0])
        for path in (Path(__file__).parents[1] / "brainrl").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and node.args
    ]
    templates = [(place, first) for place, name, first in calls if name == "Message.of"]
    assert templates and [place for place, first in templates if not isinstance(first, ast.Constant)] == []
    causes = [(place, ast.unparse(first)) for place, name, first in calls if name == "InputError"]
    assert [
        place for place, text in causes if text[2:].startswith(("{path", "{folder", "{data", "{out"))
    ] == []


def test_an_unread_files_name_is_in_no_file_and_is_not_drawn(coarse, save_case, tmp_path, monkeypatch):
    drawn, draw = [], ImageDraw.ImageDraw.text
    monkeypatch.setattr(
        ImageDraw.ImageDraw,
        "text",
        lambda self, at, text, *a, **k: drawn.append(text) or draw(self, at, text, *a, **k),
    )
    case = save_case(tmp_path / "P1", {"flair": coarse[0]["flair"]})
    write_volume(coarse[0]["t2"], case / "Jane Doe 19600101 extra.nii.gz")
    jobs.segment(case, tmp_path / "out")
    assert "was not read" in " ".join(drawn) and "Doe" not in " ".join(drawn)
    assert not any(b"Jane Doe" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_mask_named_for_a_dicom_patient_is_in_no_table_or_error(coarse, tmp_path):
    study = write_study(tmp_path / "dicom", {"t1ce": coarse[0]["t1ce"]})
    (folder := tmp_path / "Müller Hildegard").mkdir()
    write_volume(coarse[1], mask := tmp_path / "Hildegard_tumor.nii.gz")
    jobs.radiomics(study, mask, tmp_path / "out/features.csv")
    assert Table.load(tmp_path / "out/features.csv").texts("Mask") == ["a file named for the patient"]

    write_volume(Volume(np.zeros_like(coarse[1].array), coarse[1].affine), empty := folder / "mask.nii.gz")
    for job in (
        lambda: jobs.radiomics(study, empty),
        lambda: jobs.study_radiomics(study, empty),
        lambda: jobs.segment(study, mask=empty),
        lambda: jobs.classify_study("grade", study, mask=empty),
        lambda: jobs.localize({"t1ce": study, "brain_mask": empty}),
    ):
        with pytest.raises(InputError, match=r"mask\.nii\.gz.*is empty") as refused:
            job()
        assert "Hildegard" not in str(refused.value) and refused.value.__suppress_context__


def test_a_misplaced_brain_mask_names_the_images_file_in_private(coarse, tmp_path):
    flair = coarse[0]["flair"]
    write_volume(flair, image := tmp_path / "Jane Doe.nii.gz")
    beside = Volume(flair.array, translation([400, 0, 0]) @ flair.affine)
    with pytest.raises(InputError, match="Jane Doe") as refused:
        jobs.localize({"flair": image, "brain_mask": beside})
    assert refused.value.cause == "the brain mask lies outside the head in the flair image"


def test_a_missing_segment_names_the_others_in_private(coarse, tmp_path):
    write_volume(Volume(coarse[1].array.clip(0, 1), coarse[1].affine), mask := tmp_path / "a_dseg.nii.gz")
    (tmp_path / "a_dseg.tsv").write_text("index\tname\n1\tJane Doe\n")
    with pytest.raises(InputError, match="only 1 Jane Doe") as refused:
        read_region(mask, 2)
    assert refused.value.cause == "has no segment 2, only 1"


def test_a_cohorts_causes_name_no_file(coarse, tmp_path):
    flair = coarse[0]["flair"]
    for case, names in (("A", ["Doe, Jane_flair"]), ("B", ["Doe a_flair", "Doe b_flair"])):
        (folder := tmp_path / "Jane Doe's {scans}" / case).mkdir(parents=True)
        for name in names:
            write_volume(Volume(flair.array * 0, flair.affine), folder / f"{name}.nii.gz")
    jobs.run_cohort("localize", folder.parent, tmp_path / "out", workers=1)
    assert json.loads((tmp_path / "out/cohort.json").read_text())["summary"]["cause"] == [
        "the flair image: the image is empty",
        "several files could be flair (a file, a file); choose with the table's column flair",
    ]
    assert not any(b"Doe" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


@pytest.fixture
def named_case(coarse, tmp_path):
    """A DICOM case with an empty mask, in a folder that is named for its patient."""
    folder = write_study(
        tmp_path / "data/Mueller_Hildegard", {name: coarse[0][name] for name in ("t1", "t1ce")}
    )
    write_volume(Volume(coarse[1].array * 0, coarse[1].affine), folder / "seg.nii.gz")
    return folder


def refusal(job, cause):
    with pytest.raises(InputError, match=cause) as refused:
        job()
    assert "Mueller" not in str(refused.value) and "Hildegard" not in str(refused.value)
    return str(refused.value)


def test_a_grade_evaluation_names_the_case_and_not_the_patient(coarse, save_case, named_case):
    (case,) = list_cases(data := named_case.parent)
    (data / "cases.csv").write_text(f"case,grade\n{case.name},HGG\nx,HGG\ny,LGG\nz,LGG\n")
    for other in "xyz":
        save_case(data / other, {"t1ce": coarse[0]["t1ce"]})
    text = refusal(lambda: jobs.evaluate_classifier("grade", data), r"seg\.nii\.gz: the mask is empty")
    assert text.startswith(f"{case.name}: ")


def test_a_wrong_hippocampus_mask_names_no_patient(coarse, named_case):
    data, mask = named_case.parent, named_case / "seg.nii.gz"
    write_volume(coarse[1], mask)
    refusal(lambda: jobs.evaluate_hippocampus(data), r"seg\.nii\.gz: has the label")
    refusal(lambda: load_cases(HIPPOCAMPUS, list_cases(data), False, silent), r"seg\.nii\.gz: has the label")
    mask.write_bytes(b"damaged")
    refusal(lambda: jobs.evaluate_hippocampus(data), r"seg\.nii\.gz")


@pytest.mark.parametrize("is_ambiguous", [False, True])
def test_several_references_name_no_patient(coarse, named_case, is_ambiguous):
    write_volume(coarse[1], named_case / "Mueller_seg.nii.gz")
    if is_ambiguous:
        write_series(named_case / "SE9", coarse[0]["t1ce"], "COR T1 POST", 9)
    assert bool(list_cases(named_case.parent)[0].problem) == is_ambiguous
    refusal(lambda: jobs.evaluate_segment(named_case.parent), r"several references \(hidden-\w+, seg\.nii")


def test_a_cohorts_cause_names_the_role_of_a_hidden_file(named_case):
    (case,) = jobs.run_cohort("grade", named_case.parent, None, workers=1, mask_pattern="seg").cases
    assert case.cause == "the mask: the mask is empty"


def test_a_cohorts_cause_names_the_role_of_an_image_in_memory(coarse, tmp_path):
    flair = coarse[0]["flair"]
    noise = np.random.default_rng(0).uniform(50, 400, flair.array.shape) * (flair.array > 0)
    study = {"t1ce": coarse[0]["t1ce"], "flair": Volume(noise, flair.affine)}
    (case,) = run_tasks(
        lambda *_: jobs.localize(study),
        [Task("localize", Case("A", tmp_path), None, "")],
        save=print,
        workers=1,
        scheduler=None,
        on_case=print,
        progress=silent,
    ).cases
    assert case.cause == "the flair image: shows noise and no anatomy"


@pytest.mark.parametrize(
    ("about", "text"), [(None, "a: bad"), ("the t1 image", "a: the t1 image: bad"), ("a/t1", "a/t1: bad")]
)
def test_an_error_names_its_case_once(about, text):
    with pytest.raises(InputError, match=f"^{text}$"), naming("a"):
        raise InputError("bad", about=about)
