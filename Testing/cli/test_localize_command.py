import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from brainrl.imaging.formats.io import read_volume, write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.synthetic.phantom import DEMO_LESION
from brainrl.storage.models import SHIPPED


@pytest.fixture(scope="module")
def case(tmp_path_factory, phantom, save_case):
    folder = tmp_path_factory.mktemp("Doe Jane") / "case1"
    save_case(folder, {name: phantom[0][name] for name in ("t1ce", "flair")})
    (folder / "case1_seg.nii.gz").write_text("Unreadable, to prove that it is not read.")
    return folder


def test_localize_writes_the_documented_files(brainrl_command, case, tmp_path):
    status, output, _ = brainrl_command("localize", case, "--out", tmp_path)
    assert status == 0
    assert "left" in output
    assert "research only" in output
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "gradcam.nii.gz",
        "preview.png",
        "report.html",
        "result.json",
    ]
    text = (tmp_path / "result.json").read_text()
    assert "Doe Jane" not in text
    result = json.loads(text)
    assert result.keys() >= {"format", "scope", "inputs", "models", "warnings", "timings_s"}
    (finding,) = result["findings"]
    assert np.allclose(finding["center_ras_mm"], DEMO_LESION.center_ras_mm, atol=3)
    last = finding["trajectory"][-1]
    assert (last["center_ras_mm"], last["size_mm"]) == (finding["center_ras_mm"], finding["size_mm"])
    assert len(last["q_values"]) == len(finding["actions"])
    assert read_volume(tmp_path / "gradcam.nii.gz").grid.matches(read_volume(case / "case1_t1ce.nii.gz").grid)

    axial = np.asarray(Image.open(tmp_path / "preview.png"))[21:381, :360]
    box_columns = np.flatnonzero((axial == (255, 212, 0)).all(axis=-1).any(axis=0))
    bright_columns = np.nonzero((axial[20:-20, 20:-20] > 235).all(axis=-1))[1] + 20
    assert box_columns.min() > 180, "the patient's left belongs on the picture's right"
    assert box_columns.min() < np.median(bright_columns) < box_columns.max()


def test_the_demo_says_that_it_is_synthetic(brainrl_command, tmp_path):
    status, output, _ = brainrl_command("demo", "--out", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (status, len(result["findings"])) == (0, 1)
    assert "Synthetic" in output
    assert "Synthetic" in result["warnings"][0]


def test_a_point_on_a_slice(brainrl_command, case, tmp_path):
    assert (
        brainrl_command("localize", case, "--out", tmp_path, "--point", "-27,8,30", "--plane", "axial")[0]
        == 0
    )
    (finding,) = json.loads((tmp_path / "result.json").read_text())["findings"]
    assert (finding["center_ras_mm"][2], finding["size_mm"][2]) == (30, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "empty"), (b"words", "unreadable"), (0, "empty"), (5, "constant")],
)
def test_a_bad_image_gets_status_2_and_one_line(brainrl_command, tmp_path, content, cause):
    path = tmp_path / "scan.nii.gz"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        write_volume(Volume(np.full((30, 30, 30), content, np.int16), np.eye(4)), path)
    status, _, errors = brainrl_command("localize", "--flair", path, "--out", tmp_path / "out")
    (line,) = errors.splitlines()
    assert status == 2
    assert "scan.nii.gz" in line
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(brainrl_command, case, tmp_path):
    precious = shutil.copy(case / "case1_flair.nii.gz", tmp_path / "gradcam.nii.gz")
    status, _, errors = brainrl_command("localize", "--flair", precious, "--out", tmp_path)
    assert (status, "replace this input" in errors) == (2, True)
    assert list(tmp_path.iterdir()) == [precious]
    assert precious.read_bytes() == (case / "case1_flair.nii.gz").read_bytes()


def test_a_full_disk_leaves_the_earlier_result_whole(brainrl_command, case, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "preview.png").write_text("earlier")
    monkeypatch.setattr("brainrl.jobs.study_files.write_volume", full)
    status, _, errors = brainrl_command("localize", case, "--out", tmp_path)
    assert (status, "No space left" in errors) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("weights.safetensors", "x", "damaged"),
        ("model.json", "{", "damaged"),
        ("model.json", '{"format": 99}', "newer"),
    ],
)
def test_a_bad_model_is_refused(brainrl_command, case, tmp_path, file, content, cause):
    model = shutil.copytree(SHIPPED / "tumor", tmp_path / "model")
    (model / file).write_text(content)
    status, _, errors = brainrl_command("localize", case, "--out", tmp_path / "out", "--model", model)
    assert (status, cause in errors) == (2, True)


def test_help_loads_no_heavy_library():
    code = "import atexit, sys, brainrl.cli; atexit.register(lambda: print(*sys.modules)); brainrl.cli.main()"
    heavy = {"torch", "scipy"}
    for words, unwanted in (([], {*heavy, "numpy", "pydantic"}), (["train", "tumor"], heavy)):
        printed = subprocess.check_output([sys.executable, "-c", code, *words, "--help"], text=True)
        assert "Usage:" in printed and not unwanted & set(printed.splitlines()[-1].split())


def test_shipped_models_are_listed_and_small(brainrl_command):
    assert "tumor:" in brainrl_command("models")[1]
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 30e6
