"""Stores what a release writes, as `<version>.tar.xz` beside this file. Run it once for each release:

    python Testing/released/store.py CHECKOUT_OF_THE_RELEASE

All inputs are synthetic. To keep the archive small, pictures shrink as they are saved, and the gallery's
scenes, which BrainRL never reads, are left out.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from PIL import Image

HERE = Path(__file__).resolve().parent
RELEASE = Path(sys.argv[1]).resolve()
sys.path[:0] = [str(RELEASE), str(HERE.parent / "golden")]

import inputs  # noqa: E402
from groups import QUICK_CLASSIFIER, QUICK_SELECTION, TWO, brainrl  # noqa: E402

from brainrl import __version__  # noqa: E402

BOX = "-27,8,30,50,60,38"
EVIDENCE = {"widths": [8, 8], "steps": 150, "batch": 2, "patch_mm": 32, "settling_patch_mm": 32}
OUTLINING = {"widths": [8, 8], "patch_mm": 32, "imitation.steps": 120, "reinforcement.steps": 2}
FACES = {"steps": 100, "network.widths": [4], "network.hidden": [16, 12], "dqn.batch": 16, "dqn.episodes": 8}
PAPER = {"steps": 20, "network.widths": [4, 4, 4], "network.hidden": [8, 8], "environment.max_steps": 6}


def under(prefix, settings):
    return {f"{prefix}.{key}": value for key, value in settings.items()}


def train(name, task, data, preset, changes, use):
    """Train a tiny model, and keep the command that uses it beside that command's result."""
    brainrl(f"train {task} {data} --preset {inputs.shortened(task, preset, changes)} --out models/{name}")
    brainrl(command := f"{use} --model models/{name} --out answers/{name}")
    Path("answers", name, "command.txt").write_text(command.partition(" --out")[0])
    Path("answers", name, "report.html").unlink(missing_ok=True)
    Path("answers", name, "gradcam.nii.gz").unlink(missing_ok=True)


def tumors():
    part = np.s_[26:172:3, 90:190:3, 78:128:3]
    inputs.write_cases("tumors", [inputs.tumor(seed, TWO, part) for seed in range(2)], age=[61, 48])
    inputs.write_table("table.csv", inputs.patients(24))
    case, masked = "tumors/case0", "tumors/case0 --mask tumors/case0/case0_seg.nii"
    brainrl(f"localize {case} --out results/localize")
    brainrl(f"segment {case} --out results/segment")
    brainrl(f"classify grade {masked} --out results/grade")
    brainrl(f"classify survival {masked} --age 61 --out results/survival")
    brainrl("classify survival tumors --mask *_seg.nii --out results/predictions")
    brainrl(f"evaluate tumor {case} --out results/evaluate-tumor")
    brainrl(f"evaluate segment {case} --out results/evaluate-segment")
    preset = inputs.shortened("grade", "default", QUICK_CLASSIFIER)
    brainrl(f"evaluate grade table.csv --preset {preset} --out results/evaluate-grade")

    few = {"practice_images": 2, "calibration_images": 4, "plain_images": 0, "synthetic_lesions": 0}
    default = few | under("evidence", EVIDENCE) | under("volume_agent", FACES) | under("slice_agent", FACES)
    train("tumor", "tumor", "tumors", "default", default, f"localize {case} --box {BOX}")
    paper, on_slice = few | under("slice_agent", PAPER), f"localize {case} --box {BOX} --plane axial"
    train("sbl-dqn", "tumor", "tumors", "sbl-dqn", paper, on_slice)
    train("segment", "segment", "tumors", "default", OUTLINING, f"segment {masked}")
    small = {"agent.hidden": 8, "agent.members": 2, "agent.passes": 30}
    train("grade", "grade", "table.csv", "default", QUICK_CLASSIFIER | small, "classify grade table.csv")
    paper = QUICK_SELECTION | {"agent.hidden": 8}
    train("survival", "survival", "table.csv", "gliosurvqnet", paper, "classify survival table.csv")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(RELEASE), str(RELEASE / "Testing")])}
    subprocess.run([sys.executable, HERE / "in_slicer.py", "save"], env=environment, check=True)


def hippocampi():
    inputs.write_people("in/people")
    inputs.write_people("in/volumes", 2, coronal=False)
    shutil.copytree("in/people/case1", "slice")
    inputs.write_case(
        "volume", {"t1": inputs.cut(inputs.hippocampi(coronal=False)["t1"], *np.s_[::2, ::2, ::2])}
    )
    on_slice, on_volume = (f"{case} --target hippocampus" for case in ("slice", "volume"))
    brainrl(f"localize {on_volume} --out results/localize-hippocampus")
    brainrl(f"segment {on_slice} --out results/segment-hippocampus")
    brainrl("classify dementia slice --age 74 --out results/dementia")
    brainrl("evaluate hippocampus slice --out results/evaluate-hippocampus")
    brainrl("evaluate dementia in/people --model shipped --out results/evaluate-dementia")

    default = {"practice_images": 4} | under("evidence", EVIDENCE) | under("agent", FACES)
    default |= under("outlining", OUTLINING) | {"evidence.steps": 400, "evidence.widths": [8, 8, 8]}
    paper = {"practice_images": 2} | under("agent", PAPER)
    unsure = f"segment {on_slice} --min-confidence 0.01"
    train("hippocampus-slice", "hippocampus", "in/people", "slice", default, unsure)
    started = f"localize {on_volume} --box 25,-22,-13,30,40,26"
    train("hippocampus-volume", "hippocampus", "in/volumes", "volume", default, started)
    train("hippocampus-2d", "hippocampus", "in/people", "hippocampus-2d", paper, f"localize {on_slice}")
    train("hippocampus-3d", "hippocampus", "in/volumes", "hippocampus-3d", paper, f"localize {on_volume}")
    quick = {"folds": 2, "repeats": 1, "epochs": 8}
    train("dementia", "dementia", "in/people", "default", quick, "classify dementia slice --age 74")


def reviewed_cohort():
    from brainrl.imaging.geometry import Box
    from brainrl.reviews import Addition, Review, Verdict, run_id, write_review

    brainrl("segment tumors --workers 1 --out results/cohort")
    folder = Path("results/cohort/case0")
    resized = Verdict(1, "accepted", "Checked on FLAIR.", Box.aligned((-26, 9, 30), (44, 52, 36)))
    drawn = Addition(Box.aligned((30, 4, 31), (9, 8, 7)), "rejected", "A vessel.")
    run = run_id(json.loads((folder / "result.json").read_text()))
    write_review(folder, Review(run, [resized], [drawn], "Seen twice."))


def save_small(image, *arguments, save=Image.Image.save, **options):
    save(image.convert("RGB").resize((24, 16)), *arguments, **options)


def anonymous(member):
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


with TemporaryDirectory() as scratch, chdir(scratch), mock.patch.object(Image.Image, "save", save_small):
    Path("in").mkdir()
    tumors()
    if __version__ != "0.1.0":
        hippocampi()
        reviewed_cohort()
    shutil.rmtree("in")
    for path in [Path("printed.txt"), *Path().glob("results/*/gallery-*.mrb")]:
        path.unlink()
    with tarfile.open(HERE / f"{__version__}.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymous)
