import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from brainrl import jobs
from brainrl.cohorts.results import CaseEvent
from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Volume, rotation
from brainrl.report.comparison import comparison_text
from brainrl.report.pages import write_report
from brainrl.report.privacy import without_paths
from brainrl.results import Finding, Localization, Step
from brainrl.reviews import Addition, Review, Verdict, read_result, read_review, run_id, write_review
from brainrl.storage.files import write_json
from brainrl.storage.staging import staged_output

MARKUP = "<script>document.title='run'</script>"
CARD = {"name": MARKUP, "task": "tumor", "scope": "Research.", "terms": "Some terms."}


def write_result(folder, seconds=1.0):
    steps = [
        Step(Box.aligned([-30 + n, 5, 10], [40 - 2 * n] * 3), "shrink", np.arange(3.0)) for n in range(5)
    ]
    result = Localization(
        [Finding("lesion", 0.87, steps, list("abc"))], Volume(np.zeros((1, 1, 1)), np.eye(4)), np.zeros(3),
        "t1", {"t1": "Jane Doe t1.nii.gz"}, {"localizer": CARD},
        warnings=["Jane Doe t1.nii.gz: its two orientations differ"], timings_s={"search": seconds},
    )  # fmt: skip
    with staged_output(folder) as staging:
        write_json(staging / "result.json", result.to_json())
        Image.new("RGB", (30, 20)).save(staging / "preview.png")
        write_report(staging, "P<1>")
    return folder


@pytest.fixture
def study(tmp_path):
    return write_result(tmp_path / "Jane Doe")


def reviewed(folder):
    turned = Box(np.array([1.5, 2, 3]), np.array([11.0, 12, 13]), rotation([10, 20, 30])[:3, :3])
    review = Review(
        run_id(read_result(folder)),
        [Verdict(1, "rejected", f"A vessel {MARKUP}", turned)],
        [Addition(Box.aligned([7, 8, 9], [4, 5, 6]), "accepted")],
    )
    write_review(folder, review)
    return review


def test_a_page_shows_the_findings_and_names_no_file(study):
    page = (study / "report.html").read_text()
    for shown in (
        "P&lt;1&gt;",
        "lesion, left",
        "0.87",
        "-26, 5, 10",
        "32 x 32 x 32",
        "<polyline",
        "Some terms.",
    ):
        assert shown in page
    assert "the t1 image: its two orientations differ" in page
    assert "Doe" not in page and "<script" not in page
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    assert jobs.report(study).read_text() == page


def test_a_review_is_read_back_and_shown(study, brainrl_command):
    written, read = reviewed(study), read_review(study)
    for name, values in vars(written.findings[0].box).items():
        assert np.array_equal(getattr(read.findings[0].box, name), values)
    assert brainrl_command("report", study)[0] == 0
    page = (study / "report.html").read_text()
    for shown in ("rejected", "A vessel &lt;script", "11 x 12 x 13", "Added, drawn", "7, 8, 9"):
        assert shown in page


def test_a_review_is_never_shown_against_a_later_run_nor_lost(study):
    earlier = reviewed(study)
    kept = (study / "review.json").read_bytes()
    write_result(study, seconds=2.0)
    assert read_review(study) is None
    assert "rejected" not in jobs.report(study).read_text()
    with pytest.raises(InputError, match="was run again"):
        write_review(study, earlier)
    write_review(study, Review(run_id(read_result(study))))
    assert kept in [path.read_bytes() for path in study.rglob("review*.json")]


def test_bad_reviews_and_folders_are_named(study, tmp_path, brainrl_command):
    run, no_box = run_id(read_result(study)), Box.aligned([0, 0, np.nan], [1, 1, 1])
    for verdict in (Verdict(2), Verdict(1, "maybe"), Verdict(1, box=no_box)):
        with pytest.raises(InputError):
            write_review(study, Review(run, [verdict]))
    (study / "review.json").write_text("[]")
    assert "cannot be read" in jobs.report(study).read_text()
    for content, cause in [
        ("{", "damaged"),
        ('{"format": 1, "findings": [3]}', "damaged"),
        ('{"format": 2}', "newer"),
    ]:
        (study / "result.json").write_text(content)
        status, _, errors = brainrl_command("report", study)
        assert status == 2 and cause in errors
    assert "has no result.json" in brainrl_command("report", tmp_path)[2]


def test_a_cohort_classified_by_the_first_release_gets_its_pages(tmp_path):
    shared = {"format": 1, "task": "grade", "class_names": {"LGG": "grade 2-3", "HGG": "grade 4"}}
    (tmp_path / "A").mkdir()
    shared |= {"scope": "Research.", "models": {}, "accuracy": "AUC 0.9."}
    case = {
        "inputs": {"t1ce": "Doe_t1ce.nii.gz"}, "prediction": "HGG", "prediction_name": "grade 4",
        "probabilities": {"HGG": 0.75}, "cohort_probabilities": {"HGG": 0.9}, "age_only": None,
        "far_from_training": False, "shap": {"class": "HGG", "base_value": 0.5, "features": []},
    }  # fmt: skip
    write_json(tmp_path / "A/result.json", shared | case)
    write_json(tmp_path / "result.json", shared | {"warnings": ["B/Doe_t1ce.nii.gz: unreadable"]})
    (tmp_path / "predictions.csv").write_text("case,prediction,p_HGG\nA,HGG,0.75\nB,,\n")
    index = jobs.report(tmp_path).read_text()
    assert re.findall(r'href="([^"]*)', index) == ["./A/report.html"]
    assert "unreadable" in index and "Doe" not in index
    assert "Grade 4" in (tmp_path / "A/report.html").read_text()


def test_an_evaluation_shows_its_figures_and_links_its_scenes(tmp_path):
    estimate = {"value": 0.625, "ci95": [0.5, 0.75], "n": 8}
    entry = {"kind": "miss", "case": MARKUP, "center_ras_mm": [1, 2, 3], "picture": "g.png", "scene": "g.mrb"}
    kinds = {"miss": {"title": "Miss", "in_scans": 1, "on_slices": 0}}
    gallery = {"protocol": "A sample.", "kinds": kinds, "entries": [entry]}
    metrics = {"format": 1, "model": CARD, "methods": {"agent": {"iou": estimate}}, "gallery": gallery}
    write_json(tmp_path / "metrics.json", metrics)
    Image.new("RGB", (3, 2)).save(tmp_path / "g.png")
    (tmp_path / "g.mrb").touch()
    page = write_report(tmp_path).read_text()
    assert "<td>Box IoU</td><td>0.625 (0.500 to 0.750, n=8)</td>" in page
    assert 'href="./g.mrb"' in page and page.count("data:image/png") == 1 and "<script" not in page


def test_a_comparison_keeps_a_variants_name_whole(tmp_path):
    variant = {"about": "", "figures": {"test": {"iou": {"value": 0.5, "ci95": None, "n": 3}}}}
    metrics = {"format": 1, "task": "tumor", "scope": "", "protocol": "", "seeds": 1, "warnings": []}
    metrics["variants"] = {"a|<b>": variant}
    write_json(tmp_path / "metrics.json", metrics)
    assert r"| a\|\<b\> | 0.500 |" in comparison_text(metrics)
    assert "<td>a|&lt;b&gt;</td><td>0.500</td>" in write_report(tmp_path).read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/data/Doe, Jane/t1.nii: unreadable", "a file: unreadable"),
        ("C:\\scans\\Jane Doe\\SE2: no slices; try again", "a file: no slices; try again"),
        ("/data/P1 Jane Doe/t1.nii: empty", "a file: empty"),
        ("/data/P1: several (Doe_a.nii.gz, Doe_b.nrrd)", "P1: several (a file, a file)"),
        ("Jane Doe scan.nii was not read: its name is odd.", "A file was not read: its name is odd."),
        ("t1/t2 differ by 3 mm / slice; use *_seg.nii.gz", "t1/t2 differ by 3 mm / slice; use *_seg.nii.gz"),
    ],
)
def test_paths_leave_a_message_and_its_cause_stays(text, expected):
    assert without_paths(text, {"/data/P1": "P1"}) == expected


@given(st.text(), st.text(), st.none() | st.integers(0, 10**6))
def test_a_case_is_one_line_that_parses(case, cause, left):
    (line,) = str(CaseEvent(2, 9, "failed", case, left, cause)).splitlines()
    event = CaseEvent.parse(line + "\r\n")
    assert (event.finished, event.total, event.status, event.seconds_left) == (2, 9, "failed", left)
    assert event.case == case or not case.isprintable()


def test_a_report_loads_nothing_slow(study):
    code = "import sys; from brainrl import jobs; jobs.report(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, study], text=True).split()
    assert not {"torch", "matplotlib", "pandas", "scipy", "SimpleITK", "pydantic"} & set(loaded)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_loads_the_page_alone_with_names_as_text(study, tmp_path):
    reviewed(study)
    page = shutil.copy(jobs.report(study), tmp_path / "alone.html")
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
        "--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}",
        "--enable-logging=stderr", *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]  # fmt: skip
    shown = subprocess.run(
        [shutil.which("chromium"), *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "<h1>P&lt;1&gt;</h1>" in shown.stdout and "A vessel &lt;script&gt;" in shown.stdout
    assert "<script" not in shown.stdout and "CONSOLE" not in shown.stderr


def test_a_name_that_the_output_cannot_spell_is_no_error(study):
    command = [sys.executable, "-m", "brainrl", "report", study.rename(study.with_name("症例"))]
    ended = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (ended.returncode, ended.stderr) == (0, b"")
