"""What is recorded. A group starts in an empty folder, and what it puts under `in/` is not kept."""

import io
import itertools
import json
import os
import runpy
import shlex
import shutil
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import inputs
import numpy as np
from inputs import ball, hippocampi, shortened, tumor, tumor_free, write_case, write_cases
from safetensors.numpy import save_file
from scipy import ndimage
from scipy.spatial.transform import Rotation

from brainrl import jobs
from brainrl.imaging.geometry import Box, Volume

GROUPS = {}
TWO = ("t1ce", "flair")
BOX = "-27,8,30,50,60,46"
QUICK_CLASSIFIER = {"folds": 2, "agent.passes": 4}
QUICK_SELECTION = QUICK_CLASSIFIER | {"selection.runs": 2, "selection.members": 5, "selection.rounds": 3}
QUICK_DEMENTIA = {"folds": 2, "repeats": 1, "epochs": 2}


def group(function):
    GROUPS[function.__name__.replace("_", "-")] = function


def brainrl(line, status=0):
    """Run a command in this process, and add what it prints to `printed.txt`."""
    output, errors, started = io.StringIO(), io.StringIO(), time.process_time()
    arguments = mock.patch.object(sys, "argv", ["brainrl", *shlex.split(line)])
    with arguments, redirect_stdout(output), redirect_stderr(errors):
        try:
            runpy.run_module("brainrl", run_name="__main__")
            ended = 0
        except SystemExit as stop:
            ended = stop.code or 0
    with Path("printed.txt").open("a", encoding="utf-8") as stream:
        stream.write(f"$ brainrl {line}\n{output.getvalue()}[stderr]\n{errors.getvalue()}[exit {ended}]\n\n")
    print(f"  {time.process_time() - started:5.1f} s  {line}")
    if ended != status:
        print(f"UNEXPECTED exit status {ended}: {errors.getvalue()[-300:]}")


def real(name, case):
    shutil.copytree(Path(os.environ["BRAINRL_DATA"], name, "train", case), Path("in", case))
    return f"in/{case}"


def without_reference(study):
    return {name: volume for name, volume in study.items() if name != "seg"}


@group
def localize():
    brainrl("demo --out demo")
    brainrl("models")
    write_case("in/a", tumor())
    write_case("in/free", tumor_free(tumor()))
    brainrl("localize in/a --out search --scene --min-confidence 0.05")
    brainrl("localize in/a --out starts --point -25,10,28 --point 40,-10,20 --box 0,8,30,120,80,40")
    brainrl("localize --flair in/a/a_flair.nii --out plane --point -25,10,28 --plane axial")
    brainrl("localize in/free --out nothing")
    brainrl("localize in/missing --out refused", 2)
    brainrl("localize in/a --out refused --point 900,0,0", 2)
    brainrl("localize in/a --out refused --plane axial", 2)
    brainrl("localize --t1 in/a/a_seg.nii --out refused", 2)

    from brainrl.reviews import run_id

    box = {"center_ras_mm": [20, 4, 31], "size_mm": [8, 8, 6], "axes_ras": np.eye(3).tolist()}
    review = {
        "format": 1,
        "run": run_id(json.loads(Path("starts/result.json").read_text())),
        "note": "A <note>.",
        "findings": [{"number": 1, "decision": "accepted", "note": "Resized.", "box": box}],
        "added": [{"decision": "rejected", "note": "", "origin": "drawn", "box": box}],
    }
    Path("starts/review.json").write_text(json.dumps(review))
    brainrl("report starts --case-id reviewed")


@group
def segment():
    write_case("in/a", tumor())
    write_case("in/free", tumor_free(tumor(sequences=TWO)))
    brainrl("segment in/a --out search --scene")
    brainrl(f"segment in/a --out box --box {BOX}")
    brainrl("segment in/a --out mask --mask in/a/a_seg.nii")
    brainrl("segment in/a --out paper --preset dtcwt-drl")
    brainrl("segment --t1ce in/a/a_t1ce.nii --out core")
    brainrl("segment --flair in/a/a_flair.nii --out whole")
    brainrl("segment in/free --out nothing")
    brainrl("segment in/a --out refused --box 300,0,0,9,9,9", 2)
    brainrl("segment in/a --out refused --preset unknown", 2)
    brainrl("denoise in/a/a_flair.nii --out denoised.nii.gz")
    brainrl("denoise in/a/a_t2.nii --out denoised-t2.nii --sigma 20")


@group
def formats():
    study = without_reference(tumor(sequences=TWO))
    inputs.write_dicom("in/archive/one", study)
    brainrl("scan in/archive --out cases.csv")
    brainrl("segment in/archive/one --out dicom")
    brainrl("radiomics in/archive/one dicom/segmentation.dcm --out from-seg.csv")
    jobs.export_case(study, "exported-boxes", boxes=[Box.aligned((-27, 8, 30), (40, 50, 38))])
    jobs.export_case(study, "exported-mask", mask=tumor(sequences=TWO)["seg"])

    # Oblique, thick slices, with a bias field and a sequence that has moved.
    turn, moved = np.eye(4), np.eye(4)
    turn[:3, :3], moved[:3, 3] = Rotation.from_euler("z", 40, degrees=True).as_matrix(), (4, -3, 2)
    t1ce, flair, _ = tumor(sequences=TWO, part=np.s_[::2, ::2, ::4]).values()
    bias = np.linspace(0.6, 1.6, len(flair.array), dtype=np.float32)[:, None, None]
    flair = Volume(flair.array * bias, turn @ moved @ flair.affine)
    brain = Volume(np.uint8(t1ce.array > 0), turn @ t1ce.affine)
    write_case("in/raw", {"t1ce": Volume(t1ce.array, brain.affine), "flair": flair})
    write_case("in/own", {"brain": brain})
    brainrl("segment in/raw --brain-mask in/own/own_brain.nii --out raw")


@group
def turned():
    flair = tumor(sequences=["flair"], part=np.s_[::2, ::2, ::2])["flair"]
    write_case("in/a", {"flair": Volume(ndimage.rotate(flair.array, 45, order=0), flair.affine)})
    brainrl("segment in/a --out aligned")


@group
def real_tumor():
    case = real("glioma", "BraTS19_2013_2_1")
    brainrl(f"segment {case} --out study")
    brainrl(f"classify grade {case} --mask study/segmentation.nii.gz --out study")
    brainrl(f"classify survival {case} --mask study/segmentation.nii.gz --age 61 --out study")
    brainrl(f"radiomics {case} study/segmentation.nii.gz --out features.csv")
    brainrl(f"localize {real('lgg_raw', 'TCGA_CS_4941')} --out with-skull")


@group
def classify():
    write_case("in/a", tumor(sequences=TWO))
    Path("in/params.yaml").write_text(
        "setting: {binCount: 16, normalize: true, resampledPixelSpacing: [3, 3, 3]}"
    )
    brainrl("radiomics in/a/a_t1ce.nii in/a/a_seg.nii --out image.csv --label 3 --params in/params.yaml")
    brainrl("radiomics in/a in/a/a_seg.nii --out study.csv")
    brainrl("classify grade in/a --out grade")
    brainrl("classify survival in/a --mask in/a/a_seg.nii --age 61 --out survival")
    brainrl("classify survival in/a --mask in/a/a_seg.nii --age 5 --out no-estimate")
    brainrl("classify survival in/a --mask in/a/a_seg.nii --out refused", 2)
    brainrl("classify grade --flair in/a/a_flair.nii --out refused", 2)


@group
def hippocampus():
    write_case("in/slice", hippocampi(coronal=True, atrophy=0.8))
    volume, coronal = real("hippocampus3d", "OAS1_0040"), real("hippocampus2d", "OAS1_0003")
    brainrl(f"localize {volume} --target hippocampus --out volume")
    brainrl(f"segment {volume} --target hippocampus --out volume")
    brainrl(f"classify dementia {volume} --age 74 --out volume")
    brainrl(f"segment {coronal} --target hippocampus --out real-slice")
    brainrl(f"classify dementia {coronal} --age 73 --out real-slice")
    brainrl("localize in/slice --target hippocampus --out slice")
    brainrl("localize in/slice --target hippocampus --point 25,-15,-19 --out slice")
    brainrl("segment in/slice --target hippocampus --out outlined --scene")
    brainrl("classify dementia in/slice --age 74 --out dementia --scene")
    brainrl("classify dementia in/slice --age 105 --out no-estimate")
    brainrl("classify dementia in/slice --age 40 --out refused", 2)
    brainrl("segment in/slice --target hippocampus --mask in/slice/slice_seg.nii --out refused", 2)


@group
def cohorts():
    write_cases("in/tumors", [tumor(seed, TWO) for seed in range(3)], age=[50, 60, 70])
    Path("in/tumors/case2/case2_t1ce.nii").write_text("damaged")
    brainrl("scan in/tumors --out cases.csv")
    brainrl("localize cases.csv --out found --workers 1", 1)
    brainrl("segment in/tumors --out tumors --workers 1", 1)
    brainrl("classify survival in/tumors --mask seg --out tumors --workers 1", 1)
    brainrl("segment in/tumors --out tumors --workers 1", 1)
    brainrl("report tumors")
    brainrl("radiomics in/tumors --out features.csv --workers 1", 1)
    brainrl("localize in/tumors --out refused --point 0,0,0", 2)
    inputs.write_people("in/people", 2)
    brainrl("segment in/people --target hippocampus --out hippocampi --workers 1")
    brainrl("classify dementia in/people --out dementia --workers 1")


@group
def python():
    from brainrl.classify.estimator import DQNClassifier
    from brainrl.imaging.datasets import load_case
    from brainrl.localize.gym import GymBoxEnv
    from brainrl.localize.localizer import load_localizer
    from brainrl.localize.practice import PracticeImage, training_environment
    from brainrl.results import Start

    study, updates = without_reference(tumor(sequences=TWO)), []
    start = Start(Box.aligned((0, 8, 30), (120, 80, 40)))
    found = jobs.localize(study, starts=[start], step_gradcams=True, keep_prepared=True).findings[0]
    arrays = {f"gradcam {number}": step.gradcam.array for number, step in enumerate(found.trajectory)}
    outlined = jobs.segment(study, findings=[found.box], keep_prepared=True, progress=updates.append)
    arrays |= {
        name: volume.array for name, volume in {"labels": outlined.labels, **outlined.prepared}.items()
    }

    write_case("in/a", tumor(sequences=TWO))
    (localizer, _), case = load_localizer(), load_case(Path("in/a"))
    practice = PracticeImage(localizer.look(case.study)[0], case.labels > 0, case.study.sequences)
    environment = GymBoxEnv(training_environment(localizer.settings.volume_agent, [practice]))
    arrays |= environment.reset(seed=0)[0]
    arrays["rewards"] = np.array([environment.step(action)[1] for action in (3, 8, 0)])

    table = inputs.patients()
    features = np.array([table[f"f{number}"] for number in range(6)]).T
    arrays["probabilities"] = DQNClassifier(passes=4).fit(features, table["grade"]).predict_proba(features)
    save_file({name: np.ascontiguousarray(one) for name, one in arrays.items()}, "arrays.safetensors")
    values = {
        "progress": [(update.stage, update.done, update.total) for update in updates],
        "steps": [(step.name, step.changed_voxels) for step in outlined.steps],
        "volumes_ml": outlined.volumes_ml,
    }
    Path("values.json").write_text(json.dumps(values))


def write_tumors():
    write_cases("in/tumors", [tumor(seed, TWO) for seed in range(2)])
    write_cases("in/healthy", [tumor_free(tumor(seed, TWO)) for seed in (2, 4)])


@group
def train_tumor():
    write_tumors()
    brainrl(
        "train tumor in/tumors --healthy in/healthy --out default --steps-scale 0.0005 --seed 1 --credit Us"
    )
    # The paper's agent takes 300 steps on every slice, so it gets few.
    write_cases("in/thin", [tumor(seed, TWO, np.s_[26:172:2, 90:190:2, 112:128:2]) for seed in range(2)])
    brainrl("train tumor in/thin --out paper --preset sbl-dqn --steps-scale 0.001")
    brainrl("localize in/thin/case0 --model paper --out with-paper")
    brainrl("train tumor in/tumors --out tuned --start-from shipped --steps-scale 0.002")


@group
def train_segment():
    write_tumors()
    brainrl("train segment in/tumors --out default --steps-scale 0.001")
    brainrl("train segment in/tumors --out paper --preset dtcwt-drl --steps-scale 0.005")
    brainrl(f"segment in/tumors/case0 --model paper --box {BOX} --out with-paper")


@group
def evaluate():
    write_tumors()
    brainrl("evaluate tumor in/tumors/case0 --healthy in/healthy --thorough --out tumor")
    brainrl("evaluate segment in/tumors/case0 --thorough --out segment")


@group
def train_slices():
    inputs.write_people("in/slices", 3)
    inputs.write_people("in/volumes", 2, coronal=False)
    brainrl("train hippocampus in/slices --volumes in/volumes --out default --steps-scale 0.002")
    brainrl("train hippocampus in/slices --out paper --preset hippocampus-2d --steps-scale 0.001")
    brainrl("localize in/slices/case0 --target hippocampus --model paper --out with-paper")
    brainrl("evaluate hippocampus in/slices --thorough --out scores")


@group
def train_volumes():
    inputs.write_people("in/volumes", 2, coronal=False)
    brainrl("train hippocampus in/volumes --out default --steps-scale 0.001")
    brainrl("train hippocampus in/volumes --out paper --preset hippocampus-3d --steps-scale 0.001")
    brainrl("evaluate hippocampus in/volumes/case0 --out scores")


@group
def train_dementia():
    inputs.write_people("in/people")
    default, paper = (shortened("dementia", name, QUICK_DEMENTIA) for name in ("default", "fusion-net"))
    brainrl(f"train dementia in/people --preset {default} --out default")
    brainrl(f"train dementia in/people --preset {paper} --out paper")
    brainrl("classify dementia in/people/case1 --age 70 --model paper --out with-paper")
    brainrl(f"evaluate dementia in/people --preset {default} --out scores")
    brainrl("evaluate dementia in/people --model shipped --out held-out")


@group
def train_classifier():
    inputs.write_table("in/table.csv", inputs.patients())
    grade, survival = (shortened(task, "default", QUICK_CLASSIFIER) for task in ("grade", "survival"))
    brainrl(f"train grade in/table.csv --preset {grade} --out grade")
    brainrl("classify grade in/table.csv --model grade --out predictions")
    brainrl("evaluate grade in/table.csv --model grade --only age!=50 --out held-out")
    brainrl(f"evaluate survival in/table.csv --preset {survival} --ablation --out scores")
    paper = shortened("survival", "gliosurvqnet", QUICK_SELECTION)
    brainrl(f"train survival in/table.csv --preset {paper} --out paper")
    swarms = shortened("grade", "optimizers", QUICK_SELECTION)
    brainrl(f"train grade in/table.csv --preset {swarms} --out swarms")


@group
def train_images():
    grades = ["HGG" if number % 3 else "LGG" for number in range(12)]
    write_cases("in/balls", [ball(n, grade == "HGG") for n, grade in enumerate(grades)], grade=grades)
    paper = shortened("grade", "gliosurvqnet", QUICK_SELECTION | {"augment_copies": 1, "regions": ["whole"]})
    brainrl(f"train grade in/balls --preset {paper} --out paper")
    portable = shortened("grade", "portable", QUICK_CLASSIFIER)
    brainrl(f"train grade in/balls --preset {portable} --sequence t1ce --out portable")
    brainrl(
        "classify grade in/balls/case1 --mask in/balls/case1/case1_seg.nii --model paper --out with-paper"
    )


@group
def compare():
    write_tumors()
    inputs.write_people("in/slices", 3)
    inputs.write_table("in/table.csv", inputs.patients())
    # The budget is in CPU time. On this clock every update takes a second.
    with mock.patch("time.thread_time", itertools.count(0.0).__next__):
        budget = "--minutes 0.03 --workers 1"
        brainrl(f"compare tumor in/tumors {budget} --seeds 1 --variant ppo --variant dueling-dqn --out tumor")
        brainrl(f"compare hippocampus in/slices {budget} --seeds 2 --out hippocampus")
    preset = shortened("grade", "default", QUICK_CLASSIFIER)
    brainrl(f"compare grade in/table.csv --preset {preset} --seeds 2 --workers 1 --out grade")
