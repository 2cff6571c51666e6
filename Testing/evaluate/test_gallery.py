import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from brainrl import jobs
from brainrl.evaluate.examples import KINDS, Example, mask_examples, scan_examples
from brainrl.evaluate.localization import ScanReference
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Box, Grid, as_slices
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.jobs.evaluation import run_evaluation
from brainrl.report.gallery import PER_KIND, Gallery

LESION = np.array([[4, 6, 2], [44, 26, 12]])
ELSEWHERE = np.array([[48, 30, 2], [54, 36, 8]])


def filled(*boxes, shape=(60, 40, 16)):
    mask = np.zeros(shape, bool)
    for bounds in boxes:
        mask[as_slices(bounds)] = True
    return mask


def case_of(name, mask):
    image = np.random.default_rng(0).normal(size=(*mask.shape, 4)).astype(np.float32) + 3 * mask[..., None]
    study = PreparedStudy(image, np.ones_like(mask), Grid(mask.shape, np.eye(4)), ("t1",))
    return LabelledCase(name, study, mask.view(np.uint8))


@pytest.mark.parametrize(
    ("box", "target", "kind"),
    [
        (LESION, None, "false_positive"),
        (None, LESION, "miss"),
        (ELSEWHERE, LESION, "miss"),
        (LESION + np.array([16, 0, 0]), LESION, "low_overlap"),
        (LESION + np.array([6, 0, 0]), LESION, "center_error"),
        (LESION + np.array([5, 0, 0]), LESION, "success"),
    ],
)
def test_kinds(box, target, kind):
    assert Example(box, target).kind == kind


def test_a_duplicate_is_false_and_an_unclaimed_lesion_is_missed():
    scan = ScanReference("", filled(LESION, ELSEWHERE)).score([LESION, LESION])
    examples = list(scan_examples(scan, [0.9, 0.6]))
    assert [one.kind for one in examples] == ["success", "false_positive", "miss"]
    assert examples[1].figures == {"confidence": 0.6}


def test_a_hollow_mask_has_low_overlap_though_its_box_is_right():
    hollow = filled(LESION) & ~filled(LESION + np.array([[1], [-1]]))
    whole, *slices = mask_examples(hollow, ScanReference("", filled(LESION)))
    assert (whole.kind, whole.figures["iou"], whole.on_slice) == ("low_overlap", 1, False)
    assert [one.kind for one in slices] == ["success", *["low_overlap"] * 8, "success"]


def test_the_sample_is_equal_spread_over_cases_and_prefers_whole_scans(tmp_path):
    gallery, thin = Gallery(), np.array([[4, 6, 5], [44, 26, 6]])
    for name in "abcd":
        examples = [Example(LESION, LESION)] * (9 if name == "a" else 1) + [
            Example(None, thin, on_slice=True)
        ] * 3
        gallery.add(case_of(name, filled(LESION)), examples + [Example(None, LESION)] * (name == "d"))
    written = gallery.write(tmp_path)
    successes, misses = ([e for e in written["entries"] if e["kind"] == kind] for kind in ("success", "miss"))
    assert sorted(entry["case"] for entry in successes) == list("abcd")
    assert [entry["on_slice"] for entry in misses] == [False] + [True] * (PER_KIND - 1)
    assert (written["kinds"]["success"]["in_scans"], written["kinds"]["miss"]["on_slices"]) == (12, 12)


def evaluate(out, gallery):
    metrics = {"format": 1, "scope": "", "methods": {"agent": {}}}
    run_evaluation(out, lambda: (metrics, lambda folder: metrics.update(gallery=gallery.write(folder))))


def test_a_second_evaluation_sets_the_first_aside_and_leaves_the_users_files(tmp_path):
    (tmp_path / "gallery-miss-1 with my notes.mrb").touch()
    for example in (Example(None, LESION), Example(LESION, LESION)):
        gallery = Gallery()
        gallery.add(case_of("a", filled(LESION)), [example])
        evaluate(tmp_path, gallery)
    assert {path.name for path in tmp_path.iterdir()} == {
        "metrics.json",
        "report.html",
        "gallery-success-1.png",
        "gallery-success-1.mrb",
        "gallery-miss-1 with my notes.mrb",
        "earlier-1",
    }
    assert {path.name for path in (tmp_path / "earlier-1").iterdir()} == {
        "metrics.json",
        "report.html",
        "gallery-miss-1.png",
        "gallery-miss-1.mrb",
    }


def test_a_single_coronal_slice_is_shown_with_the_patients_right_on_the_left(tmp_path):
    right = np.array([[45, 0, 4], [55, 1, 12]])
    gallery = Gallery()
    gallery.add(case_of("a", filled(right, shape=(60, 1, 16))), [Example(right, right, "right hippocampus")])
    (entry,) = gallery.write(tmp_path)["entries"]
    columns = np.nonzero((np.array(Image.open(tmp_path / entry["picture"])) == (255, 212, 0)).all(axis=-1))[1]
    assert 0 < columns.max() < 180


@pytest.mark.parametrize("job", ["evaluate_tumor", "evaluate_segment"])
def test_an_evaluation_describes_its_gallery_and_can_be_repeated_inside_its_data(job, tmp_path, save_case):
    lesion = Box.aligned((25, -10, 28), (26, 30, 20))
    volumes, labels = phantom_study(0, [lesion], ("t1ce", "flair"), spacing_mm=3)
    labels.array[as_slices(labels.grid.bounds_of(Box.aligned((-30, -40, 20), (9, 9, 9))))] = (
        2  # Nothing shows.
    )
    save_case(tmp_path / "smith", volumes, labels)
    out = tmp_path / "scores"
    metrics = getattr(jobs, job)(tmp_path, out)
    assert json.loads((out / "metrics.json").read_text())["gallery"] == metrics["gallery"]
    entries = {one["kind"]: one for one in metrics["gallery"]["entries"] if not one["on_slice"]}
    assert set(metrics["gallery"]["kinds"]) == set(KINDS)
    assert np.allclose(entries["success"]["center_ras_mm"], lesion.center_ras_mm, atol=4)
    assert np.allclose(entries["miss"]["center_ras_mm"], (-30, -40, 20), atol=4)
    for entry in metrics["gallery"]["entries"]:
        assert entry["case"] == "smith" and Image.open(out / entry["picture"]).width > 300
        with zipfile.ZipFile(out / entry["scene"]) as bundle:
            assert not any(b"smith" in bundle.read(name) for name in bundle.namelist())
    if job == "evaluate_tumor":
        assert metrics["froc"]["agent"]["points"][0]["recall"] == 0.5
        assert all((out / metrics[name]["picture"]).exists() for name in ("froc", "calibration"))
        assert jobs.evaluate_tumor(tmp_path, out)["gallery"] == metrics["gallery"]
