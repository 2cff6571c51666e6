import json
import os
import pickle
import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest

from brainrl import jobs
from brainrl.errors import Cancelled, InputError
from brainrl.evaluate.compare import bilateral, lesions
from brainrl.evaluate.compare.agents import AgentComparison
from brainrl.evaluate.compare.runs import ComparisonRun, finish_runs
from brainrl.evaluate.compare.variants import VariantGrid
from brainrl.imaging.geometry import Box, Volume, translation
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.parallel import run_each
from brainrl.presets import load_preset
from brainrl.progress import silent
from brainrl.targets import target_named

INSTANT = 1e-6
SMALL = """
[variants.first]
changes = { dqn = { batch = 8, episodes = 4 }, environment.max_steps = 3 }
[variants."<b>|ppo"]
changes.environment.max_steps = 3
ppo = { episodes = 4, horizon = 2, epochs = 1, minibatches = 1 }
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory, save_case):
    folder = tmp_path_factory.mktemp("compared")
    volumes, labels = phantom_study(0, [Box.aligned((25, -10, 28), (26, 30, 20))], ("flair",), spacing_mm=2)
    flair, labels = (
        Volume(one.array[:, :, 42:58], one.affine @ translation([0, 0, 42]))
        for one in (volumes["flair"], labels)
    )
    for name in ("train/smith", "train/jones", "test/miller"):
        save_case(folder / name, {"flair": flair}, labels)
    (folder / "grid.toml").write_text(SMALL)
    return folder


def test_a_cancelled_comparison_resumes_and_repeats_no_run(data, tmp_path, brainrl_command):
    def cancel(update):
        if update.stage == "Runs" and update.done == 3:
            raise Cancelled

    options = {"test": data / "test", "grid": data / "grid.toml", "minutes": INSTANT, "seeds": 2}
    with pytest.raises(Cancelled):
        jobs.compare("tumor", data / "train", tmp_path, **options, progress=cancel)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    assert len(finished) == 3

    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    status, output, _ = brainrl_command("compare", "tumor", data / "train", "--out", tmp_path, *words)
    assert status == 0 and all(path.stat().st_mtime_ns == then for path, then in finished.items())
    assert r"\<b\>\|ppo" in output and (tmp_path / "report.md").read_text() in output
    variants = json.loads((tmp_path / "metrics.json").read_text())["variants"]
    own, baseline = (variants[name]["figures"]["test"]["iou"] for name in ("first", "no-agent"))
    assert len(own["by_seed"]) == 2 and own["value"] < 0.3 < 0.7 < baseline["value"]
    assert baseline["difference"]["value"] == pytest.approx(baseline["value"] - own["value"], abs=2e-4)
    assert (tmp_path / "curves.png").exists()
    assert not any("miller" in path.read_text() for path in tmp_path.rglob("*.json"))

    updates = []
    assert (
        jobs.compare("tumor", data / "train", tmp_path, **options, progress=updates.append)["variants"]
        == variants
    )
    assert [(update.stage, update.done) for update in updates] == [("Runs", 5)]


def test_a_comparisons_runs_can_be_sent_to_workers(data, tmp_path, monkeypatch):
    def by_pickle(function, items, **options):
        return run_each(*pickle.loads(pickle.dumps((function, list(items)))))

    monkeypatch.setattr("brainrl.evaluate.compare.runs.run_each", by_pickle)
    options = {"grid": data / "grid.toml", "variants": ["first"], "minutes": INSTANT, "seeds": 1}
    assert "first" in jobs.compare("tumor", data / "train", tmp_path, workers=2, **options)["variants"]


def test_a_target_without_a_shipped_grid_compares_its_default_agent(data, monkeypatch):
    monkeypatch.setattr("brainrl.evaluate.compare.agents.preset_names", lambda task: [])
    comparison = AgentComparison(target_named("tumor"), data / "train", None, None, (), None, INSTANT)
    assert list(comparison.agents) == ["default"]


def test_bad_input_is_refused_before_any_training(data, tmp_path, brainrl_command):
    grids = {
        "changes.dqn.dubble": "[variants.a]\nchanges.dqn.dubble = true",
        "needs evidence": "[variants.a]\nchanges.environment.views.evidence = false",
        "the baseline's": "[variants.no-agent]",
        "no such preset": "[variants.a]\npreset = 'best'",
    }
    attempts = {
        "also in": ("--test", data / "train"),
        "choose among": ("--variant", "sarsa"),
        "above 0": ("--minutes", "nan"),
        "--labels does not apply": ("--labels", "cases.csv"),
        "not a model folder": ("--model", data),
    }
    for number, (cause, text) in enumerate(grids.items()):
        (tmp_path / f"{number}.toml").write_text(text)
        attempts[cause] = ("--grid", tmp_path / f"{number}.toml")
    for cause, words in attempts.items():
        status, _, errors = brainrl_command(
            "compare", "tumor", data / "train", "--out", tmp_path / "out", *words
        )
        assert (status, cause in errors) == (2, True), errors


@pytest.mark.parametrize(("task", "subject"), [("tumor", lesions), ("hippocampus", bilateral)])
def test_the_shipped_variants_all_differ(task, subject):
    variants = load_preset("compare", task, VariantGrid).variants
    agents = {
        (one.applied_to(subject.agent_of(target_named(task), one.preset, []), name), one.ppo)
        for name, one in variants.items()
    }
    assert len(agents) == len(variants)


def die_once_at_seed_one(folder, seed, progress):
    if seed == 1 and not (folder / "died").exists():
        (folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return {"seed": seed}


def test_a_lost_worker_costs_one_run_which_the_next_call_does(tmp_path):
    runs = [
        ComparisonRun("ppo", seed, "", partial(die_once_at_seed_one, tmp_path, seed)) for seed in range(3)
    ]
    with pytest.raises(InputError, match="ppo, seed 1"):
        finish_runs(runs, tmp_path, 2, None, silent)
    assert len(list(tmp_path.glob("*.json"))) == 2
    assert finish_runs(runs, tmp_path, 1, None, silent) == {"ppo": [{"seed": seed} for seed in range(3)]}


def test_the_six_classifiers_meet_logistic_regression(tmp_path):
    rng, classes = np.random.default_rng(0), np.arange(40) % 2
    table = pd.DataFrame(rng.normal(size=(40, 3)) + classes[:, None], columns=list("abc"))
    table["case"], table["grade"] = [f"p{n}" for n in range(40)], np.array(["LGG", "HGG"])[classes]
    (tmp_path / "short.toml").write_text("folds = 2\n[agent]\nmembers = 1\npasses = 2\nvariant = 'dueling'")
    variants = jobs.compare("grade", table, tmp_path, preset=tmp_path / "short.toml", seeds=2)["variants"]
    aucs = {name: one["figures"]["cross_validation"]["auc"] for name, one in variants.items()}
    assert len(aucs) == 7 and next(iter(aucs)) == "dueling" and "difference" not in aucs["dueling"]
    assert aucs["logistic_regression"]["value"] > 0.75 and len(set(aucs["dqn"]["by_seed"])) == 2


def test_the_ending_rules_on_real_slices(real_data, tmp_path):
    (tmp_path / "data").mkdir()
    for case in sorted((real_data / "hippocampus2d" / "train").iterdir())[:5]:
        (tmp_path / "data" / case.name).symlink_to(case)
    variants = jobs.compare("hippocampus", tmp_path / "data", tmp_path / "out", minutes=INSTANT, seeds=1)[
        "variants"
    ]
    assert list(variants) == ["idle", "stop", "no-agent"]
    assert variants["no-agent"]["figures"]["validation"]["success"]["value"] == 1
