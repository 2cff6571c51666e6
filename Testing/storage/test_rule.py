"""What becomes of the files that are in a new output's way."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.folders import runs, snapshot, write

from brainrl.errors import InputError
from brainrl.storage.files import sealed
from brainrl.storage.kinds import kind_of
from brainrl.storage.outputs import is_own_output, results_in
from brainrl.storage.staging import staged_output, withdraw


def test_a_rerun_keeps_the_earlier_result_whole_unless_it_repeats_it(tmp_path):
    for _ in range(2):
        write(tmp_path, "first", "mask", "map", "input")
    assert runs(tmp_path) == dict.fromkeys(["mask", "map", "input", "result.json"], "first")
    (tmp_path / "notes").write_text("the user's")
    write(tmp_path, "second", "mask", inputs=[tmp_path / "input"])
    assert runs(tmp_path) == {
        **dict.fromkeys(["mask", "result.json"], "second"),
        **{f"earlier-1/{name}": "first" for name in ("mask", "map", "input", "result.json")},
        "input": "first",
        "notes": "the user's",
    }


@pytest.mark.parametrize("name", ["mask", "review.json", "report.html"])
def test_a_repeat_keeps_what_the_user_added(tmp_path, name):
    write(tmp_path, "first", "mask")
    (tmp_path / name).write_text("the user's")
    write(tmp_path, "first", "mask")
    assert runs(tmp_path / "earlier-1") == {"mask": "first", "result.json": "first", name: "the user's"}


def test_another_jobs_result_holds_until_another_study_comes(tmp_path):
    write(tmp_path, "outline", "mask", "picture", "scene.mrb")
    write(tmp_path, "grade", "picture", kind="grade")
    beside = {f"result-segment/{name}": "outline" for name in ("mask", "picture", "scene.mrb", "result.json")}
    both = {**beside, "mask": "outline", "picture": "grade", "result.json": "grade"}
    assert runs(tmp_path) == both and is_own_output(tmp_path / "mask")
    write(tmp_path, "other", kind="grade", study=2)
    assert runs(tmp_path) == {"result.json": "other"} | {f"earlier-1/{n}": run for n, run in both.items()}


def test_a_mask_is_not_left_beside_another_masks_dicom_seg(tmp_path):
    write(tmp_path, "tumor", "segmentation.nii.gz", "segmentation.dcm")
    write(tmp_path, "grade", kind="grade")
    write(tmp_path, "hippocampus", "segmentation.nii.gz", kind="segment_hippocampus")
    assert not (tmp_path / "segmentation.dcm").exists()
    assert runs(tmp_path)["result-segment/segmentation.dcm"] == "tumor"


@pytest.mark.parametrize("stored", ['{"findings": []}', '{"mine": 1}', "[1]", "{"])
def test_a_result_that_lists_no_files_is_kept_with_the_usual_ones(tmp_path, stored):
    (tmp_path / "result.json").write_text(stored)
    (tmp_path / "segmentation.nii.gz").write_text("old")
    write(tmp_path, "new")
    assert snapshot(tmp_path / "earlier-1") == {"result.json": stored.encode(), "segmentation.nii.gz": b"old"}


def test_a_users_folder_and_an_input_are_never_moved(tmp_path):
    write(tmp_path, "outline", "mask")
    (tmp_path / "result-segment").mkdir()
    (tmp_path / "result-segment/notes").write_text("the user's")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="a folder of this name"):
        write(tmp_path, "new", "result-segment")
    with pytest.raises(InputError, match="replace this input"):
        write(tmp_path, "new", "mask", inputs=[tmp_path / "mask"])
    assert snapshot(tmp_path) == before
    write(tmp_path, "grade", kind="grade")
    assert runs(tmp_path / "result-segment") == {"notes": "the user's"}
    assert runs(tmp_path / "earlier-1") == {"mask": "outline", "result.json": "outline"}


def test_a_page_without_its_result_is_kept_and_a_users_metrics_stay(tmp_path):
    (tmp_path / "report.html").write_bytes(page := sealed(b"another study"))
    write(tmp_path, "first", "report.html")
    assert (tmp_path / "earlier-1/report.html").read_bytes() == page
    (tmp_path / "metrics.json").write_text("{}")
    write(tmp_path, "second", "report.html")
    assert (tmp_path / "metrics.json").exists()


def test_a_failure_withdraws_only_its_own_jobs_result(tmp_path):
    write(tmp_path, "grade", "table", kind="grade")
    write(tmp_path, "outline", "mask")
    withdraw(tmp_path, "grade")
    assert runs(tmp_path) == {
        **dict.fromkeys(["mask", "result-segment/mask", "result-segment/result.json"], "outline"),
        **dict.fromkeys(["earlier-1/result-grade/table", "earlier-1/result-grade/result.json"], "grade"),
        "earlier-1/table": "grade",
    }


_NAMES = st.sampled_from(["mask", "picture", "segmentation.nii.gz", "segmentation.dcm", "scene.mrb"])
_KINDS = st.sampled_from(["localize", "segment", "grade"])
_STEPS = (
    st.tuples(st.just("job"), _KINDS, st.integers(1, 2), st.integers(0, 1), st.frozensets(_NAMES))
    | st.tuples(st.sampled_from(["edit", "single"]), _NAMES | st.sampled_from(["review.json", "report.html"]))
    | st.tuples(st.just("failure"), _KINDS)
)


@settings(max_examples=60)
@given(st.lists(_STEPS, min_size=2, max_size=8))
def test_no_order_of_jobs_edits_and_failures_loses_a_file_or_mixes_studies(steps):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        for number, (step, *what) in enumerate(steps):
            before = {content for content in snapshot(out).values() if content}
            if step == "edit":
                (out / what[0]).write_text(f"edit {number}")
                continue
            if step == "single":
                with staged_output(out) as staging:
                    (staging / what[0]).write_text(f"file {number}")
            elif step == "failure":
                withdraw(out, what[0])
                assert what[0] not in [one.kind for one in results_in(out)]
            else:
                kind, study, version, names = what
                write(
                    out, f"{kind}, study {study}, {version}, {sorted(names)}", *names, kind=kind, study=study
                )
                last, *others = results_in(out)
                assert (last.folder, last.kind, last.is_intact) == (out, kind, True)
                assert all(one.images == last.images and one.kind != kind for one in others)
                at_top = [path.read_text() for path in out.iterdir() if path.is_file()]
                assert not any(f"study {3 - study}" in text for text in at_top)
            assert before <= set(snapshot(out).values())
            assert not list(out.rglob(".brainrl-*"))


def _models(task):
    return {"models": {"localizer": {"task": task}}}


@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        ({"findings": [], **_models("tumor")}, "localize"),
        ({"findings": [], "segments": {}, **_models("tumor")}, "segment"),
        ({"findings": [], **_models("hippocampus")}, "localize_hippocampus"),
        ({"findings": [], "segments": {}, **_models("hippocampus")}, "segment_hippocampus"),
        ({"task": "grade", "prediction": "HGG", "class_names": {}}, "grade"),
        ({"task": "survival", "prediction": "long", "class_names": {}}, "survival"),
        ({"task": "dementia", "prediction": "control", **_models("hippocampus")}, "dementia"),
        ({"task": "radiomics", "features": 321}, "radiomics"),
        ({"task": "grade", "class_names": {}}, "predictions"),
        ({"kind": "analyze", "findings": []}, "analyze"),
        ({"task": "of another program"}, ""),
    ],
)
def test_a_stored_result_gets_its_kind_and_stays_as_it_is(tmp_path, stored, kind):
    (tmp_path / "result.json").write_text(json.dumps(stored))
    (read,) = results_in(tmp_path)
    assert (kind_of(stored), read.kind, read.content) == (kind, kind, stored)
