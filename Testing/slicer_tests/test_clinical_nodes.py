"""Volumes as Slicer's DICOM loader and transforms give them."""

import sys
import types
from dataclasses import replace

import numpy as np
import pytest
import slicer
from dicom_files import write_series
from numpy.testing import assert_allclose
from slicer_support import samples
from slicer_support.driving import click, finish, message, pick, settle
from slicer_support.samples import (
    add_image,
    add_labels,
    add_segments,
    add_study,
    affine_of,
    bounds_around,
    file_as_dicom,
    lesion_image,
    load_series,
    world_bounds,
)

from brainrl.errors import InputError
from brainrl.imaging.formats.io import write_volume
from brainrl.imaging.geometry import Volume
from brainrl.imaging.synthetic.phantom import DEMO_LESION, phantom_study
from brainrl.messages import Message
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_mask, read_region
from brainrl.scene.studies import StudyNodes, guess_volumes
from brainrl.scene.volumes import read_volume

SMALL = lesion_image(affine_of())


def names(volumes):
    return {name: node.GetName() for name, node in volumes.items()}


def test_dicom_series_are_told_by_their_tags_and_never_guessed(localizer, scene, tmp_path):
    file_as_dicom(add_image("2: AX T2", SMALL), patient="MRN0")
    settle()
    for name in ("3: AX T1", "4: SAG T1"):
        file_as_dicom(add_image(name, SMALL))
    settle()
    assert localizer.logic.volumes == {}
    assert localizer.study.ui.tiesLabel.text == "Several series could be T1: 3: AX T1, 4: SAG T1. Choose one."
    pick(localizer.study.ui.t1Selector, scene.GetFirstNodeByName("4: SAG T1"))
    for name in ("5: t2_tirm_tra_dark-fluid", "6: T2* GRE", "7: DWI T2 trace"):
        file_as_dicom(add_image(name, SMALL))
    file_as_dicom(add_image("8: T2 fusion", SMALL), modality="CT")
    thin = Volume(SMALL.array[..., :3], SMALL.affine)
    load_series(write_series(tmp_path, thin, "MPRAGE", 9, ContrastBolusAgent="Gadovist"), "9: MPRAGE")
    settle()
    expected = {"t1": "4: SAG T1", "t1ce": "9: MPRAGE", "flair": "5: t2_tirm_tra_dark-fluid"}
    assert names(localizer.logic.volumes) == expected and not localizer.study.ui.tiesLabel.visible


def test_other_patients_ct_and_label_maps_are_refused(localizer):
    ours, later = (file_as_dicom(add_image(name, SMALL), study=name) for name in ("2: AX T1", "3: AX T2"))
    theirs = file_as_dicom(add_image("4: AX FLAIR", SMALL), patient="MRN2")
    assert len(StudyNodes.of({"t1": ours, "t2": later}).read()) == 2
    ct, labels = file_as_dicom(add_image("5: Head", SMALL), modality="CT"), add_labels(SMALL)
    for other, cause in ((theirs, "different patients"), (ct, "modality is CT"), (labels, "label map")):
        localizer.logic.setVolumes({"t1": ours, "flair": other})
        click(localizer.ui.findButton)
        assert cause in message(localizer) and other.GetName() in message(localizer)
    with pytest.raises(InputError, match="different patients"):
        read_mask(file_as_dicom(labels, patient="MRN2"), ours)


def test_a_node_gives_the_boxes_of_its_file(localizer, slab, tmp_path):
    """Oblique, and sheared as by a tilted gantry; the sequences on different grids."""
    logic, tilt = localizer.logic, affine_of((9, -4, 12), offset=(11, -7, 3))
    sheared, flair = tilt @ (np.eye(4) + np.outer((0, 1, 0, 0), (0, 0, 0.05, 0))), slab[0]["flair"]
    thick = Volume(flair.array[..., ::2], flair.affine @ np.diag([1, 1, 2, 1]))
    study = {"t1ce": slab[0]["t1ce"], "flair": thick}

    def assert_same_boxes(source, nodes):
        expected = logic.submit("localize", study=source).wait().findings
        logic.localize(nodes).wait()
        assert len(logic.findings) == len(expected) == 1
        assert_allclose(world_bounds(logic.findings[0].roi), bounds_around(expected[0].box), atol=1)

    for number, (name, volume) in enumerate(study.items()):
        description = {"t1ce": "AX T1 POST", "flair": "AX FLAIR"}[name]
        files = write_series(
            tmp_path / "dicom" / name, Volume(volume.array, tilt @ volume.affine), description, number
        )
        load_series(files, f"{number}: {description}")
    assert_same_boxes(tmp_path / "dicom", None)

    files = {name: tmp_path / f"{name}.nii" for name in study}
    moved = {name: Volume(volume.array, sheared @ volume.affine) for name, volume in study.items()}
    for name, volume in moved.items():
        write_volume(volume, files[name])
    assert_same_boxes(files, add_study(moved))


def test_a_study_under_a_bending_transform_is_searched_as_shown(localizer, slab):
    image, logic, shift = (
        add_study({"flair": slab[0]["flair"]})["flair"],
        localizer.logic,
        np.array([8, -6, 0]),
    )
    plain = logic.localize().wait().findings[0].box
    samples.put_under_warp(image, shift, only_at=DEMO_LESION.center_ras_mm)
    bent = logic.localize().wait().findings[0]
    assert_allclose(world_bounds(bent.roi).mean(axis=0), plain.center_ras_mm + shift, atol=3)
    mask = read_mask(logic.outline().wait().segmentation, image)
    center = mask.grid.to_ras_mm(np.argwhere(mask.array).mean(axis=0))
    assert_allclose(center, DEMO_LESION.center_ras_mm + shift, atol=3)


def test_the_users_brain_mask_is_used_and_the_prepared_study_is_kept(localizer, scene, reopen):
    flair = phantom_study(0, sequences=["flair"], spacing_mm=2)[0]["flair"]
    brain, logic = flair.array > 0, localizer.logic
    air = np.random.default_rng(0).integers(1, 30, brain.shape, np.int16)
    image = add_study({"flair": Volume(flair.array + air, flair.affine)})["flair"]
    back = np.arange(brain.shape[1])[:, None] < 50
    pick(localizer.study.ui.brainMaskSelector, add_segments(image, {"a": brain & back, "b": brain & ~back}))
    click(localizer.search.ui.preparedCheck)
    click(localizer.ui.findButton)
    finish(localizer)
    reopen()
    assert "the user's brain mask" in logic.run.record["preprocessing"] and logic.brainMask
    image, prepared = logic.volumes["flair"], scene.GetFirstNodeByName("BrainRL run prepared flair")
    kept = read_region(scene.GetFirstNodeByName("BrainRL run brain mask"), image).array > 0
    assert np.mean(kept != brain) < 0.01 and guess_volumes(scene) == {"flair": image}
    scores = read_volume(prepared)
    assert scores.array[tuple(scores.grid.to_ijk((-27, 26, 30)).round().astype(int))] > 2
    add_study({"flair": flair}, "P2")
    settle()
    assert localizer.study.ui.brainMaskSelector.currentNode() is None and len(logic.study().read()) == 1


def test_sides_follow_a_head_that_lies_askew(scene, reopen):
    result = replace(samples.localization_on(SMALL.grid), rightward_ras=np.array([0.6, -0.8, 0]))
    RunNodes.add(StudyNodes.of({"t1ce": add_image("t1ce", SMALL)}), result)
    reopen()
    box = replace(result.findings[0].box, center_ras_mm=result.midline_ras_mm + np.array([-5, -40, 0]))
    assert RunNodes.all(scene)[0].side(box) == "right"


@pytest.mark.parametrize(
    ("engine", "panel"),
    [
        ("give it with {--t1}", "--age: give it with the T1 selector under Study"),
        ("train with {--params}", "--age: train with the command line's --params"),
    ],
)
def test_messages_name_the_panels_controls_and_leave_a_nodes_name_alone(localizer, engine, panel):
    localizer.status.showError(InputError(Message(engine), about="--age"))
    assert message(localizer) == panel


def test_the_demo_is_in_sample_data(desktop, localizer, monkeypatch):
    from BrainRLLocalizer import BrainRLLocalizer

    sources = []
    registry = types.SimpleNamespace(registerCustomSampleDataSource=lambda **source: sources.append(source))
    monkeypatch.setitem(sys.modules, "SampleData", types.SimpleNamespace(SampleDataLogic=registry))
    monkeypatch.setattr(localizer.logic, "loadDemo", lambda: sources.append("loaded"))
    BrainRLLocalizer(types.SimpleNamespace())
    slicer.app.native.startupCompleted.emit()
    sources[0]["customDownloader"](sources[0])
    assert sources[-1] == "loaded" and desktop.editing["module"] == "BrainRLLocalizer"
