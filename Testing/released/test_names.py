"""Every name that a released manual shows, whatever the manual says today. Add to these, and drop none."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import brainrl
from brainrl import jobs

TRAINED = ("tumor", "segment", "hippocampus", "dementia", "classifier")
NAMES = {
    "classify.estimator": "DQNClassifier",
    "cohorts.results": "CaseEvent.parse",
    "errors": "Cancelled InputError",
    "imaging.datasets": "load_case",
    "imaging.geometry": "Box.aligned Volume",
    "imaging.preparing.registration": "align_to_template",
    "jobs": "demo demo_study localize localize_hippocampus segment segment_hippocampus denoise radiomics "
    "study_radiomics classify_study classify_table classify_cohort classify_dementia run_cohort scan report "
    "compare list_models " + " ".join(f"train_{task} evaluate_{task}" for task in TRAINED),
    "localize.gym": "GymBoxEnv",
    "localize.localizer": "load_localizer",
    "localize.practice": "PracticeImage training_environment",
    "results": "Start",
    "reviews": "findings_folder read_review run_id write_review",
    "storage.kinds": "kind_of",
}
KEYWORDS = {
    "localize": "out starts step_gradcams keep_prepared progress",
    "segment": "out boxes findings mask keep_prepared progress",
    "run_cohort": "workers on_case",
}

STUDY, MANY = "t1 t1ce t2 flair brain-mask", "workers scheduler"
TABLE = "labels only case-column grade-column survival-column event-column age-column"
OPTIONS = {
    "demo": "out",
    "localize": f"out {STUDY} {MANY} target model point box plane min-confidence scene device",
    "segment": f"out {STUDY} {MANY} target box mask preset model tumor-model min-confidence scene device",
    "denoise": "out sigma",
    "radiomics": f"out {MANY} label params",
    "scan": "out rules",
    "report": "case-id",
    "models": "help",
    "compare": f"out {TABLE} {MANY} test minutes seeds variant grid model preset",
    "classify dementia": f"out {MANY} t1 brain-mask age model labels scene",
    "train tumor": "out preset healthy start-from seed steps-scale credit",
    "train segment": "out preset steps-scale",
    "train hippocampus": "out preset volumes",
    "train dementia": "out preset labels case-column diagnosis-column age-column",
    "evaluate tumor": "out model healthy thorough seed",
    "evaluate segment": "out model thorough seed",
    "evaluate hippocampus": "out model thorough seed",
    "evaluate dementia": "out model preset labels pretrained",
}
for task in ("grade", "survival"):
    OPTIONS[f"classify {task}"] = f"out {STUDY} {MANY} mask age model labels"
    OPTIONS[f"train {task}"] = f"out {TABLE} preset params sequence segment"
    OPTIONS[f"evaluate {task}"] = f"out {TABLE} preset params sequence segment model ablation repeats"

PRESETS = {
    "tumor": "default sbl-dqn",
    "segment": "default dtcwt-drl",
    "hippocampus": "volume slice hippocampus-2d hippocampus-3d",
    "grade": "default portable gliosurvqnet selected optimizers",
    "survival": "default portable gliosurvqnet",
    "dementia": "default roi-net global-net fusion-net default-3d roi-net-3d global-net-3d fusion-net-3d",
    "compare": "tumor hippocampus",
}

BOTH = (
    "installPackages submit setBrainMask writeReport runCohort openCohort rebuildReports scan evaluate "
    "compare denoise listModels"
)
METHODS = {
    "localizer": f"{BOTH} localize setStatus score outline exportMask train setTarget setKeepPrepared "
    "trainOutliner openCase stepCase setNote saveReview",
    "classifier": f"{BOTH} classify showSlice classifyTable measure measureCohort",
}


@pytest.mark.parametrize("module", NAMES)
def test_imports(module):
    for name in NAMES[module].split():
        assert callable(pkgutil.resolve_name(f"brainrl.{module}:{name}"))


@pytest.mark.parametrize("job", KEYWORDS)
def test_keywords(job):
    assert set(KEYWORDS[job].split()) <= set(inspect.signature(getattr(jobs, job)).parameters)


@pytest.mark.parametrize("command", OPTIONS)
def test_options(command, brainrl_command):
    _, help_text, _ = brainrl_command(*command.split(), "--help")
    assert set(OPTIONS[command].split()) <= set(re.findall(r"(?m)^ {2}--([\w-]+)", help_text))


@pytest.mark.parametrize("task", PRESETS)
def test_presets(task):
    shipped = Path(brainrl.__file__).parent.glob(f"presets/{task}/*.toml")
    assert set(PRESETS[task].split()) <= {path.stem for path in shipped}


@pytest.mark.parametrize("logic", METHODS)
def test_methods_of_the_logic(logic, shown_in_slicer):
    assert set(METHODS[logic].split()) <= set(shown_in_slicer("0.2.0")["methods"][logic])
