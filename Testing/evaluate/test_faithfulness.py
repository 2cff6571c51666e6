"""The checks pass the shipped map, and each fails a map that cheats in its own way."""

import numpy as np
import pytest

from brainrl.evaluate import faithfulness
from brainrl.imaging.datasets import labels_on
from brainrl.imaging.geometry import Box, as_slices
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.localize.environment import boxes_of
from brainrl.localize.gradcam import within_brain
from brainrl.localize.localizer import load_localizer
from brainrl.localize.trajectory import Answer


@pytest.fixture(scope="module")
def searched():
    volumes, labels = phantom_study(0, [Box.aligned((40, -10, 28), (34, 40, 30))], spacing_mm=2)
    study, localizer = prepare(load_study(volumes)), load_localizer(device="cpu")[0]
    image = localizer.look(study)[0]
    (from_afar,) = localizer.search_from(image, study.sequences, [image.brain_bounds()])
    return localizer.volume_agent, study, image, labels_on(labels, study.grid, "") > 0, from_afar


def checked(searched):
    agent, _, image, lesions, from_afar = searched
    checks = faithfulness.GradcamChecks(agent, 0)
    checks.add_scan("a", image, lesions, [from_afar], from_afar.episode)
    return {name: one["value"] for name, one in checks.figures()["findings"].items()}


def test_the_shipped_map_passes(searched):
    figures = checked(searched)
    assert figures["peak_in_lesion"] == 1 and figures["peak_by_chance"] < 0.3
    assert figures["deletion_lead"] > 0.02
    assert figures["correlation_with_random_weights"] < 0.6


def test_a_map_that_redraws_the_evidence_fails_with_random_weights(searched, monkeypatch):
    def evidence(agent, image, states, actions):
        window = agent.settings.environment.views.windows(boxes_of(states))[0]
        return image.evidence[as_slices(window.clip(0))][None].astype(np.float32) / 255

    monkeypatch.setattr(faithfulness, "gradcams", evidence)
    assert checked(searched)["correlation_with_random_weights"] > 0.99


def test_a_map_of_the_margin_fails_the_peak_and_the_deletion(searched, monkeypatch):
    margin = np.pad(np.zeros((12, 12, 12), np.float32), 2, constant_values=1)
    monkeypatch.setattr(faithfulness, "gradcams", lambda *_: margin[None])
    figures = checked(searched)
    assert figures["peak_in_lesion"] == 0 and figures["deletion_lead"] < 0.01


def test_every_steps_map_stays_in_the_brain(searched):
    agent, study, image, _, from_afar = searched
    canvas = np.zeros(study.grid.shape, np.float32)
    for step in Answer("lesion", agent, image, from_afar).finding(study.grid, canvas, True).trajectory:
        warm = study.grid.to_ijk(step.gradcam.grid.to_ras_mm(np.argwhere(step.gradcam.array > 0)))
        assert step.gradcam.array.max() == 1
        assert study.brain[tuple(np.floor(warm + 0.5 + 1e-6).astype(int).T)].all()


def test_a_window_that_leaves_the_image_is_cold_out_there():
    masked = within_brain(
        np.ones((4, 4, 1), np.float32), np.array([[-2, 0, 1], [6, 8, 2]]), np.ones((9, 6, 3), bool)
    )
    assert np.array_equal(masked[..., 0], np.pad(np.ones((6, 6)), [(2, 0), (0, 2)]))
