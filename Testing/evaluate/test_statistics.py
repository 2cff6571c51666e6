import time

import numpy as np
import pytest
from scipy import stats

from brainrl.evaluate.compare.summary import resampled_means, summarize
from brainrl.evaluate.compare.testbed import Budgeted
from brainrl.rl.training import run_training

PATIENTS = np.repeat(np.arange(12), 5)


def figures(own, reference):
    own, reference = (
        resampled_means([{"patient": PATIENTS, "steps": values} for values in runs])
        for runs in (own, reference)
    )
    return summarize(own, reference, 12)["steps"]


def test_with_alike_patients_the_interval_is_students_over_the_seeds():
    seeds = [20.0, 22.0, 27.0]
    found = figures([np.full(60, one) for one in seeds], [np.zeros(60)])
    assert found["by_seed"] == seeds
    assert found["ci95"] == pytest.approx(stats.t.interval(0.95, 2, 23, stats.sem(seeds)), abs=0.15)


def test_differences_are_paired_by_patient():
    reference = [10.0 + 3 * PATIENTS] * 3
    found = figures([one + 0.5 for one in reference], reference)
    assert np.ptp(found["ci95"]) > 8
    assert found["difference"]["ci95"] == [0.5, 0.5]


def test_intervals_cover_the_truth_when_both_seeds_and_patients_vary():
    rng, covered = np.random.default_rng(0), []
    for _ in range(120):
        values = 50 + rng.normal(0, 2, 12)[PATIENTS] + rng.normal(0, 1, (3, 1)) + rng.normal(0, 1, (3, 60))
        low, high = figures(values, values[:1])["ci95"]
        covered.append(low <= 50 <= high)
    assert np.mean(covered) >= 0.93


def test_a_method_that_never_succeeded_is_not_certain_to_fail():
    never = resampled_means([{"patient": PATIENTS, "success": np.zeros(60)}] * 3)
    assert summarize(never, never, 12)["success"]["ci95"] == pytest.approx([0, 0.24], abs=0.01)


def test_undefined_episodes_are_left_out_of_a_mean():
    assert figures([[None, 4.0] * 30], [np.zeros(60)])["value"] == 4
    assert figures([[None] * 60], [np.zeros(60)])["value"] is None


@pytest.mark.parametrize("cost_s", [0.01, 0.25])
def test_cheap_and_dear_updates_get_the_same_time_and_the_whole_schedule(cost_s, monkeypatch):
    clock, shares = [0.0], []
    monkeypatch.setattr(time, "thread_time", lambda: clock[0])

    class Trainer:
        def update(self, step, steps, rng):
            clock[0] += cost_s
            shares.append(step / steps)
            return {}

    def validate():
        clock[0] += 100
        return {}

    budgeted = Budgeted(Trainer(), 10)
    run_training(budgeted, 40, stage="", validate=validate)
    assert budgeted.updates == pytest.approx(10 / cost_s, abs=1)
    assert shares == pytest.approx(np.arange(len(shares)) / len(shares), abs=0.03) and max(shares) < 1
