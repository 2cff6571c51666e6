"""A target that the extension has never heard of."""

from dataclasses import replace

import pytest
from slicer_support import samples
from slicer_support.driving import choose, click, items, message, rows

from brainrl.imaging.geometry import Volume
from brainrl.imaging.labels import Part
from brainrl.scene.bundle import write_bundle
from brainrl.targets import all_targets
from brainrl.targets.target import Target
from brainrl.worker.job import Job

CYST = Target(
    name="cyst",
    plural="cysts",
    scope="For tests only.",
    sequences=("t2",),
    parts={"cyst": Part("cyst", (0, 200, 255), ("441457006", "Cyst"), 1)},
)
IMAGE = samples.lesion_image(samples.affine_of())


@pytest.fixture
def localizer(open_panel, monkeypatch):
    monkeypatch.setitem(all_targets(), CYST.name, CYST)
    return open_panel("BrainRLLocalizer")


def test_its_scene_opens_on_it(localizer, scene, reopen, tmp_path):
    result = replace(
        samples.segmentation_on(IMAGE.grid),
        target=CYST.name,
        findings=samples.localization_on(IMAGE.grid).findings,
        labels=Volume((IMAGE.array > 500).astype("uint8"), IMAGE.affine),
        segments=CYST.labels,
        volumes_ml={"cyst": 0.576},
        steps=[],
    )
    write_bundle(tmp_path / "scene.mrb", {"t2": IMAGE}, result)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    assert rows(localizer.outline.ui.volumesTable) == [["Cyst", "0.58"]]
    reopen()
    assert len(rows(localizer.review.ui.findingsTable)) == 1 and localizer.logic.target is CYST
    assert (localizer.ui.findButton.text, localizer.ui.scopeLabel.text) == ("Find cysts", CYST.scope)


def test_its_jobs_get_its_name_and_its_sequences(localizer, monkeypatch, tmp_path):
    logic, asked = localizer.logic, {}

    def submit(worker, name, /, **arguments):
        asked[name] = arguments
        return Job(name, lambda: None)

    monkeypatch.setattr(logic.workers, "submit", submit)
    samples.add_study({"t1": IMAGE})
    choose(localizer.ui.targetCombo, items(localizer.ui.targetCombo).index("Cysts"))
    click(localizer.ui.findButton)
    assert "needs a T2" in message(localizer)
    samples.add_study({"t2": IMAGE})
    logic.localize().finish(replace(samples.localization_on(IMAGE.grid), target=CYST.name))
    logic.outline()
    logic.score(samples.add_roi(IMAGE.grid.box(samples.LESION)))
    logic.train(tmp_path, tmp_path / "model")
    for name in ("localize", "segment", "score_study"):
        assert (asked[name]["target"], list(asked[name]["study"])) == ("cyst", ["t2"])
    assert asked["train_cyst"]["start_from"] is None
