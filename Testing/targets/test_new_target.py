"""A new target is one module and a preset in a copy of the package, with no other edit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bilateral.heads import labelled_slice

import brainrl
from brainrl.imaging.geometry import Box, Volume, translation
from brainrl.imaging.synthetic.phantom import phantom_study

CYST = """
from brainrl.imaging.labels import Part
from brainrl.targets.target import Target

TARGET = Target(
    name="cyst",
    plural="cysts",
    scope="A toy.",
    sequences=("t2",),
    parts={"cyst": Part("cyst", (0, 200, 255), ("367643001", "Cyst"), label=1)},
)
"""
CYST_PRESET = """
drop_sequences = false
synthetic_lesions = 0
practice_images = 2
plain_images = 0
calibration_images = 2
evidence = { widths = [8, 8], steps = 80, batch = 2, patch_mm = 32, settling_patch_mm = 32, learning_rate = 0.02, synthetic_lesions = false }
volume_agent = { steps = 2 }
slice_agent = { steps = 2, environment = { dimensions = 2 } }
"""  # noqa: E501
AMYGDALA = """
from brainrl.targets.target import Bilateral, Target, sided_parts

TARGET = Target(
    name="amygdala",
    plural="amygdalae",
    scope="A toy.",
    sequences=("t1",),
    parts=sided_parts("amygdala", ("4958002", "Amygdala")),
    bilateral=Bilateral(),
)
"""
AMYGDALA_PRESET = """
practice_images = 2
augmentation = { flip_chance = [0.5, 0, 0], warp_chance = 0 }
evidence = { widths = [16, 16, 16], steps = 150, batch = 4, patch_mm = 48, settling_patch_mm = 48, learning_rate = 0.01, synthetic_lesions = false }
agent = { steps = 2, environment = { dimensions = 2 } }
outlining = { widths = [8, 8], patch_mm = 16, wavelet_start_share = 0, synthetic_lesion_share = 0, imitation = { steps = 1 }, reinforcement = { steps = 1 } }
"""  # noqa: E501
COMMANDS = """
import os
import sys
from brainrl.cli import app

name, box = sys.argv[1:]
for command in (
    f"train {name} data --out model",
    f"localize data/case0 --target {name} --model model --box {box} --out found",
    f"segment data/case0 --target {name} --model model --min-confidence 0 --scene --out outlined",
    f"segment data --target {name} --model model --workers 1 --out cohort",
    f"evaluate {name} data --model model --out scores",
    "report outlined --case-id Toy",
):
    assert not app(command.split(), standalone_mode=False), command

from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.bundle import StandaloneScene

standalone = StandaloneScene(os.getcwd())
scene = standalone.scene
assert scene.ReadFromMRB(os.path.abspath("outlined/scene.mrb"), False)
(run,), (outline,) = RunNodes.all(scene), OutlineNodes.all(scene)
segments = outline.segmentation.GetSegmentation().GetSegmentIDs()
print("scene:", run.target.name, outline.target.name, *segments, sep=";")
standalone.close()
"""


def cyst_case(seed):
    lesion = Box.aligned((25 - 50 * (seed % 2), 8 * seed - 20, 28), (26, 30, 20))
    volumes, labels = phantom_study(seed, [lesion], ["t2"], spacing_mm=2)
    affine = labels.affine @ translation([0, 0, 38])
    mask = (labels.array > 0).astype(np.uint8)
    image = np.where(mask, 2000, volumes["t2"].array)
    return {"t2": Volume(image[:, :, 38:62], affine)}, Volume(mask[:, :, 38:62], affine)


def amygdala_case(seed):
    image, labels = labelled_slice(seed)
    return {"t1": Volume(np.where(labels.array > 0, np.float32(400), image.array), image.affine)}, labels


@pytest.mark.parametrize(
    ("name", "module", "preset", "make_case", "box", "parts"),
    [
        ("cyst", CYST, CYST_PRESET, cyst_case, "25,-20,28,26,30,20", ["cyst"]),
        (
            "amygdala",
            AMYGDALA,
            AMYGDALA_PRESET,
            amygdala_case,
            "-25,-15,-19,20,1,12",
            ["left amygdala", "right amygdala"],
        ),
    ],
    ids=["lesions", "bilateral"],
)
def test_a_new_target_is_trained_run_evaluated_reported_and_shown(
    tmp_path, save_case, name, module, preset, make_case, box, parts
):
    package = tmp_path / "brainrl"
    shutil.copytree(Path(brainrl.__file__).parent, package)
    (package / f"targets/{name}.py").write_text(module)
    (package / f"presets/{name}").mkdir()
    (package / f"presets/{name}/default.toml").write_text(preset)
    for seed in range(3):
        save_case(tmp_path / f"data/case{seed}", *make_case(seed))

    command = [sys.executable, "-c", COMMANDS, name, box]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]

    found, outlined = (
        json.loads((tmp_path / out / "result.json").read_text()) for out in ("found", "outlined")
    )
    assert (found["kind"], outlined["kind"]) == (f"localize_{name}", f"segment_{name}")
    assert len(found["findings"]) == 1
    sizes = outlined.get("areas_mm2") or outlined["volumes_ml"]
    assert list(sizes) == parts and all(sizes.values())
    page = (tmp_path / "outlined/report.html").read_text().lower()
    assert all(part in page for part in parts) and "tumor" not in page and "hippocamp" not in page
    assert (tmp_path / "cohort/summary.csv").read_text().count("done") == 3
    assert json.loads((tmp_path / "scores/metrics.json").read_text())["scope"] == "A toy."
    assert (tmp_path / "scores/report.html").is_file()
    assert ";".join(["scene:", name, name, *parts]) in ran.stdout
